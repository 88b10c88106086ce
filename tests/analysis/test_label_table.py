import json
import re
from pathlib import Path

import pytest

from cfglint.report import render
from cfglint.report.terminal import width
from cfglint.results import LabelRow, LabelTable, Report

DETECTOR = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
CLASSIFIER = """
default_scope = 'mmpretrain'
model = dict(type='ImageClassifier', backbone=dict(type='ResNet', depth=18),
             head=dict(type='LinearClsHead', num_classes=2, in_channels=512))
train_dataloader = dict(dataset=dict(type='CustomDataset', data_prefix='train', classes=CLASSES))
val_dataloader = dict(dataset=dict(type='CustomDataset', data_prefix='val', classes=CLASSES))
"""
ELSEWHERE = "the same class or value gets another label elsewhere"


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def table_of(check):
    return lambda config, files=None: check(config, files, label_tables=True).label_tables[0]


def edit_coco(split, change):
    file = Path(f"sample_configs/data/coco/{split}.json")
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def with_classes(base, *names):
    return f"{base}train_dataloader = val_dataloader = dict(dataset=dict(metainfo=dict(classes={names!r})))\n"


def paths(table, kind="class"):
    return [(row.values, row.name, row.label, row.channel, row.evaluated_as) for row in table.rows if row.kind == kind]


def breaks(table):
    return {(row.name, row.label): row.breaks for row in table.rows if row.breaks}


def test_a_sound_detector(table_of):
    table = table_of(DETECTOR)
    assert paths(table) == [
        ((1,), "disc", 0, 0, "disc"),
        ((2,), "square", 1, 1, "square"),
        ((3,), "wedge", 2, 2, "wedge"),
    ]
    assert [row.counts for row in table.rows[:3]] == [{"train": 6, "val": 2}] * 3
    assert paths(table, "background") == [((), None, 3, 3, None)]
    assert breaks(table) == {}


def test_other_ids_in_validation_are_the_same_class(table_of):
    def renumber(document):
        for item, key in [
            *((c, "id") for c in document["categories"]),
            *((a, "category_id") for a in document["annotations"]),
        ]:
            item[key] += 10

    edit_coco("val", renumber)
    table = table_of(DETECTOR)
    assert paths(table)[0] == ((1, 11), "disc", 0, 0, "disc")
    assert breaks(table) == {}


def test_another_order_in_validation_breaks_the_classes_that_moved(table_of):
    edit_coco("val", lambda document: document["categories"].reverse())
    found = breaks(table_of(DETECTOR))
    assert found["disc", 0] == (ELSEWHERE, "evaluation scores its label as another class")
    assert set(found) == {("disc", 0), ("disc", 2), ("wedge", 0), ("wedge", 2)}


def test_a_misspelt_class_shifts_the_later_labels(table_of):
    table = table_of(with_classes(DETECTOR, "disc", "sqare", "wedge"))
    assert breaks(table) == {
        ("wedge", 1): ("the class list has it in another place, so predictions get another name",),
        ("sqare", None): ("the files have no category of this name",),
    }
    assert paths(table, "dropped") == [((2,), "square", None, None, None)]


def test_every_annotation_is_in_exactly_one_row(table_of):
    def spoil(document):
        first, second, third, fourth = document["annotations"][:4]
        first.update(iscrowd=1)
        second.update(iscrowd=1, area=0)
        third.update(category_id=77)
        fourth.update(image_id=999)

    edit_coco("train", spoil)
    table = table_of(DETECTOR)
    lost = [(row.kind, row.values, row.counts["train"]) for row in table.rows if row.kind in ("ignored", "dropped")]
    assert lost == [("ignored", (), 1), ("dropped", (77,), 1), ("dropped", (), 1), ("dropped", (), 1)]
    assert sum(row.counts.get("train", 0) for row in table.rows) == 18
    assert breaks(table) == {(None, None): ("no category has this id",)}


def test_a_category_without_annotations_keeps_its_row(table_of):
    for split in ("train", "val"):
        edit_coco(
            split, lambda data: data.update(annotations=[a for a in data["annotations"] if a["category_id"] != 2])
        )
    table = table_of(DETECTOR)
    assert paths(table)[1] == ((2,), "square", 1, 1, "square")
    assert breaks(table) == {("square", 1): ("training sees none of it",)}


def test_spare_channels_are_one_row(table_of):
    table = table_of(DETECTOR + "_base_.model.roi_head.bbox_head[2].num_classes = 80")
    [(name, _)], [(reason,)] = zip(*breaks(table).items())
    assert name == "channels 3 to 79"
    assert reason.startswith("model.roi_head.bbox_head.2.num_classes is 80")


def test_reduce_zero_label_in_one_split(table_of):
    table = table_of(SEGMENTER + "train_dataloader = dict(dataset=dict(reduce_zero_label=True))")
    trained = {row.values[0]: (row.kind, row.label) for row in table.rows if row.counts["train"]}
    assert trained == {0: ("ignored", 255), 1: ("class", 0), 2: ("class", 1), 3: ("class", 2), 255: ("ignored", 255)}
    assert {row.values[0] for row in table.rows if ELSEWHERE in row.breaks} == {0, 1, 2, 3}


def test_a_step_that_cannot_be_followed_turns_breaks_into_notes(table_of):
    config = SEGMENTER + "_base_.model.decode_head.num_classes = 3\n"
    table = table_of(config + "_base_.train_dataloader.dataset.pipeline.insert(2, dict(type='MergeLabels'))")
    assert breaks(table) == {}
    assert table.rows[3].notes[0].startswith("it has no channel")


@pytest.mark.parametrize(("classes", "broken"), [(["tabby", "collie"], []), (["dog", "cat"], ["cat", "dog"])])
def test_a_classifier_may_rename_its_folders_but_not_reorder_them(table_of, classes, broken):
    image = Path("sample_configs/data/coco/images/001.jpg").read_bytes()
    files = {f"{split}/{name}/a.jpg": image for split in ("train", "val") for name in ("cat", "dog")}
    table = table_of(f"CLASSES = {classes}{CLASSIFIER}", files)
    assert paths(table) == [((0,), "cat", 0, 0, classes[0]), ((1,), "dog", 1, 1, classes[1])]
    assert [name for name, _ in breaks(table)] == broken


def test_1203_long_names_and_large_counts_fit_80_columns():
    def row(label):
        name = f"{label}_交通信号灯_with_a_name_that_is_as_long_as_some_of_those_in_a_large_vocabulary_{label}"
        counts = dict.fromkeys(("train", "val", "test"), 6_239_027_200)
        return LabelRow("class", (label + 1,), name, label, label, name, counts, ("a reason " * 20,) * (label > 79))

    table = LabelTable("config.py", "pixel", ("train", "val", "test"), tuple(map(row, range(1203))))
    lines = render(Report(label_tables=[table]), "text").splitlines()
    assert max(map(width, lines)) <= 80
    assert len([line for line in lines if re.search(r"\d~?.* 6\.2G$", line)]) == 1203
    assert len([line for line in lines if line.startswith("!")]) == 1123 + 1
    assert len([line for line in lines if "evaluated as" in line]) == 25


def test_the_command_prints_the_table(cli):
    done = cli("labels", "sample_configs/broken/segmenter.py")
    assert done.returncode == 1
    assert done.stdout.splitlines()[1:11] == [
        "4 labels, counted in pixels; the path breaks in 1 row",
        "",
        "    value  name              label  channel  evaluated as   train    val",
        "        0  background            0        0  background    14,123  4,928",
        "        1  disc                  1        1  disc           1,073    381",
        "        2  square                2        2  square         1,575    338",
        "!1      3  wedge                 3        -  wedge            680    196",
        "      255  -           255 ignored        -  -                981    301",
        "",
        "!1  it has no channel, since model.decode_head.num_classes is 3",
    ]


def test_the_command_has_a_json_form(cli):
    done = cli("labels", "sample_configs/segmenter.py", "--format", "json")
    [table] = done.json["labels"]
    assert (done.returncode, table["unit"], table["splits"]) == (0, "pixel", ["train", "val"])
    assert table["rows"][1] == {
        "kind": "class",
        "values": [1],
        "name": "disc",
        "label": 1,
        "channel": 1,
        "evaluated_as": "disc",
        "counts": {"train": 1073, "val": 381},
        "breaks": [],
        "notes": [],
    }


def test_the_command_says_why_there_is_no_table(cli):
    root = "dataloader.dataset.data_root=s3://bucket/"
    done = cli("labels", "sample_configs/segmenter.py", "--cfg-options", f"train_{root}", f"val_{root}")
    assert done.returncode == 2
    assert "can't follow the labels" in done.stderr
    assert "reads only local files" in done.stdout

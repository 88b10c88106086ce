import json

import pytest
from support import REPOSITORY, only, rules_of

from cfglint.fixing.goal import goal_of

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
STAGES = "_base_.model.roi_head.bbox_head"
NAMES = ("disc", "square", "wedge")
COCO = "sample_configs/data/coco"


def stages(*counts):
    return CASCADE + "".join(f"{STAGES}[{at}].num_classes = {count}\n" for at, count in enumerate(counts))


def edited(split, change):
    document = json.loads((REPOSITORY / COCO / f"{split}.json").read_text())
    change(document)
    return {f"{COCO}/{split}.json": json.dumps(document)}


def test_one_stale_count_in_three_stages_is_one_finding_with_one_fix(check):
    finding = only(check(stages(80, 80, 80)))
    assert (finding.severity, finding.line, finding.fix.safe) == ("error", 2, True)
    assert finding.fix.assign == {("model", "roi_head", "bbox_head", at, "num_classes"): 3 for at in range(3)}


@pytest.mark.parametrize("stage", range(3))
def test_each_stage_is_checked(check, stage):
    option = f"model.roi_head.bbox_head.{stage}.num_classes=1"
    finding = only(check(CASCADE, cfg_options=[option]))
    assert (finding.severity, finding.key, finding.location.override) == ("error", option[:-2], option)


def test_an_inherited_count_points_at_the_base_and_says_what_to_write(check):
    finding = only(check("_base_ = 'base.py'\n", {"base.py": stages(3, 4, 3)}))
    assert (finding.file, finding.line) == ("base.py", 3)
    assert f"in config.py, that is `{STAGES}[1].num_classes = 3`" in finding.help


SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
BOTH_HEADS = "model = dict(decode_head=dict(num_classes=9), auxiliary_head=dict(num_classes=9))\n"


def test_the_help_for_two_inherited_counts_works_when_pasted(check):
    config, files = "_base_ = 'base.py'\n", {"base.py": SEGMENTER + BOTH_HEADS}
    advice, statement, _ = only(check(config, files)).help.split("`")
    assert advice == "set num_classes=4 in both places; in config.py, that is "
    assert rules_of(check(config + statement, files)) == []


def test_the_help_does_not_have_a_user_replace_their_own_dict(check):
    config = "_base_ = 'base.py'\nmodel = dict(test_cfg=dict(mode='whole'))\n"
    assert "in config.py, merge in `model = " in only(check(config, {"base.py": SEGMENTER + BOTH_HEADS})).help


def test_classes_that_miss_a_segmenters_validation_are_one_finding(check):
    finding = only(check(SEGMENTER + "val_dataloader = dict(dataset=dict(metainfo=None))"))
    assert finding.rule == "classes-not-applied"
    assert "val_dataloader.dataset has none" in finding.message


def test_a_test_split_left_on_other_data_is_not_given_the_classes(check):
    cityscapes = "dict(type='CityscapesDataset', data_root='city', pipeline=_base_.val_dataloader.dataset.pipeline)"
    loader = f"test_dataloader = dict(sampler=dict(type='DefaultSampler'), dataset={cityscapes})\n"
    assert rules_of(check(SEGMENTER + loader + "test_evaluator = _base_.val_evaluator\ntest_cfg = dict()")) == []


def test_a_key_in_upper_case_is_named(check):
    metainfo = f"dict(_delete_=True, CLASSES={NAMES})"
    finding = only(check(CASCADE + f"train_dataloader = dict(dataset=dict(metainfo={metainfo}))"))
    assert "the key must be 'classes', not 'CLASSES'" in finding.message


@pytest.mark.parametrize(("written", "meant"), [("(3,)", 3), ("3.0", 3), ("3.5", None), ("'N'", None), ("1e999", None)])
def test_a_count_that_is_no_whole_number(check, written, meant):
    finding = only(check(stages(written)))
    assert (finding.rule, finding.severity) == ("value-mistyped", "error")
    assert (finding.fix and list(finding.fix.assign.values())) == (meant and [meant])


def test_a_small_head_that_no_label_reaches_is_a_warning(check):
    def without_wedges(document):
        document["annotations"] = [entry for entry in document["annotations"] if entry["category_id"] != 3]

    files = {**edited("train", without_wedges), **edited("val", without_wedges)}
    assert sorted(rules_of(check(stages(2, 2, 2), files))) == ["warning class-empty", "warning num-classes-mismatch"]
    assert rules_of(check(stages(2, 2, 2), files, data=False)) == ["error num-classes-mismatch"]


def test_a_count_that_the_labels_need_is_not_lowered(check):
    names = "dict(dataset=dict(metainfo=dict(classes=('background', 'disc' 'square', 'wedge'))))"
    report = check(f"_base_ = 'sample_configs/segmenter.py'\ntrain_dataloader = val_dataloader = {names}")
    finding = next(finding for finding in report.findings if finding.rule == "num-classes-mismatch")
    assert finding.fix is None
    assert "commas" in finding.help


@pytest.mark.parametrize(
    "dataset",
    [
        f"metainfo=dict(_delete_=True, CLASSES={NAMES})",
        f"metainfo=None, classes={NAMES}",
        "metainfo=None",
    ],
)
def test_classes_that_do_not_reach_a_dataset_are_one_finding(check, dataset):
    finding = only(check(CASCADE + f"train_dataloader = dict(dataset=dict({dataset}))"))
    assert (finding.severity, finding.rule) == ("error", "classes-not-applied")
    assert goal_of({}, finding.fix) == {"train_dataloader": {"dataset": {"metainfo": {"classes": NAMES}}}}


def test_a_fix_to_validation_also_changes_a_test_split_that_repeats_it(check):
    config = CASCADE + "_base_.val_dataloader.dataset.metainfo = None\ntest_cfg = dict(type='TestLoop')\n"
    config += "test_dataloader, test_evaluator = _base_.val_dataloader, _base_.val_evaluator\n"
    assert {path[0] for path in only(check(config)).fix.assign} == {"val_dataloader", "test_dataloader"}


def test_the_order_of_categories_must_agree_but_not_their_ids(check):
    def renumber(document):
        for entry in document["categories"]:
            entry["id"] += 10
        for entry in document["annotations"]:
            entry["category_id"] += 10

    assert rules_of(check(CASCADE, edited("val", renumber))) == []
    finding = only(check(CASCADE, edited("val", lambda document: document["categories"].reverse())))
    assert (finding.severity, finding.rule) == ("error", "splits-disagree")
    assert "label 0 is 'wedge', not 'disc'" in finding.message


@pytest.mark.parametrize(("copies", "severity"), [(1, "error"), (10, "warning")])
def test_a_lost_box_is_an_error_above_one_percent(check, copies, severity):
    def change(document):
        entries = document["annotations"] * copies
        document["annotations"] = [
            {**entry, "id": at, "bbox": [*entry["bbox"][:2], 10 + at // 18, 14]} for at, entry in enumerate(entries, 1)
        ]
        document["annotations"][4]["bbox"] = [3, 3, 0, 9]

    finding = only(check(CASCADE, edited("train", change)))
    assert (finding.severity, finding.rule) == (severity, "annotations-lost")
    assert "002.jpg (id 5)" in finding.message


@pytest.mark.parametrize(("crowds", "expected"), [([11, 22], []), (range(3, 70, 10), ["error annotations-lost"])])
def test_crowds_are_a_fault_only_when_they_take_a_class(check, crowds, expected):
    def change(document):
        for entry in document["annotations"]:
            entry["iscrowd"] = int(entry["id"] in crowds)

    assert rules_of(check(CASCADE, edited("train", change))) == expected


def with_root(root):
    lines = [f"{split}_dataloader = dict(dataset=dict(data_root='{root}'))" for split in ("train", "val")]
    return CASCADE + "\n".join([*lines, f"val_evaluator = dict(ann_file='{root}val.json')"])


def test_a_missing_root_is_one_finding_that_mentions_path_map(check):
    finding = only(check(with_root("/scratch-of-a-node/coco/")))
    assert finding.rule == "file-missing"
    assert "--path-map /scratch-of-a-node=SOURCE" in finding.help
    assert rules_of(check(with_root("/scratch-of-a-node/coco/"), path_map={"/scratch-of-a-node/coco": COCO})) == []


@pytest.mark.parametrize(
    ("ann_file", "hint"),
    [("Train.json", "train.json exists"), (f"{COCO}/train.json", "twice"), ("labels\\\\train.json", "backslash")],
)
def test_a_missing_file_gets_a_hint(check, ann_file, hint):
    assert hint in only(check(CASCADE + f"train_dataloader = dict(dataset=dict(ann_file='{ann_file}'))")).help


@pytest.mark.parametrize("root", ["s3://bucket/coco/", "https://example.org/coco/"])
def test_remote_data_is_skipped(check, root):
    report = check(with_root(root))
    assert rules_of(report) == []
    assert "the data of train_dataloader.dataset" in [skipped.what for skipped in report.skipped]


def test_an_absent_test_split_blocks_nothing(check):
    config = CASCADE + "import copy\ntest_dataloader = copy.deepcopy(_base_.val_dataloader)\ntest_cfg = dict()\n"
    config += "test_dataloader.dataset.ann_file = 'test.json'\ndel copy\n"
    report = check(config + f"test_evaluator = dict(type='CocoMetric', ann_file='{COCO}/test.json')")
    assert rules_of(report) == []
    assert "the data of test_dataloader.dataset" in [skipped.what for skipped in report.skipped]


def test_one_bad_file_does_not_hide_another(check, project):
    (project / COCO / "images/008.jpg").rename(project / COCO / "images/008.JPG")
    report = check(CASCADE, {f"{COCO}/train.json": '{"images": [\n{"id": 1,'})
    assert sorted(rules_of(report)) == ["error file-unreadable", "error image-missing"]
    assert "008.JPG exists" in next(f.help for f in report.findings if f.rule == "image-missing")


def test_a_cut_jpeg_is_named(check, project):
    whole = (project / COCO / "images/003.jpg").read_bytes()
    assert "003.jpg (cut short)" in only(check(CASCADE, {f"{COCO}/images/003.jpg": whole[:-150]})).message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"disc\r\nsquare\r\nwedge", []),
        ("disc\nsquare\nwedge\n".encode("utf-8-sig"), ["error class-name-malformed"]),
        ("disc\nsquare\nwedge\n".encode("utf-16"), ["error classes-string"]),
    ],
)
def test_names_files_as_people_save_them(check, content, expected):
    names = "dict(dataset=dict(metainfo=dict(classes='names.txt')))"
    assert rules_of(check(CASCADE + f"train_dataloader = val_dataloader = {names}", {"names.txt": content})) == expected


@pytest.mark.parametrize(
    ("scope", "model", "dataset"),
    [("mmpretrain", "MAE", "CustomDataset"), ("mmseg", "DepthEstimator", "BaseSegDataset")],
)
def test_joined_datasets_must_agree_even_if_the_model_has_no_classes(check, scope, model, dataset):
    parts = [{"type": dataset, "metainfo": {"classes": classes}} for classes in (("a", "b"), ("a", "c"))]
    config = f"""
default_scope = {scope!r}
model = dict(type={model!r})
train_dataloader = dict(dataset=dict(type='ConcatDataset', datasets={parts}))
"""
    finding = only(check(config, select=["concat-metainfo-differs"], data=False))
    assert (finding.severity, finding.summary.endswith("in classes")) == ("error", True)

"""Datasets that cfglint has no reader for: the records of the real objects reach the rules."""

from pathlib import Path

import pytest
import segmenters
from dryrun.own_datasets import (
    CLASSIFIER,
    DETECTOR,
    IMAGES,
    IMPORTS,
    ON_MMCV,
    ON_MMENGINE,
    arrays,
    instances,
    old_classifier,
    old_detector,
)
from oracle import Oracle
from support import only, rules_of

from cfglint.dryrun.worker import Outcome
from cfglint.frameworks.records import wanted
from cfglint.guest import wire
from cfglint.linter import Linter
from cfglint.options import Options
from cfglint.system.store import Store

REAL_RECORDS = Path(__file__).with_name("real_records.py")


@pytest.fixture(scope="module")
def real_mm3(mm3):
    with Oracle(mm3, REAL_RECORDS) as real:
        yield real, mm3, ON_MMENGINE


@pytest.fixture(scope="module")
def real_mm2(mm2):
    with Oracle(mm2, REAL_RECORDS) as real:
        yield real, mm2, ON_MMCV


@pytest.fixture
def observed(project, warm_loader):
    """`observed(stack, config, records)` is the `Report` of the rules, and the images that the trial would choose."""

    def run(stack, text, records="", seconds=60):
        real, python, module = stack
        for name, content in ("config.py", text), ("own.py", module), ("train.txt", str(records)):
            (project / name).write_text(content)
        with Linter(Options(python=python, dry_run=False, label_tables=True)) as linter:
            (config,) = linter.loader.load_all(["config.py"], ())
            job = linter.builder.build(config)
            framework = {"package": job.framework.name, "uses_mmengine": job.framework.era == 3}
            answer = real.ask("records", wanted=wire.encode(wanted(job)).decode(), seconds=seconds, **framework)
            sent, scans = wire.decode(answer)
            linter._records.keep(config, job, Outcome(sent))
            return linter.check(["config.py"]), [one.image for scan in scans["train"] for one in scan.choices]

    return run


def counts(report):
    rows = report.label_tables[0].rows
    return {row.label: row.counts["train"] for row in rows if row.kind == "class" and row.counts.get("train")}


def gaps(report):
    return [gap.what for gap in report.skipped if gap.kind != "chosen"]


def test_sound_records_are_counted_and_leave_no_gap(observed, real_mm3):
    records = instances()
    records[2]["instances"].append({"bbox": [0, 0, 9, 9], "bbox_label": -1, "ignore_flag": 1})
    report, _ = observed(real_mm3, DETECTOR, records)
    assert (report.findings, gaps(report), counts(report)) == ([], [], {0: 4, 1: 4, 2: 4})


@pytest.mark.parametrize(
    ("records", "expected", "words"),
    [
        (instances((0, 1)), "warning class-empty", "'wedge' (label 2)"),
        (instances((1, 2, 3)), "error labels-start-at-one", "train_dataloader.dataset (Boxes) start at 1"),
        (instances((0, 1, 2, 7)), "error label-out-of-range", "4 of 4 training images: sample_configs"),
        (instances(box=(30, 20, 20, 20)), "error box-convention", "are [x, y, width, height], and are read as [x1,"),
        (instances(box=(0.1, 0.1, 0.5, 0.6)), "error box-convention", "normalised"),
        (instances(box=(30, 20, 30, 40)), "error box-degenerate", "box 1 of sample_configs/data/coco/images/001.jpg"),
        (instances(width=640, height=480, box=(300, 20, 500, 40)), "error image-size-mismatch", "stated as 640 x 480"),
        ([*instances(), {**instances()[0], "img_path": "gone.jpg"}], "error image-missing", "1 of 5 training images"),
        ([{"img_path": image, "objects": []} for image in IMAGES], "error split-empty", "images but no label"),
        (instances(("disc",)), "warning record-malformed", "has 'disc' under 'bbox_label', which is no class number"),
    ],
)
def test_faults_of_a_detectors_records(observed, real_mm3, records, expected, words):
    report, _ = observed(real_mm3, DETECTOR, records)
    assert rules_of(report) == [expected]
    assert words in report.findings[0].message


def test_the_batch_starts_with_a_malformed_record_and_has_the_highest_label(observed, real_mm3):
    records = instances((0, 1))
    records[1]["instances"].append({"bbox": [1, 1, 9, 9], "bbox_label": 2, "ignore_flag": 0})
    records[2]["instances"].append({"bbox": [1, 1, 9, 9], "bbox_label": 0})
    report, chosen = observed(real_mm3, DETECTOR, records)
    assert f"{IMAGES[2]} has an instance with no 'ignore_flag'" in only(report).message
    assert chosen[:2] == [IMAGES[2], IMAGES[1]]


def test_records_that_there_was_no_time_for_leave_the_check_incomplete(observed, real_mm3, check):
    report, _ = observed(real_mm3, DETECTOR, instances((0, 1)), seconds=0)
    assert (report.findings, report.verdict) == ([], "incomplete")
    assert gaps(report) == ["3 records of train_dataloader.dataset"]
    assert gaps(check(DETECTOR, python=real_mm3[1])) == ["the data of train_dataloader.dataset"]


def test_class_names_that_only_the_object_has_select_from_a_coco_file(observed, real_mm3):
    config = f"""_base_ = 'sample_configs/cascade_rcnn.py'\n{IMPORTS}
train_dataloader = val_dataloader = dict(dataset=dict(type='Computed', metainfo=None))"""
    report, _ = observed(real_mm3, config)
    assert (report.findings, gaps(report)) == ([], [])
    assert [row.name for row in report.label_tables[0].rows if row.kind == "class"] == ["disc", "square", "wedge"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 1, 2, 2], []),
        ([1, 2, 3, 3], ["error labels-start-at-one"]),
        ([0, 1, 2, "2"], ["warning record-malformed"]),
        ([0, 1, 2, [1, 2]], ["error multi-label-mismatch"]),
    ],
)
def test_a_classifiers_records(observed, real_mm3, labels, expected):
    records = [{"img_path": image, "gt_label": label} for image, label in zip(IMAGES, labels)]
    assert rules_of(observed(real_mm3, CLASSIFIER, records)[0]) == expected


def masks(**fields):
    """Records of mmseg 1. Their masks hold 0, 1 and 2."""
    plain = {"reduce_zero_label": False, "seg_fields": []}
    paths = [{"img_path": f"images/{name}.jpg", "seg_map_path": f"masks/{name}.png"} for name in segmenters.NAMES[:6]]
    return [{**own, **plain, **fields} for own in paths]


@pytest.fixture
def segmenter(project):
    segmenters.write(segmenters.dataset())
    return segmenters.MMSEG_1 + IMPORTS + "train.update(type='Masks', ann_file='train.txt')\n"


def test_masks_are_counted_with_the_records_own_label_map(observed, real_mm3, segmenter):
    plain, _ = observed(real_mm3, segmenter, masks())
    assert (plain.findings, gaps(plain), list(counts(plain))) == ([], [], [0, 1, 2])
    mapped, _ = observed(real_mm3, segmenter, masks(label_map={2: 5}))
    assert (rules_of(mapped), counts(mapped)[5]) == (["error label-out-of-range"], counts(plain)[2])


OWN_LOADER = "train_steps[:2] = [dict(type='LoadPair')]"


def test_masks_that_only_a_loader_of_the_projects_can_read_are_a_gap(observed, real_mm3, segmenter):
    report, _ = observed(real_mm3, segmenter + OWN_LOADER, masks(seg_map_path="stack.h5/0.png"))
    assert (report.findings, gaps(report)[0]) == ([], "the labels of train_dataloader.dataset")


def test_a_file_that_a_loader_of_the_projects_lacks_is_a_doubt_and_is_tried(observed, real_mm3, segmenter):
    records = [{**record, "img_path": [record["img_path"], "images/val/6.jpg"]} for record in masks()]
    records[4]["img_path"][0] = "images/gone.jpg"
    report, chosen = observed(real_mm3, segmenter + OWN_LOADER, records)
    assert (rules_of(report), chosen[0]) == (["warning image-missing"], "images/gone.jpg")
    assert "some images of train_dataloader.dataset" in gaps(report)


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ("dict(bboxes=np.array([]), labels=np.array([]))", "has 'bboxes' of shape (0,), and not (0, 4)"),
        ("dict(bboxes=np.ones((1, 4)).cumsum(1), labels=np.ones(1))", "has 'labels' of float64, and not of int64"),
        ("dict(bboxes=np.ones((1, 4)), labels=np.arange(2))", "has 'labels' of shape (2,) for 'bboxes' of"),
        ("dict(boxes=[], labels=[])", "has annotations with no 'bboxes'"),
    ],
)
def test_arrays_that_a_pipeline_cannot_use(observed, real_mm2, annotations, words):
    report, chosen = observed(real_mm2, old_detector(real_mm2[1]), arrays(annotations))
    assert f"{IMAGES[1]} {words}" in only(report).message
    assert (only(report).key, chosen[0]) == ("data.train.type", IMAGES[1])


def test_labelled_and_unlabelled_data_in_a_wrapper_of_the_projects(observed, real_mm2, project):
    (project / "bare.txt").write_text(str([{"filename": image, "width": 64, "height": 48} for image in IMAGES]))
    unlabelled = "dict(own, ann_file='bare.txt', pipeline=[dict(type='LoadImageFromFile')])"
    config = old_detector(real_mm2[1], f"dict(type='Semi', unsup={unlabelled}, sup=own)")
    report, _ = observed(real_mm2, config, arrays())
    assert (report.findings, counts(report)) == ([], {0: 1, 1: 1, 2: 1})
    assert gaps(report) == ["the labels of data.train.unsup", "the exact labels of data.train.sup"]


def test_datasets_that_a_wrapper_keeps_under_names_of_its_own(observed, real_mm2, segmenter, project):
    (project / "images/val/6.jpg").write_bytes(b"")
    wrapped = "data['train'] = dict(type='Adaptation', source=train, target=dict(val, pipeline=train_steps))"
    report, _ = observed(real_mm2, segmenters.MMSEG_0 + IMPORTS + wrapped)
    assert {(finding.severity, finding.key) for finding in report.findings} == {
        ("error", "data.val.img_dir"),
        ("warning", "data.train.target"),
        ("warning", "data.val.img_dir"),  # The target domain is the validation split.
    }
    assert report.checked[0].splits[0].images == 8


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("0, 1, 2, 2", {0: 1, 1: 1, 2: 2}), ("[1, 0, 1], [0, 1, -1], [0, 0, 1], [0, 0, 0]", {0: 1, 1: 1, 2: 2})],
)
def test_mmcls_gives_a_number_or_a_vector(observed, real_mm2, labels, expected):
    record = "dict(img_prefix=None, img_info=dict(filename=image), gt_label=np.array(label))"
    records = f"[{record} for image, label in zip({IMAGES}, [{labels}])]"
    report, _ = observed(real_mm2, old_classifier(real_mm2[1]), records)
    assert (report.findings, counts(report)) == ([], expected)


def test_a_dry_run_confirms_a_flaw_and_its_records_last_as_long_as_their_inputs(check, mm2, project):
    parser = ON_MMCV.replace("Path(ann_file)", "Path('elsewhere.txt')")
    config = old_detector(mm2)
    config += "model['backbone'] = dict(depth=18, base_channels=2, frozen_stages=-1, init_cfg=None)\n"
    config += "lr_config = dict(warmup=None)\n"
    config += "model['neck'] = dict(in_channels=[2, 4, 8, 16])\n"
    files = {"own.py": parser, "elsewhere.txt": arrays("dict(bboxes=np.array([]), labels=np.array([]))")}
    finding = only(check(config, files, python=mm2, dry_run=True))
    assert (finding.severity, finding.rule) == ("error", "record-malformed")
    assert "the dry run confirms it: the job crashes" in finding.message

    def is_cached(text=config):
        return rules_of(check(text, python=mm2)) == ["warning record-malformed"]

    assert is_cached(config + "optimizer = dict(lr=0.001)")
    assert not is_cached(config.replace("filter_empty_gt=False", "filter_empty_gt=True"))
    (entry,) = [file for file in Path(Store().folder).glob("records-*") if b"elsewhere" in file.read_bytes()]
    inputs = wire.decode(entry.read_bytes()[4:])[1].files
    assert {str(project / "own.py"), str(project / "elsewhere.txt")} <= set(inputs)
    (project / "elsewhere.txt").write_text(arrays())
    assert not is_cached()


def test_an_error_never_rests_on_cached_records(check, mm2, monkeypatch):
    parser = "import posix\n" + ON_MMCV.replace("Path(ann_file)", "Path(posix.environ[b'RECORDS'].decode())")
    config = old_detector(mm2) + "model['backbone'] = dict(depth=18, base_channels=2, init_cfg=None)\n"
    config += "model['neck'] = dict(in_channels=[2, 4, 8, 16])\n"
    too_high = arrays("dict(bboxes=np.array([[1, 1, 9, 9]], 'f'), labels=np.array([7]))")
    monkeypatch.setenv("RECORDS", "bad.txt")
    assert check(config, {"own.py": parser, "bad.txt": too_high}, python=mm2, dry_run=True).verdict == "failed"
    monkeypatch.setenv("RECORDS", "good.txt")
    assert check(config, {"good.txt": arrays()}, python=mm2, dry_run=True).verdict == "passed"

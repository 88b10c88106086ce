"""Faults in mmrotate's jobs, and sound jobs that look like them. Each crash is also had on the real framework."""

from pathlib import Path
from typing import NamedTuple

import pytest
from oracle import FrameworkError
from support import only, rules_of

from cfglint.testing import lint_files

BASES = {"0": "sample_configs/oriented_rcnn.py", "1": str(Path(__file__).with_name("configs") / "rotated_fcos.py")}
LABELS = "sample_configs/data/dota/labels/001.txt"
SOUND = "3 6 20 6 20 23 3 23 disc 0\n"


class Case(NamedTuple):
    """`crash` is what the real job raises; empty if it runs to its end."""

    release: str
    edit: str = ""
    labels: str = ""
    finding: str = ""
    key: str = ""
    crash: str = ""

    @property
    def files(self):
        config = f"_base_ = {BASES[self.release]!r}\n{self.edit}\n"
        return {"config.py": config, LABELS: self.labels} if self.labels else {"config.py": config}


def training_steps(*middle):
    ends = "dict(type='DefaultFormatBundle'), dict(type='Collect', keys=['img', 'gt_bboxes', 'gt_labels'])"
    start = "dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='RResize', img_scale=(64, 64))"
    normalize = "dict(type='Normalize', mean=[128, 128, 128], std=[64, 64, 64])"
    return f"data = dict(train=dict(pipeline=[{', '.join([start, *middle, normalize, ends])}]))"


FLIP = "dict(type='RRandomFlip', flip_ratio=0.5, version='le90')"
HEAD = "model = dict(bbox_head=dict({}))".format
ANGLES, COUNT, LINE = "angle-version-mismatch", "num-classes-mismatch", "dota-line-malformed"
CASES = {
    "0.3 as it is": Case("0"),
    "1.x as it is": Case("1"),
    "0.3 with a blank line": Case("0", labels=SOUND + "\n"),
    "1.x with a blank line": Case("1", labels=SOUND + "\n", finding=f"error {LINE}", crash="IndexError"),
    "a header": Case("0", labels="gsd:0.1\n" + SOUND, finding=f"error {LINE}", crash="ValueError"),
    "a byte-order mark": Case("1", labels="\ufeff" + SOUND, finding=f"error {LINE}", crash="ValueError"),
    "an unlisted name": Case(
        "0",
        labels=SOUND.replace("disc", "boat"),
        finding="error categories-left-out",
        key="data.train.classes",
        crash="KeyError",
    ),
    "0.3 with a class too many": Case(
        "0",
        "model = dict(roi_head=dict(bbox_head=dict(num_classes=4)))",
        "",
        f"error {COUNT}",
        "model.roi_head.bbox_head.num_classes",
        "IndexError",
    ),
    "1.x with a class too many": Case(
        "1", HEAD("num_classes=4"), "", f"warning {COUNT}", "model.bbox_head.num_classes"
    ),
    "an upright flip": Case(
        "0",
        training_steps("dict(type='RandomFlip', flip_ratio=1.0)"),
        finding="error rotated-boxes-unsupported",
        key="data.train.pipeline.3.type",
        crash="% 4 == 0",
    ),
    "an upright crop": Case(
        "0",
        training_steps(FLIP, "dict(type='RandomCrop', crop_size=(32, 32))"),
        finding="error rotated-boxes-unsupported",
        key="data.train.pipeline.4.type",
        crash="ValueError",
    ),
    "an upright loader": Case(
        "1",
        "_base_.train_dataloader.dataset.pipeline[1].box_type = 'hbox'",
        finding="error rotated-boxes-unsupported",
        key="train_dataloader.dataset.pipeline.1.box_type",
        crash="last dimension must be 4",
    ),
    "a flip in the default convention": Case(
        "0",
        training_steps("dict(type='RRandomFlip', flip_ratio=0.5)"),
        finding=f"warning {ANGLES}",
        key="data.train.pipeline.3.version",
    ),
    "a convention that doesn't exist": Case(
        "0", "data = dict(train=dict(version='le9O'))", "", f"error {ANGLES}", "data.train.version", "ValueError"
    ),
    "a metric that DOTA lacks": Case(
        "0", "evaluation = dict(metric='bbox')", "", "error metric-unavailable", "evaluation.metric", "KeyError"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_finding(name, check):
    case = CASES[name]
    report = check(case.files["config.py"], case.files)
    assert rules_of(report) == ([case.finding] if case.finding else [])
    if case.key:
        assert only(report).key == case.key


@pytest.mark.stack
@pytest.mark.parametrize("name", CASES)
def test_the_real_job(name, project, request):
    case = CASES[name]
    real = request.getfixturevalue(f"real_rotate{case.release}")
    for file, text in case.files.items():
        (project / file).write_text(text, encoding="utf-8")
    if not case.crash:
        real.ask(f"train_{case.release}")
        return
    with pytest.raises(FrameworkError, match=case.crash):
        real.ask(f"train_{case.release}")


@pytest.mark.parametrize(
    "release, edit, key",
    [
        ("0", "model = dict(rpn_head=dict(version='oc'))", "model.rpn_head.version"),
        (
            "0",
            "model = dict(bbox_head=dict(type='RotatedRetinaHead', num_classes=3, in_channels=16))",
            "model.bbox_head.assign_by_circumhbbox",
        ),
        ("1", HEAD("angle_coder=dict(angle_version='oc')"), "model.bbox_head.angle_coder.angle_version"),
    ],
)
def test_a_part_that_relies_on_narrow_angles_is_an_error(release, edit, key, check):
    report = check(Case(release, edit).files["config.py"], select=[ANGLES])
    assert (rules_of(report), only(report).key) == ([f"error {ANGLES}"], key)


def test_narrow_angles_do_no_harm_to_a_part_that_takes_wide_ones(check):
    edit = "data = dict(train=dict(version='oc'))"
    report = check(Case("0", edit).files["config.py"])
    assert (rules_of(report), only(report).key) == ([f"warning {ANGLES}"], "data.train.version")


def test_those_parts_really_go_wrong(real_rotate0, real_rotate1):
    assert real_rotate0.ask("upright_box", degrees=-60, version="le90") == [29, 40]
    assert real_rotate0.ask("upright_box", degrees=-60, version="oc") == [11, -30]
    assert real_rotate1.ask("coded_angle", degrees=-60, version="le90") == pytest.approx(-60, abs=1)
    assert real_rotate1.ask("coded_angle", degrees=-60, version="oc") == pytest.approx(30, abs=1)


def test_scored_boxes_must_not_be_resized(check):
    edit = "val_dataloader = dict(dataset=dict(pipeline=[_base_.load, *_base_.boxes, _base_.resize, _base_.pack]))"
    assert rules_of(check(Case("1", edit).files["config.py"])) == ["error pipeline-order"]


@pytest.mark.parametrize("classwise, due", [(False, "1 class"), (True, "31 classes")])
def test_hrsc_has_one_class_unless_it_is_classwise(classwise, due, check):
    edit = f"data = dict(train=dict(type='HRSCDataset', classes=None, classwise={classwise}))"
    findings = check(Case("0", edit).files["config.py"], data=False).findings
    assert [one.message.partition(";")[0] for one in findings if one.rule == COUNT] == [
        f"RotatedShared2FCBBoxHead has num_classes=3, but the dataset has {due}"
    ]


@pytest.mark.parametrize("release", BASES)
def test_polygons_in_fractions_of_the_image(release, check):
    case = Case(release, labels="0.1 0.2 0.4 0.2 0.4 0.6 0.1 0.6 disc 0\n")
    report = check(case.files["config.py"], case.files)
    assert rules_of(report) == ["error box-convention"]
    assert "has its corners within [0.1, 0.2, 0.4, 0.6]" in only(report).message


@pytest.mark.stack
@pytest.mark.parametrize("release", BASES)
def test_the_dry_run_passes(release, project, request):
    python = request.getfixturevalue(f"mmrotate{release}")
    report = lint_files(project, Case(release).files, python=python, dry_run=True)
    assert (rules_of(report), report.verdict) == ([], "passed")

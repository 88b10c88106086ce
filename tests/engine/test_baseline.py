import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import drawing, only, rules_of

from cfglint import CfglintError
from cfglint.engine.baseline import Baseline
from cfglint.results import Finding, Location

SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
WIDE_STAGE = "_base_ = 'sample_configs/cascade_rcnn.py'\n_base_.model.roi_head.bbox_head[2].num_classes = 80\n"
MASKS = Path("sample_configs/data/masks")
FINDING = Finding("a-rule", "warning", "bad", config="config.py", location=Location("train.txt", 3))


def paint(name, value):
    mask = np.array(Image.open(MASKS / "labels" / name))
    mask[0, 0] = value
    Image.fromarray(mask).save(MASKS / "labels" / name)


@pytest.fixture
def accept(check):
    """Writes a baseline of the config's findings, and returns a function that checks against it."""

    def write(config, **options):
        assert check(config, baseline="known.json", write_baseline=True, **options).exit_code == 0
        return lambda edited=config, **options: check(edited, baseline="known.json", **options)

    return write


def test_a_known_finding_survives_moved_lines(accept):
    report = accept(WIDE_STAGE)("# a comment\n\n" + WIDE_STAGE)
    assert (report.findings, report.baselined, report.exit_code) == ([], 1, 0)


def test_the_same_fault_in_another_place_is_new(accept):
    assert only(accept(WIDE_STAGE)(WIDE_STAGE.replace("[2]", "[1]"))).key == "model.roi_head.bbox_head.1.num_classes"


def test_another_value_in_the_same_place_is_new(accept):
    assert rules_of(accept(WIDE_STAGE)(WIDE_STAGE.replace("80", "1"))) == ["error num-classes-mismatch"]


def test_more_good_data_is_not_new_but_another_bad_mask_is(accept):
    paint("train/001.png", 9)
    again = accept(SEGMENTER)
    drawing((64, 48)).save(MASKS / "images/train/020.jpg")
    shutil.copy(MASKS / "labels/train/002.png", MASKS / "labels/train/020.png")
    assert again().findings == []
    paint("train/020.png", 9)
    assert rules_of(again()) == ["error label-out-of-range"]


def test_a_known_cause_hides_no_new_effect(accept, check):
    config = SEGMENTER + "model = dict(auxiliary_head=dict(num_classes=3))\n"
    assert rules_of(check(config)) == ["error num-classes-mismatch"]
    again = accept(config)
    assert again().findings == []
    paint("val/007.png", 9)
    assert rules_of(again()) == ["error label-out-of-range"]


def test_a_known_error_does_not_hold_back_the_dry_run(accept, mm3):
    report = accept(WIDE_STAGE, python=mm3)(python=mm3, dry_run=True, device="cpu")
    assert [run.status for run in report.dry_runs] == ["failed"]
    assert (report.baselined, report.exit_code) == (1, 1)


def test_a_config_that_does_not_load_is_never_accepted(check):
    report = check("raise ValueError", baseline="known.json", write_baseline=True)
    assert rules_of(report) == ["error config-unloadable"]


@pytest.mark.parametrize(
    ("before", "after", "is_known"),
    [
        ({"summary": "bad at train.txt:3:1, line 3"}, {"summary": "bad at train.txt:40:2, line 1,040"}, True),
        ({"summary": "2 of 900 boxes (0.2%)"}, {"summary": "2 of 1,900 boxes (0.1%)"}, True),
        ({"summary": "2 of 900 boxes"}, {"summary": "3 of 900 boxes"}, False),
        ({"summary": "label 19 in 001.png"}, {"summary": "label 19 in 002.png"}, False),
        ({"summary": "FCNHead has num_classes=80"}, {"summary": "num_classes is 80 in FCNHead"}, True),
        ({"summary": "FCNHead has num_classes=80"}, {"summary": "num_classes is 81 in FCNHead"}, False),
        ({"summary": "2 masks hold 9: a.png, b.png"}, {"summary": "9 is in 2 files"}, True),
        ({"summary": "9 is in 2 files"}, {"summary": "2 masks hold 9: a.png, b.png"}, True),
        ({"summary": "2 masks hold 9"}, {"summary": "9 masks hold 2"}, False),
        ({"summary": "class 'a' has no box"}, {"summary": "classes 'a' and 'b' have no boxes"}, False),
        ({"summary": "class 'a' is empty in train"}, {"summary": "class 'a' is empty in train, and also val"}, False),
        ({"summary": "it crashes: KeyError: a key"}, {"summary": "it crashes: TypeError: no list"}, False),
        ({"severity": "error"}, {"severity": "warning"}, True),
        ({"severity": "warning"}, {"severity": "error"}, False),
        ({}, {"location": Location("./train.txt", 90), "config": "./config.py"}, True),
        ({}, {"location": Location("val.txt", 3)}, False),
        ({}, {"config": "other.py"}, False),
        ({"summary": "\udcff\n\x1b"}, {"summary": "\udcff\n\x1b"}, True),
    ],
)
def test_what_makes_a_finding_the_same(project, before, after, is_known):
    recorder = Baseline("known.json", recording=True)
    recorder.covers([replace(FINDING, **before)])
    recorder.save(["config.py"])
    assert Baseline("known.json").covers([replace(FINDING, **after)]) == [is_known]


def test_an_entry_that_still_has_its_finding_covers_no_other(project):
    recorder = Baseline("known.json", recording=True)
    recorder.covers([FINDING])
    recorder.save(["config.py"])
    findings = [replace(FINDING, summary="worse"), FINDING]
    assert Baseline("known.json").covers(findings) == [False, True]


def test_writing_keeps_the_entries_of_other_configs_that_still_exist(accept, check):
    accept(WIDE_STAGE)
    [entry] = json.loads(Path("known.json").read_text())["findings"]
    others = [{**entry, "config": name} for name in ("gone.py", "sample_configs/segmenter.py")]
    Path("known.json").write_text(json.dumps({"version": 1, "findings": [entry, *others]}))
    accept(SEGMENTER)
    assert json.loads(Path("known.json").read_text()) == {"version": 1, "findings": others[1:]}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "there is no baseline"),
        ('{"version": 2}', "needs a newer cfglint"),
        ("<<<<<<< HEAD", "is not a cfglint baseline"),
        ("[]", "no baseline version"),
        ('{"version": 1, "findings": [{"rule": 1}]}', "is not a cfglint baseline"),
    ],
)
def test_a_bad_baseline_is_refused_and_left_alone(project, content, complaint):
    if content:
        Path("known.json").write_text(content)
    with pytest.raises(CfglintError, match=complaint):
        Baseline("known.json", recording=bool(content))


def test_the_setting_serves_a_checkout_in_another_place(cli, project):
    Path("cfglint.toml").write_text('baseline = "known.json"\n')
    arguments = ["sample_configs/broken/cascade_rcnn.py", "--no-dry-run"]
    assert cli(*arguments, "--write-baseline").returncode == 0
    os.mkdir("elsewhere")
    for name in ("sample_configs", "cfglint.toml", "known.json"):
        os.rename(name, f"elsewhere/{name}")
    done = cli(*arguments, cwd="elsewhere")
    last_line = "no new problems found in the static checks; skipped dry run; 1 in the baseline"
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, last_line)

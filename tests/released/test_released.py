"""What users stored with f64ec3f keeps working.

`project/` holds that release's example plugin, settings in its format, and the baseline that it wrote for the configs
beside them. Never write these again: a change that fails here breaks users' own.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

import cfglint
from cfglint.options import Options
from cfglint.settings import read_settings

CONFIGS = ["csv_job.py", "detector.py", "segmenter.py", "unused_name.py"]
# The CSV job really validates on a training image, which only its plugin could see then.
LATER_RULE = "split-leak"


@pytest.fixture
def stored(project, warm_loader):
    shutil.copytree(Path(__file__).with_name("project"), project, dirs_exist_ok=True)
    return json.loads(Path("baseline.json").read_text())["findings"]


def test_the_baseline_hides_every_finding_that_it_did(stored):
    report = cfglint.lint(CONFIGS, python=sys.executable)
    assert [finding.rule for finding in report.findings] == [LATER_RULE]
    assert report.baselined == len(stored)
    assert cfglint.lint(CONFIGS, python=sys.executable, ignore=["class-empty", LATER_RULE]).exit_code == 0


def test_the_baseline_hides_no_new_finding(stored):
    Path("detector.py").write_text(Path("detector.py").read_text().replace("num_classes = 2", "num_classes = 1"))
    report = cfglint.lint("detector.py", python=sys.executable)
    assert {finding.key for finding in report.findings} == {"model.roi_head.bbox_head.1.num_classes"}


def test_the_plugin_reads_and_reports(stored):
    report = cfglint.lint("csv_job.py", python=sys.executable, baseline=None)
    assert {finding.rule for finding in report.findings} == {"csv-split-leak", "label-out-of-range", LATER_RULE}


def test_a_jobs_skips_are_pairs(check):
    plugin = (
        "from cfglint.plugin import Problem, rule\n@rule('own')\ndef own(job):\n    job.skip('this', 'that')\n"
        "    yield Problem('info', str([why for what, why in job.skipped if what == 'this']))"
    )
    report = check("_base_ = 'sample_configs/segmenter.py'", {"own.py": plugin}, plugins=["own.py"])
    assert [finding.summary for finding in report.findings] == ["['that']"]


def test_every_setting_is_read(stored, project):
    assert Options(**read_settings(project / "cfglint.toml")) == Options(
        gpus=2,
        path_map={"/staged/masks": str(project / "sample_configs/data/masks")},
        select=["*"],
        ignore=["class-empty"],
        per_file_ignores={"unused_*": ["setting-unused"]},
        strict=True,
        baseline=str(project / "baseline.json"),
        plugins=[str(project / "cfglint_csv.py")],
        decode_images=True,
        config_timeout=60,
        dry_run=False,
        device="cpu",
        dry_run_timeout=120,
        dry_run_prefix="env",
        cache=False,
        jobs=1,
    )

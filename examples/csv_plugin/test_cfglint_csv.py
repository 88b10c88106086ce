import shutil
from pathlib import Path

from cfglint_csv import csv_clip_leak

from cfglint.testing import check_examples, lint_files

HERE = Path(__file__).parent


def project_in(folder):
    shutil.copytree(HERE / "project", folder)
    shutil.copytree(HERE.parents[1] / "sample_configs", folder / "sample_configs")
    return folder


def test_the_rules_page(tmp_path):
    check_examples("csv-clip-leak", csv_clip_leak.page, project_in(tmp_path / "wrong"), project_in(tmp_path / "right"))


def test_the_built_in_rules_see_the_rows(tmp_path):
    rows = (HERE / "project/train.csv").read_text() + "003.jpg,1,1,9,9,3\n"
    [finding] = lint_files(project_in(tmp_path / "bad"), {"train.csv": rows}).findings
    assert (finding.severity, finding.rule) == ("error", "label-out-of-range")
    assert "003.jpg (line 19)" in finding.message

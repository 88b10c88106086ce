"""Every finding in the configs that the frameworks ship, against a reviewed list.

`UPDATE_SNAPSHOTS=1` rewrites the lists. An error belongs in one only once the real framework has failed on it.
"""

import os
from pathlib import Path

import pytest
from support import stock

import cfglint

PACKAGES = {"mm3": ["mmdet", "mmseg", "mmpretrain", "mmyolo"], "mm2": ["mmdet", "mmseg", "mmcls"]}
CONFIGS = {"mm3": 2563, "mm2": 1826}


def assert_as_reviewed(report, stack):
    rows = [f"{f.severity} {f.rule} {f.config.replace('.mim/configs/', '')} {f.key or '-'}" for f in report.findings]
    snapshot = Path(__file__).with_name(f"{stack}.txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text("".join(f"{row}\n" for row in sorted(rows)))
    assert sorted(rows) == snapshot.read_text().splitlines()


@pytest.mark.stack
@pytest.mark.parametrize("stack", PACKAGES)
def test_stock_configs(stack, request, monkeypatch):
    python = request.getfixturevalue(stack)
    monkeypatch.chdir(stock(python, "mmdet").parents[1])
    report = cfglint.lint([f"{package}/.mim/configs" for package in PACKAGES[stack]], python=python, data=False)
    assert_as_reviewed(report, stack)
    assert len(report.checked) == CONFIGS[stack]


def test_few_stock_configs_get_a_warning():
    lists = {stack: Path(__file__).with_name(f"{stack}.txt").read_text().splitlines() for stack in PACKAGES}
    warned = {(stack, row.split()[2]) for stack, rows in lists.items() for row in rows if row.startswith("warning")}
    assert len(warned) < 0.02 * sum(CONFIGS.values())


@pytest.mark.stack
@pytest.mark.parametrize("release", ["mmrotate0", "mmrotate1"])
def test_stock_configs_of_mmrotate(release, request, monkeypatch):
    python = request.getfixturevalue(release)
    monkeypatch.chdir(os.environ["PYTHONPATH"])
    report = cfglint.lint("mmrotate/.mim/configs", python=python, data=False)
    assert_as_reviewed(report, release)
    assert len(report.checked) > 80

"""A fault in one annotation of 160 is an error exactly where the real loader or evaluator raises on it."""

import sys
from pathlib import Path

import pytest
from annotation_faults import COCO_FAULTS, INCOMPLETE, USES, VOC_FAULTS, coco, coco_files, config, voc_files, write
from oracle import FrameworkError, Oracle

from cfglint.linter import Linter
from cfglint.options import Options


def disagreements(python, era, folder, monkeypatch):
    projects = [("coco", name, coco_files(document), USES) for name, document in COCO_FAULTS.items()]
    projects += [("voc", name, voc_files(changes), ["boxes"]) for name, changes in VOC_FAULTS.items()]
    options, truth = Options(python=sys.executable, dry_run=False, ignore=INCOMPLETE), coco()
    with Oracle(python, Path(__file__).with_name("use_with_mmdet.py")) as real:
        for kind, name, files, uses in projects:
            write(folder / kind / name, {**files, **{f"{use}.py": config(use, era, kind) for use in uses}})
            monkeypatch.chdir(folder / kind / name)
            with Linter(options) as linter:
                findings = linter.check([f"{use}.py" for use in uses]).findings
            for use in uses:
                errors = [item.message for item in findings if (item.config, item.severity) == (f"{use}.py", "error")]
                try:
                    outcome, crashes = real.ask("use", path=f"{use}.py", truth=truth), 0
                except FrameworkError as error:
                    outcome, crashes = str(error)[-200:], 1
                if len(errors) != crashes:
                    yield kind, name, use, outcome, errors


@pytest.mark.usefixtures("warm_loader")
def test_mmdet_3(mm3, tmp_path, monkeypatch):
    assert list(disagreements(mm3, 3, tmp_path, monkeypatch)) == []


@pytest.mark.usefixtures("warm_loader")
def test_mmdet_2(mm2, tmp_path, monkeypatch):
    assert list(disagreements(mm2, 2, tmp_path, monkeypatch)) == []

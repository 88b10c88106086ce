"""The benchmark projects at a small scale: exact counts, and a bad last record under every hardship."""

import json
import os
import sys
from importlib import import_module

import pytest
from support import REPOSITORY


@pytest.mark.install
@pytest.mark.parametrize(
    ("name", "words"), [("coco", 'no "bbox"'), ("masks", "label 19"), ("voc", "<ymax>xxx"), ("list", "label -99")]
)
def test_a_bad_last_record_is_always_found(name, words, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    monkeypatch.setenv("CFGLINT", f"{sys.executable} -m cfglint")
    import_module("make_data").make(name, tmp_path, 0.002)
    assert words in import_module("verify").verify(name, tmp_path, sys.executable, crowd=2)


@pytest.mark.install
@pytest.mark.parametrize(
    "name", ["coco", "classes", "panoptic", "yolo", "labelme", "cvat", "dota", "box-list", "folders", "data-list"]
)
def test_each_format_is_read_whole_and_gets_no_error(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    monkeypatch.setenv("CFGLINT", f"{sys.executable} -m cfglint")
    import_module("make_data").make(name, tmp_path, 0)
    command = import_module("growth").command_for(tmp_path, sys.executable)
    run = import_module("measure").measure(command, tmp_path, os.environ["CFGLINT_CACHE_DIR"])
    split = run.report["checked"][0]["splits"][0]
    assert run.status == 0, run.report["findings"]
    assert [split["images"], split["annotations"]] == json.loads((tmp_path / "counts.json").read_text())


def test_start_up_hides_no_quadratic_term(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    growth = import_module("growth").growth
    assert growth(start_up=1, small=1 + 0.25, large=1 + 2.5) == pytest.approx(6)
    assert growth(start_up=1, small=1 + 0.25 + 0.05, large=1 + 2.5 + 5) == pytest.approx(15.4)

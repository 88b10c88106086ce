"""The benchmark projects at a small scale: exact counts, and a bad last record under every hardship."""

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

"""No value in a config or an annotation file, however odd, makes a rule or a reader raise."""

import contextlib
import copy
import json
import random
import sys
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from support import REPOSITORY, rules_of

from cfglint.linter import Linter
from cfglint.options import Options

ODD_VALUES = [None, True, 0, -1, 2.5, "", "text", [], [None], ["a", "b"], [[]], [1, 2], (1,), [{}], {}, {"a": 1}]
CONFIGS = [f"sample_configs/{name}.py" for name in ("cascade_rcnn", "voc_retinanet", "segmenter", "classifier")]
ROUNDS = 25


def places(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in entries:
        yield (*path, key)
        yield from places(item, (*path, key))


def mutants(value):
    chance, paths = random.Random(0), list(places(value))
    for _ in range(ROUNDS):
        mutant = copy.deepcopy(value)
        for path in chance.sample(paths, 4):
            with contextlib.suppress(LookupError, TypeError):  # An earlier change took the place away.
                reduce(getitem, path[:-1], mutant)[path[-1]] = copy.deepcopy(chance.choice(ODD_VALUES))
        yield mutant


@pytest.fixture
def linter(project, warm_loader):
    with Linter(Options(python=sys.executable, dry_run=False, label_tables=True, jobs=1)) as linter:
        yield linter


def check_all(linter, monkeypatch, config, all_values):
    monkeypatch.setattr(linter.loader, "load_all", lambda *_: (replace(config, values=v) for v in all_values))
    report = linter.check([config.file])
    assert len(report.checked) == ROUNDS
    assert report.findings


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", [*CONFIGS, REPOSITORY / "tests/frameworks/detection/configs/mmdet2.py"], ids=lambda f: Path(f).stem
)
def test_odd_values_in_a_config(linter, monkeypatch, file):
    config = linter.loader.load(str(file))
    check_all(linter, monkeypatch, config, mutants(config.values))


def test_odd_values_in_a_coco_file(linter, monkeypatch):
    config, folder = linter.loader.load(CONFIGS[0]), Path("sample_configs/data/coco")

    def reading_each_mutant():
        for number, mutant in enumerate(mutants(json.loads((folder / "val.json").read_text()))):
            (folder / f"{number}.json").write_text(json.dumps(mutant))
            values = copy.deepcopy(config.values)
            values["val_dataloader"]["dataset"]["ann_file"] = f"{number}.json"
            values["val_evaluator"]["ann_file"] = f"{folder}/{number}.json"
            yield values

    check_all(linter, monkeypatch, config, reading_each_mutant())


def test_classes_that_are_no_names_are_not_meant_for_another_split(check):
    config = f"""_base_ = '{CONFIGS[0]}'
_base_.train_dataloader.dataset.metainfo = dict(classes=[dict(name='disc')])
_base_.val_dataloader.dataset.metainfo = None
"""
    assert rules_of(check(config)) == ["error classes-not-applied"]

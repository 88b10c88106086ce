"""A project's classes get their arguments through the runner, which adds, removes and splits some."""

from pathlib import Path

import pytest
from oracle import FrameworkError, Oracle
from support import only, rules_of

OWN = "_base_ = 'sample_configs/cascade_rcnn.py'\ncustom_imports = dict(imports=['{}'])\n"
IMPORTS = "from mmdet.models import CascadeRCNN, ResNet\nfrom mmdet.registry import HOOKS, MODELS\n"
PREPROCESSED = """
@MODELS.register_module()
class Preprocessed(CascadeRCNN):
    def __init__(self, data_preprocessor=None, **others):
        assert data_preprocessor is not None
        super().__init__(data_preprocessor=data_preprocessor, **others)
"""
STRICT_HOOK = """
from mmengine.hooks import Hook

@HOOKS.register_module()
class Strict(Hook):
    def __init__(self, **others):
        if others:
            raise TypeError
"""
SHALLOW = """
def allow(depth):
    ResNet.arch_settings[depth] = (ResNet.arch_settings[18][0], (1, 1, 1, 1))

allow(10)
"""
MOVED = "_base_.model.pop('data_preprocessor')\nmodel = dict(type='Preprocessed')"
# A module's name and code, and the config that uses it.
SOUND = [
    ("top_level_preprocessor", PREPROCESSED, f"data_preprocessor = {MOVED}"),
    ("hook_priority", STRICT_HOOK, "custom_hooks = [dict(type='Strict', priority='LOW')]"),
    ("table_extended_by_a_function", SHALLOW, "model = dict(backbone=dict(depth=10))"),
]
CHECKED_LIST = """
from mmdet.datasets import DATASETS, VOCDataset

@DATASETS.register_module()
class OneFile(VOCDataset):
    def __init__(self, ann_file, **others):
        assert isinstance(ann_file, str) and ann_file.endswith('.txt')
        super().__init__(ann_file=ann_file, **others)
"""


@pytest.fixture
def real(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_runs.py")) as oracle:
        yield oracle


@pytest.mark.parametrize(("module", "code", "config"), SOUND, ids=[case[0] for case in SOUND])
def test_what_trains_is_not_refused(check, mm3, real, module, code, config):
    assert rules_of(check(OWN.format(module) + config, {f"{module}.py": IMPORTS + code}, python=mm3)) == []
    real.ask("train")


def test_without_a_preprocessor_anywhere_it_is_refused(check, mm3, real):
    files = {"parts.py": IMPORTS + PREPROCESSED}
    assert only(check(OWN.format("parts") + MOVED, files, python=mm3, select=["argument-invalid"])).key == "model"
    with pytest.raises(FrameworkError, match="AssertionError"):
        real.ask("train")


@pytest.mark.parametrize(("files", "findings"), [(["a.txt", "b.txt"], []), ("a.csv", ["error argument-invalid"])])
def test_mmdet_2_builds_a_dataset_for_each_file_of_a_list(check, files, findings):
    config = f"_base_ = '{Path(__file__).parents[1] / 'frameworks/detection/configs/mmdet2.py'}'\n"
    config += f"custom_imports = dict(imports=['parts'])\ndata = dict(train=dict(type='OneFile', ann_file={files!r}))"
    assert rules_of(check(config, {"parts.py": CHECKED_LIST}, select=["argument-invalid"])) == findings

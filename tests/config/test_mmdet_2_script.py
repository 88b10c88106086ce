"""mmdet 2's `tools/train.py` edits a config before it uses it."""

import json
import subprocess

import pytest
from support import REPOSITORY, only, rules_of

from cfglint.config.loader import Loader
from cfglint.frameworks.recognition import script_edits
from cfglint.source.environment import Environment, find_environment

WORKING = (REPOSITORY / "tests/frameworks/detection/configs/mmdet2.py").read_text()
MOVED = WORKING.replace("sample_configs/data/", "elsewhere/") + "data_root = 'elsewhere/'\n"
REFERRING = WORKING.replace("sample_configs/data/", "${place.root}") + "place = dict(root='sample_configs/data/')\n"


@pytest.fixture
def root(monkeypatch):
    monkeypatch.setenv("MMDET_DATASETS", "sample_configs/data/")


def test_the_variable_replaces_the_data_root(check, root, monkeypatch):
    assert rules_of(check(MOVED)) == []
    monkeypatch.setenv("MMDET_DATASETS", "absent/")
    assert "MMDET_DATASETS replaces the config's data_root with absent/" in only(check(MOVED)).message
    monkeypatch.delenv("MMDET_DATASETS")
    assert "elsewhere/" in only(check(MOVED)).summary


def test_overrides_apply_after_it(check, root):
    assert "elsewhere/val.txt" in only(check(MOVED, cfg_options=["data.val.ann_file=elsewhere/val.txt"])).summary


def test_it_needs_a_data_root(check, root):
    assert "needs a top-level data_root" in only(check(WORKING)).summary


def test_other_frameworks_do_not_read_it(check, root):
    assert rules_of(check("_base_ = 'sample_configs/cascade_rcnn.py'\ndata_root = 'sample_configs/'\n")) == []


@pytest.mark.parametrize(("config", "last_without"), [(MOVED, "2.22.0"), (REFERRING, "2.24.1")], ids=["root", "keys"])
def test_older_releases_leave_the_config_alone(check, monkeypatch, config, last_without):
    if config == MOVED:
        monkeypatch.setenv("MMDET_DATASETS", "sample_configs/data/")
    assert rules_of(check(config)) == []
    monkeypatch.setattr(Environment, "version", lambda _, package: last_without if package == "mmdet" else None)
    assert "error file-missing" in rules_of(check(config))


def test_the_real_script_agrees(project, mm2, root):
    extra = "data['test'] = [dict(data['val'], extra='${model.type}', whole='${place}', pair=('${data_root}', 1))]\n"
    (project / "config.py").write_text(MOVED + "place = dict(a=1)\nmodel_wrapper = dict(inner='${model}')\n" + extra)
    code = """
import json, mmcv
from mmdet.utils import replace_cfg_vals, update_data_root
update_data_root(config := replace_cfg_vals(mmcv.Config.fromfile("config.py")))
print(json.dumps(config._cfg_dict))
"""
    real = json.loads(subprocess.check_output([mm2, "-c", code]).splitlines()[-1])
    with Loader(find_environment(mm2), 30, script_edits) as loader:
        assert json.loads(json.dumps(loader.load("config.py").values)) == real

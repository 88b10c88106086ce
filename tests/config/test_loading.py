import json
import os
import sys

import pytest
from support import only, rules_of

from cfglint.config.loader import Loader
from cfglint.frameworks.recognition import script_edits
from cfglint.source.environment import find_environment

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"


@pytest.fixture
def load(project, loader_pool):
    def run(files, *overrides):
        for name, text in files.items():
            (project / name).write_text(text)
        with loader_pool(find_environment(sys.executable), 30.0) as loader:
            return loader.load(next(iter(files)), overrides)

    return run


def place(config, *path):
    location = config.origins.trace(path).location
    return location.override or f"{location.file}:{location.line}"


BASE = "size = 3\nmodel = dict(\n    depth=18,\n    heads=[dict(n=size),\n           dict(n=size)])\n"


@pytest.mark.parametrize(
    ("child", "path", "value", "origin"),
    [
        ("x = 1", ("model", "depth"), 18, "base.py:3"),
        ("x = 1", ("model", "heads", 1, "n"), 3, "base.py:5"),
        ("model = dict(\n  depth=50)", ("model", "depth"), 50, "child.py:3"),
        ("model = dict(\n  depth=50)", ("model", "heads", 0, "n"), 3, "base.py:4"),
        ("model = {'depth':\n 50}", ("model", "depth"), 50, "child.py:2"),
        ("model = dict(heads=[\ndict(n=7)])", ("model", "heads", 0, "n"), 7, "child.py:3"),
        ("\nmodel = dict(depth={{_base_.size}})", ("model", "depth"), 3, "child.py:3"),
        ("\n_base_.model.heads[1].n = 9", ("model", "heads", 1, "n"), 9, "child.py:3"),
        ("\n_base_.model.heads[1].n = 9", ("model", "heads", 0, "n"), 3, "base.py:4"),
        ("_base_['model']['heads'][-1].update(\n n=9)", ("model", "heads", 1, "n"), 9, "child.py:3"),
        ("for head in _base_.model.heads:\n    head.n = 5\ndel head", ("model", "heads", 1, "n"), 5, "child.py:3"),
        ("model = _base_.model\nmodel.heads.append(dict(n=4))", ("model", "heads", 2, "n"), 4, "child.py:3"),
        ("model = dict(heads=[\ndict(n=i) for i in (1, 2)])", ("model", "heads", 1, "n"), 2, "child.py:3"),
    ],
)
def test_every_key_knows_its_line(load, child, path, value, origin):
    config = load({"child.py": f"_base_ = 'base.py'\n{child}\n", "base.py": BASE})
    found = config.values
    for key in path:
        found = found[key]
    assert (found, place(config, *path)) == (value, origin)


def test_an_override_is_the_origin_of_its_key_alone(load):
    config = load({"base.py": BASE}, "model.heads.1.n=8")
    assert [head["n"] for head in config.values["model"]["heads"]] == [3, 8]
    assert [place(config, "model", "heads", at, "n") for at in (0, 1)] == ["base.py:4", "model.heads.1.n=8"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("child.json", json.dumps({"_base_": "base.py", "model": {"depth": 50}}, indent=1)),
        ("child.yaml", "_base_: base.py\n\nmodel:\n  depth: 50\n"),
    ],
)
def test_json_and_yaml(load, name, text):
    config = load({name: text, "base.py": BASE})
    assert config.values["model"]["depth"] == 50
    assert (place(config, "model", "depth"), place(config, "model", "heads")) == (f"{name}:4", "base.py:4")


@pytest.mark.parametrize(("name", "text"), [("empty.yaml", ""), ("list.yml", "- 1"), ("list.json", "[1]")])
def test_json_or_yaml_without_settings(load, name, text):
    assert load({name: text}).summary == f"{name} holds no settings"


def test_a_lazy_config_imports_nothing(load):
    child = "from mmengine.config import read_base\nfrom mmdet.models import FCOS\nwith read_base():\n"
    config = load({"child.py": child + "    from .base import *\nmodel.update(type=FCOS)\n", "base.py": BASE})
    assert config.lazy
    assert config.values["model"]["type"] == "mmdet.models.FCOS"
    assert (place(config, "model", "type"), place(config, "model", "depth")) == ("child.py:5", "base.py:3")


def test_a_plain_config_is_not_lazy(load):
    assert not load({"base.py": BASE}).lazy


def test_a_package_base_comes_from_the_training_environment(check, mm3):
    base = "_base_ = 'mmdet::retinanet/retinanet_r50_fpn_1x_coco.py'\n"
    finding = only(check(base + "model = dict(bbox_head=dict(num_classes=3))\n", python=mm3, data=False))
    assert (finding.rule, finding.file, finding.line) == ("num-classes-mismatch", "config.py", 2)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("x = 1\nmodel = dict(\n", 2, "not valid Python"),
        ("x = 1\ny = 1 / 0\n", 2, "ZeroDivisionError"),
        ("_base_ = []\nimport sys\nsys.exit(3)\n", 3, "sys.exit(3)"),
        ("_base_ = []\nimport os\nos._exit(3)\n", None, "exited with 3"),
        ("\n_base_ = ['nowhere.py']\n", 2, "nowhere.py does not exist"),
        ("_base_ = 'config.py'\n", 1, "inherits from itself"),
        (b"\xef\xbb\xbfx = 1\n", 1, "byte-order mark"),
        ("x = 1\n# caf\xe9\n".encode("latin-1"), 2, "not UTF-8"),
        ("import numpy\nx = numpy.zeros(3)\n", 2, "lazy config"),
    ],
)
def test_a_config_that_does_not_load_is_a_finding(check, text, line, words):
    report = check(text)
    finding = only(report)
    assert (finding.rule, finding.file, finding.line, report.exit_code) == ("config-unloadable", "config.py", line, 1)
    assert words in finding.message


def test_a_fault_in_a_base_points_there(check):
    finding = only(check("_base_ = 'base.py'\n", {"base.py": "x = 1\ny = undefined\n"}))
    assert (finding.config, finding.file, finding.line) == ("config.py", "base.py", 2)


@pytest.mark.slow
def test_a_config_that_hangs_is_stopped_and_the_next_one_loads(project):
    (project / "hangs.py").write_text("x = 1\nwhile True:\n    x += 1\n")
    (project / "prints.py").write_text("print('{}')\nx = 2\n")
    with Loader(find_environment(sys.executable), 1.0, script_edits) as loader:
        hung, following = loader.load_all(["hangs.py", "prints.py"])
    assert "still running" in hung.summary
    assert hung.location.line in (2, 3)
    assert following.values == {"x": 2}


def test_configs_that_share_a_base_each_get_its_values_as_they_are_now(project):
    (project / "edits.py").write_text("_base_ = 'base.py'\n_base_.model.sizes.append(2)")
    (project / "keeps.py").write_text("_base_ = 'base.py'")
    with Loader(find_environment(sys.executable), 60, script_edits) as loader:

        def sizes(config, base):
            (project / "base.py").write_text(f"model = dict(sizes=[{base}])")
            return loader.load(config).values["model"]["sizes"]

        assert [sizes("edits.py", 1), sizes("keeps.py", 1), sizes("keeps.py", 3)] == [[1, 2], [1], [3]]
        for size in (4, 5):
            (project / "size.txt").write_text(str(size))
            assert sizes("keeps.py", "int(*open('size.txt'))") == [size]


def test_an_old_config_may_import_before_its_bases(check):
    text = "import numpy\nsize = int(numpy.int64(2))\ndata = dict(samples_per_gpu=size, train=dict())\n"
    assert rules_of(check(text, data=False)) == []


def test_nothing_is_written_beside_the_config(check, project):
    files = {"lab.py": "WIDTH = 16\n"}
    check(CASCADE + "custom_imports = dict(imports=['lab'])\n", files)
    assert sorted(os.listdir(project)) == ["config.py", "lab.py", "sample_configs"]


def test_an_old_config_cannot_edit_its_base_in_place(check):
    files = {"base.py": "data = dict(samples_per_gpu=2, train=dict())"}
    finding = only(check("_base_ = 'base.py'\n_base_.data.samples_per_gpu = 4\n", files, data=False))
    assert (finding.rule, finding.line) == ("config-unloadable", 2)


def test_a_full_temporary_folder_is_not_blamed_on_the_config(cli_process, file_size_limit):
    with file_size_limit(100):
        done = cli_process("sample_configs/cascade_rcnn.py", "--no-dry-run")
    assert (done.returncode, done.stdout) == (2, "")
    assert "has no room for its copy" in done.stderr

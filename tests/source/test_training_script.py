"""The training script is found, and what it imports and edits is read."""

import json
import sys

import pytest
from support import only, rules_of

from cfglint import CfglintError, lint
from cfglint.config.loader import Config
from cfglint.frameworks.scripts import as_read, environment_of, find_script
from cfglint.options import Options
from cfglint.report import render
from cfglint.source.environment import Environment
from cfglint.source.index import Index
from cfglint.system.store import Store

TRAIN = "import os, sys\nfrom mmengine import Config\ncfg = Config.fromfile(args.config)\n"
OLD_TRAIN = "from mmcv import Config\nimport {}\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
HOOKED = SEGMENTER + "custom_hooks = [dict(type='Mine')]\n"
PARTS = "from mmseg.registry import HOOKS\n@HOOKS.register_module()\nclass Mine: pass\n"


@pytest.fixture
def script_of(tmp_path, monkeypatch):
    """`script_of(files)` is the `Script` of `configs/a.py`, as read, in a project with these files."""

    def find(files, config="configs/a.py", framework="mmseg", era=3, folder=".", values=None, **options):
        for name, text in {config: "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.chdir(tmp_path / folder)
        environment = Environment(sys.executable, "", [str(tmp_path / "site-packages")])
        script = find_script(str(tmp_path / config), framework, era, environment, Options(**options))
        if script is None:
            return None
        index = Index(environment_of(script, environment), era, Store(False))
        return as_read(script, Config(config, values or {}, {}), index, options.get("command") or ())

    return find


INSTALLED = {"site-packages/mmseg/__init__.py": "", "site-packages/mmseg/.mim/tools/train.py": TRAIN}
TUTORIAL = "from mmengine import Config\ncfg = Config.fromfile('configs/{}.py')\n"
OTHER_NAME = TRAIN + "parser.add_argument('config')\nrunner.train()\n"


@pytest.mark.parametrize(
    ("files", "keywords", "taken", "origin"),
    [
        ({"tools/train.py": TRAIN, "train.py": TRAIN}, {}, "tools/train.py", "project"),
        ({"tools/train.py": TRAIN, "run.py": ""}, {"script": "run.py"}, "run.py", "named"),
        ({"train.py": "import torch\nconfig = 1\n"}, {}, "site-packages/mmseg/.mim/tools/train.py", "framework"),
        ({"train.py": OLD_TRAIN.format("mmseg")}, {}, "site-packages/mmseg/.mim/tools/train.py", "framework"),
        ({"train.py": TUTORIAL.format("a")}, {}, "train.py", "project"),
        ({"train.py": TUTORIAL.format("b")}, {}, "site-packages/mmseg/.mim/tools/train.py", "framework"),
        ({"tools/train_net.py": OTHER_NAME}, {}, "tools/train_net.py", "project"),
        ({"train.py": TRAIN, "seg/train.py": TRAIN}, {"config": "seg/configs/a.py"}, "seg/train.py", "project"),
        ({"tools/train.py": TRAIN, "runs/log": ""}, {"folder": "runs"}, "tools/train.py", "project"),
        (
            {"tools/train.py": OLD_TRAIN.format("mmseg"), "train.py": OLD_TRAIN.format("mmdet")},
            {"framework": "mmdet", "era": 2},
            "train.py",
            "project",
        ),
    ],
)
def test_which_script_is_taken(script_of, tmp_path, files, keywords, taken, origin):
    script = script_of({**INSTALLED, **files}, **keywords)
    assert (script.file, script.origin) == (str(tmp_path / taken), origin)


def test_a_script_that_anyone_could_have_left_is_not_taken(script_of, tmp_path):
    tmp_path.chmod(0o777)
    assert script_of({"train.py": TRAIN, "runs/log": ""}, folder="runs") is None


def test_a_named_script_must_exist(script_of):
    with pytest.raises(CfglintError, match="does not exist"):
        script_of({}, script="absent.py")


@pytest.mark.parametrize(("command", "home"), [(None, "mmseg"), ([], "site-packages/mmseg")])
def test_a_vendored_framework_wins_unless_the_command_leaves_it_off_the_path(script_of, tmp_path, command, home):
    script = script_of({**INSTALLED, "tools/train.py": TRAIN, "mmseg/__init__.py": ""}, command=command)
    installed = Environment(sys.executable, "", [str(tmp_path / "site-packages")])
    assert installed.locate("mmseg") == str(tmp_path / "site-packages/mmseg")
    assert environment_of(script, installed).locate("mmseg") == str(tmp_path / home)


@pytest.mark.parametrize(
    "lines",
    [
        "sys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'src'))\nimport parts",
        "ROOT = Path(__file__).resolve().parents[1]\nsys.path.append(str(ROOT / 'src'))\nfrom parts import *",
        "sys.path.append('src')\ndef main():\n    importlib.import_module('parts')",
    ],
)
def test_folders_that_the_script_adds(script_of, lines):
    assert script_of({"tools/train.py": TRAIN + lines, "src/parts.py": ""}).imports == ("parts",)


def test_a_folder_that_the_config_names(script_of):
    files = {"train.py": TRAIN + "importlib.import_module(to_name(cfg.plugin_dir))", "lab/plugin/__init__.py": ""}
    assert script_of(files, values={"plugin_dir": "lab/plugin/"}).imports == ("lab.plugin",)


FLAG = "parser.add_argument('--depth')\nif args.depth is not None:\n    cfg.model.depth = args.depth"


@pytest.mark.parametrize(
    ("lines", "command", "edits"),
    [
        ("cfg.model['heads'][0].num_classes = 3", None, [("model", "heads", 0, "num_classes")]),
        ("head = cfg.model.head\nhead.update(width=1)", None, [("model", "head", "width")]),
        ("for head in cfg.model.heads:\n    head.pop('loss')", None, [("model", "heads", "*", "loss")]),
        ("cfg.merge_from_dict({'data.train.times': 2})", None, [("data", "train", "times")]),
        ("cfg.merge_from_dict(others)", None, [()]),
        ("from lab import patch\ncfg = patch(1, cfg.model)\ncfg.lr = 1", None, [("model", "neck"), ("lr",)]),
        ("val = copy.deepcopy(cfg.data.val)\nval.pipeline = []", None, []),
        ("cfg.merge_from_dict(args.cfg_options)\ncfg.launcher = 1\nif args.amp:\n    cfg.a.type = 1", ["--amp"], []),
        (FLAG, None, []),
        (FLAG, ["--depth", "18"], [("model", "depth")]),
    ],
)
def test_keys_that_the_script_may_change(script_of, lines, command, edits):
    files = {"train.py": TRAIN + lines, "lab.py": "def patch(number, model):\n    model.neck = None\n"}
    assert list(script_of(files, command=command).edits) == edits


def test_what_the_script_imports_is_registered_and_the_report_names_it(check):
    lab = {"lab/__init__.py": "def register_all():\n    from . import parts\n", "lab/parts.py": PARTS}
    report = check(HOOKED, {"tools/train.py": TRAIN + "import lab", **lab})
    assert rules_of(report) == []
    assert json.loads(render(report, "json"))["checked"][0]["script"] == "tools/train.py"
    for form in ("text", "html"):
        assert "script: tools/train.py (found in the project)" in render(report, form)


def test_the_setting_starts_at_its_file(check, project, monkeypatch):
    check(SEGMENTER, {"cfglint.toml": "script = 'go.py'", "go.py": TRAIN})
    monkeypatch.chdir("sample_configs")
    assert lint("../config.py", python=sys.executable, data=False).checked[0].script == str(project / "go.py")


def test_a_module_that_nothing_is_seen_to_import_is_a_doubt(check, mm3):
    files = {"train.py": TRAIN, "lab/parts.py": PARTS}
    finding = only(check(HOOKED, files, python=mm3))
    assert (finding.severity, bool(finding.doubt), "lab/parts.py" in finding.summary) == ("warning", True, True)
    assert only(check(HOOKED, python=mm3, script="train.py")).severity == "error"
    misspelt = only(check(HOOKED.replace("Mine", "Minee"), python=mm3))
    assert (misspelt.severity, "'Mine'" in misspelt.help) == ("error", True)


@pytest.mark.parametrize(
    ("key", "severity"),
    [
        ("model.decode_head.num_classes", "warning"),
        ("train_dataloader.dataset.metainfo", "warning"),
        ("model.backbone.depth", "error"),
    ],
)
def test_a_problem_with_an_edited_key_is_a_doubt(check, key, severity):
    config = SEGMENTER + "model = dict(decode_head=dict(num_classes=3))"
    assert rules_of(check(config, {"train.py": f"{TRAIN}cfg.{key} = mine"})) == [f"{severity} num-classes-mismatch"]


def test_placeholders_are_left_to_a_script_that_has_its_own(check):
    config = "_base_ = 'sample_configs/old.py'\nwork_dir = 'runs/${name}'\n"
    old = "model = dict(type='RetinaNet')\ndata = dict(train=dict(type='CocoDataset', img_prefix=''))\n"
    script = OLD_TRAIN.format("mmdet")
    own = check(config, {"sample_configs/old.py": old, "train.py": script}, data=False)
    assert "error config-unloadable" not in rules_of(own)
    assert "names no key" in only(check(config, {"train.py": script + "cfg = replace_cfg_vals(cfg)"})).summary


@pytest.mark.parametrize(("line", "severity"), [("import lab", "error"), ("if wanted:\n    import lab", "warning")])
def test_a_module_that_does_not_parse(check, mm3, line, severity):
    finding = only(check(SEGMENTER, {"train.py": TRAIN + line, "lab.py": "\nprint 'old'\n"}, python=mm3))
    assert (finding.rule, finding.severity, finding.file, finding.line) == ("import-missing", severity, "lab.py", 2)


def test_the_training_interpreter_judges_the_syntax(check, mm2):
    """The mm2 stack's Python is 3.10, which has `match` and no `except*`."""
    files = {"train.py": TRAIN + "import lab", "lab.py": "try: pass\nexcept* OSError: pass\n"}
    options = {"python": mm2, "select": ["import-missing"], "script": "train.py"}
    assert rules_of(check(SEGMENTER, files, **options)) == ["error import-missing"]
    assert rules_of(check(SEGMENTER, {"lab.py": "match 1:\n    case 1: pass\n"}, **options)) == []


def test_a_computed_import_excuses_only_the_types_that_the_project_has(check, mm3):
    files = {"train.py": TRAIN + "from importlib import import_module\nimport_module(name)", "lab/parts.py": PARTS}
    assert rules_of(check(HOOKED, files, python=mm3)) == []
    assert rules_of(check(HOOKED.replace("Mine", "Minee"), python=mm3)) == ["error type-unknown"]


def test_a_type_that_a_projects_class_reads_itself(check):
    own = "from mmseg.registry import MODELS\n@MODELS.register_module()\nclass Own:\n    def __init__(self, **k): pass"
    config = SEGMENTER + "model = dict(type='Own', backbone=dict(type='efficientnet-b4'))"
    assert rules_of(check(config, {"train.py": TRAIN + "import own", "own.py": own}, select=["type-unknown"])) == []

"""Finds the script that trains a config: the project's, or the framework's own."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Iterator

from ..system.text import read_source
from .environment import Environment
from .releases import FRAMEWORKS, LIBRARIES, era_of

TOOL_FOLDERS = ("tools", "scripts")
USUAL_NAMES = ("tools/train.py", "train.py", "scripts/train.py")
OTHER_NAMES = ("train*.py", "*_train.py", "main.py")
PROJECT_MARKS = (".git", "setup.py", "setup.cfg", "pyproject.toml", "cfglint.toml")
IMPORTED_PACKAGE = re.compile(r"(?m)^\s*(?:from|import) +(\w+)")
TRAINS = re.compile(r"(?i)runner[^\n]*\.train\(\)|\b\w*train_(?:detector|segmentor|model)\w*\(|\btrain\.main\(")
TESTS = re.compile(r"(?i)runner[^\n]*\.test\(\)|\b(?:single|multi)_gpu_test\(")
TAKES_CHECKPOINT = re.compile(r"""add_argument\(\s*['"]checkpoint['"]""")
TAKES_INPUT = re.compile(r"(?i)\bargv?s?\b|parse|\b(?:click|fire|typer|absl|hydra|environ|getenv)\b")
NEEDS_MMCV_1 = re.compile(r"(?m)^\s*from mmcv(?:\.runner import|(?:\.utils)? import .*\bConfig\b)")


def project_script(config: str, framework: str, era: int) -> str | None:
    """The absolute path of the nearest script that can train this config. None if the project has none."""
    for folder in _project_folders(Path(os.path.abspath(config))):
        for name in USUAL_NAMES:
            source = read_source(str(folder / name))
            if _suits(source, framework, era) and not _is_for_another(source, config):
                return str(folder / name)
        others = [file for file in _named_otherwise(folder) if _trains_any_config(read_source(file), framework, era)]
        if len(others) == 1:
            return others[0]
    return None


def framework_script(framework: str, era: int, environment: Environment) -> str | None:
    """The `tools/train.py` that was installed with a framework, or that is in its checkout. None if there is none."""
    package = environment.locate(framework) if framework.isidentifier() else None
    if package is None or era_of(framework, environment.version(framework)) not in (era, None):
        return None
    installed = os.path.join(package, ".mim", "tools", "train.py")
    beside = os.path.join(os.path.dirname(package), "tools", "train.py")
    if os.path.isfile(installed):
        return installed if is_installed_script(installed) else os.path.realpath(installed)
    is_checkout = not os.path.dirname(package).endswith("-packages")
    return beside if is_checkout and _suits(read_source(beside), framework, era) else None


def is_test_script(source: str) -> bool:
    """Whether a script tests the checkpoint that it is given after the config, as `tools/test.py` does."""
    return bool(TESTS.search(source) and TAKES_CHECKPOINT.search(source) and not TRAINS.search(source))


def for_testing(script: str) -> str:
    """The `test.py` beside a training script. It is `script` itself if that tests, or has none beside it."""
    beside = os.path.join(os.path.dirname(script), "test.py")
    return next((file for file in (script, beside) if is_test_script(read_source(file))), script)


def is_installed_script(file: str) -> bool:
    """Whether a script came with a package. In a checkout, which people edit, `.mim/tools` is only a link."""
    return ".mim" in os.path.realpath(file).split(os.sep)


def project_root(script: str) -> str:
    """The folder that a script's project is trained from: its own, or the one above `tools/`."""
    folder = os.path.dirname(script)
    return os.path.dirname(folder) if os.path.basename(folder) in TOOL_FOLDERS else folder


def _project_folders(config: Path) -> Iterator[Path]:
    """Those between the config and the current folder, nearest first. Then the root of the config's own project."""
    here = Path.cwd()
    yield from (folder for folder in config.parents if here in folder.parents)
    yield here
    for below, folder in zip([config, *config.parents], config.parents):
        holds_configs = below != config and "config" in below.name
        if holds_configs or any(os.path.exists(folder / mark) for mark in PROJECT_MARKS):
            # The dry run runs what is found, and anyone can leave a file in a folder such as /tmp.
            if folder.stat().st_uid == config.stat().st_uid and not folder.stat().st_mode & 0o002:
                yield folder
            return


def _named_otherwise(folder: Path) -> list[str]:
    places = [glob.escape(str(folder / name)) for name in ("", *TOOL_FOLDERS)]
    return sorted({file for place in places for name in OTHER_NAMES for file in glob.glob(os.path.join(place, name))})


def _is_for_another(source: str, config: str) -> bool:
    """Whether a script, as tutorials have it, loads a config that it names itself, and that is not this one."""
    return "fromfile(" in source and not TAKES_INPUT.search(source) and os.path.basename(config) not in source


def _trains_any_config(source: str, framework: str, era: int) -> bool:
    return _suits(source, framework, era) and bool(TRAINS.search(source)) and "add_argument" in source


def _suits(source: str, framework: str, era: int) -> bool:
    """Whether a script loads configs of this generation. Before mmengine, each framework needs a script of its own."""
    imported = set(IMPORTED_PACKAGE.findall(source))
    frameworks = imported.intersection(FRAMEWORKS)
    if imported.isdisjoint([*FRAMEWORKS, *LIBRARIES]) or not re.search(r"(?i)config|cfg", source):
        return False
    if era == 3:
        return "mmengine" in imported or not NEEDS_MMCV_1.search(source)
    if "mmengine" in imported and not NEEDS_MMCV_1.search(source):
        return False
    return framework in frameworks or not frameworks or framework not in FRAMEWORKS

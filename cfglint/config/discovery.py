"""Turns the command line's files and folders into a list of configs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Literal, Sequence

from ..errors import CfglintError
from ..results import Skipped
from ..system.text import searchable
from ..system.walking import walk

# Evaluating a file runs it, so a folder's scripts, modules and data must not be mistaken for configs.
JOB_KEYS = r"(?:model|data|(?:train|val|test)_dataloader)"
ASSIGNED = r"\s*(?::[^=\n]+)?=(?!=)[\s\\(]*"
BASES = re.compile(rf"^(?:_base_{ASSIGNED}|with +(?:\w+\.)*read_base\()", re.M)
SIGNS = {
    ".py": re.compile(rf"{BASES.pattern}|^{JOB_KEYS}{ASSIGNED}(?:(?:Config)?[Dd]ict\s*\(|\{{)", re.M),
    ".json": re.compile(r'"_base_"\s*:|"(?:model|train_dataloader)"\s*:\s*\{.*"type"', re.S),
    ".yaml": re.compile(r"""^['"]?(?:_base_|(?:model|train_dataloader)['"]? *:.*\btype)['"]? *:""", re.M | re.S),
}
SIGNS[".yml"] = SIGNS[".yaml"]
MAIN_GUARD = re.compile(r"^if __name__\s*==", re.M)
STARTS_A_JOB = re.compile(r"\.parse_args\(|Runner(?:\.from_cfg)?\(")
COMMENT_OR_STRING = re.compile(r"""#[^\n]*|("{3}|'{3})(?:\\.|[^\\])*?\1|(["'])(?:\\.|[^\\\n])*?\2""", re.S)
# A JSON or YAML file that is larger than this is data. A Python config may hold long lists before its model.
LARGEST_DOCUMENT = 1 << 20
LARGEST_SOURCE = 16 << 20
NOT_SEARCHED = ("work_dirs", "__pycache__", "site-packages", "node_modules")
Role = Literal["config", "other", "unclear", "empty", "miscased"]
WHY_NOT_LOADED: dict[Role, str] = {
    "unclear": "it may be a script, which loading would run; name it to check it",
    "empty": "it is empty",
    "miscased": "mmengine loads a config only if its extension is in lower case",
}


@dataclass
class Search:
    """The configs that were found, and the places where more may be."""

    configs: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def find_configs(paths: Sequence[str]) -> list[str]:
    return search(paths).configs


def search(paths: Sequence[str], only_configs: bool = False) -> Search:
    """With `only_configs`, a named file is judged as one in a folder is, and there may be no config at all."""
    found = Search()
    for path in paths:
        if os.path.isdir(path):
            configs, gaps = len(found.configs), len(found.skipped)
            _add_folder(path, found)
            if len(found.configs) == configs:
                reasons = [f"; skipped {gap.what}, since {gap.why}" for gap in found.skipped[gaps:]]
                raise CfglintError(f"there is no config in {path}{''.join(reasons[:1])}")
        elif not os.path.exists(path):
            raise CfglintError(f"there is no file or folder {path}")
        elif not os.path.isfile(path):
            raise CfglintError(f"{path} is no ordinary file, and mmengine loads a config only from one")
        elif only_configs:
            _add_file(path, found)
        elif os.path.splitext(path)[1] not in SIGNS:
            raise CfglintError(f"{path} is not a config: those end in .py, .json, .yaml or .yml")
        else:
            found.configs.append(path)
    if not paths:
        raise CfglintError("name a config, or a folder of them")
    gaps_left = [gap for gap in dict.fromkeys(found.skipped) if gap.what not in found.configs]
    return Search(list(dict.fromkeys(found.configs)), gaps_left)


def _add_folder(top: str, found: Search) -> None:
    """Linked folders come last, so that a config with two paths is checked once, under its own."""

    def note_unreadable(error: OSError) -> None:
        what = f"the folder {os.path.normpath(error.filename)}"
        found.skipped.append(Skipped(None, what, f"it can't be listed: {error.strerror}", "unfinished"))

    roots, seen, real_top = [top], set(), os.path.realpath(top)
    for root in roots:
        for folder, folders, files in walk(root, onerror=note_unreadable):
            real = os.path.realpath(folder)
            is_above = real != real_top and os.path.commonpath([real, real_top]) == real
            if real in seen or is_above:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in NOT_SEARCHED)
            roots += filter(os.path.islink, (os.path.join(folder, name) for name in folders))
            for name in sorted(name for name in files if name.lower().endswith(tuple(SIGNS)) and name[0] != "."):
                _add_file(os.path.normpath(os.path.join(folder, name)), found)


def _add_file(file: str, found: Search) -> None:
    try:
        role = _role(file)
    except OSError as error:
        why = "it is a link to nothing" if isinstance(error, FileNotFoundError) else f"{error.strerror}".lower()
        found.skipped.append(Skipped(None, file, why, "unfinished" if file.endswith(".py") else "partial"))
        return
    if role == "config":
        found.configs.append(file)
    elif role in WHY_NOT_LOADED:
        found.skipped.append(Skipped(None, file, WHY_NOT_LOADED[role]))


def looks_like_config(file: str) -> bool:
    try:
        return _role(file) == "config"
    except OSError:
        return file.endswith(".py") and os.path.isfile(file)


def _role(file: str) -> Role:
    """A file is "unclear" if it has the signs of both a config and a script."""
    extension = os.path.splitext(file)[1].lower()
    if extension not in SIGNS or (os.path.exists(file) and not os.path.isfile(file)):
        return "other"
    with open(file, "rb") as stream:
        head = stream.read(LARGEST_SOURCE if extension == ".py" else LARGEST_DOCUMENT)
    text = searchable(head).replace("\r", "\n")
    if extension == ".py" and not text.strip() and not os.path.basename(file).startswith("__"):
        return "empty"
    if not SIGNS[extension].search(text):
        return "other"
    if not file.endswith(extension):
        return "miscased"
    if extension != ".py":
        return "config"
    code = COMMENT_OR_STRING.sub("''", text)
    if not SIGNS[extension].search(code):
        return "other"
    # mmengine never runs what is under a main guard, and no script names bases.
    is_script = STARTS_A_JOB.search(code) or (MAIN_GUARD.search(code) and not BASES.search(code))
    return "unclear" if is_script else "config"

"""The files that loading a config reads, found from its text, so that it works for a config that doesn't load."""

from __future__ import annotations

import ast
import os
import re
from functools import lru_cache
from typing import Iterator

from .shell.files import read_script
from .shell.gaps import is_known
from .training import Training

CHECKPOINTS = (".pth", ".pt", ".ckpt")


def files_of(training: Training) -> list[str]:
    """The config and its bases, whether or not they exist, and each other existing file that they name or import."""
    if not training.config or not is_known(training.folder, training.config):
        return []
    named = [os.path.join(training.folder, entry.partition("=")[2]) for entry in training.overrides if is_known(entry)]
    found = _reached_from(os.path.join(training.folder, training.config), training.folder)
    return [*found, *(file for file in named if os.path.isfile(file) and not file.endswith(CHECKPOINTS))]


def names_in(training: Training) -> set[str]:
    """The words of the config's text that may be the names of environment variables."""
    sources = (read_script(file) or "" for file in files_of(training) if file.endswith(".py"))
    return {name for source in sources for name in re.findall(r"""['"$]([A-Za-z_]\w*)['":]""", source)}


@lru_cache(maxsize=256)
def _reached_from(config: str, folder: str) -> tuple[str, ...]:
    found = [os.path.normpath(config)]
    for file in found:
        if not file.endswith(".py"):
            continue
        for named in _named_by(file, folder):
            if named not in found:
                found.append(named)
    return tuple(found)


def _named_by(file: str, folder: str) -> Iterator[str]:
    try:
        tree = ast.parse(read_script(file) or "")
    except (SyntaxError, ValueError, RecursionError):
        return
    beside = os.path.dirname(file)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and any(getattr(target, "id", "") == "_base_" for target in node.targets):
            yield from (os.path.normpath(os.path.join(beside, base)) for base in _texts(node) if "::" not in base)
        elif isinstance(node, ast.ImportFrom) and node.module:
            start = os.path.join(beside, *[os.pardir] * (node.level - 1)) if node.level else folder
            yield from _existing([os.path.join(start, node.module.replace(".", "/") + ".py")])
    for text in _texts(tree):
        names = [text, text.replace(".", "/") + ".py"] if "." in text else [text]
        yield from _existing([os.path.join(start, name) for start in (folder, beside) for name in names])


def _texts(tree: ast.AST) -> list[str]:
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in values if isinstance(value, str) and value and is_known(value)]


def _existing(paths: list[str]) -> list[str]:
    return [os.path.normpath(path) for path in paths if os.path.isfile(path) and not path.endswith(CHECKPOINTS)]

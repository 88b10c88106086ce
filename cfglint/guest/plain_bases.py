"""Evaluates a base once for all the configs and drafts that share it, if its text alone decides its values."""

from __future__ import annotations

import ast
import builtins
import copy
import os
from functools import lru_cache
from typing import Any, Callable

HARMLESS = {"dict", "list", "tuple", "len", "range", "int", "float", "str", "min", "max", "sum", "round"}
OTHER_BUILTINS = set(vars(builtins)) - HARMLESS
REACHING_OUT = (ast.Import, ast.ImportFrom, ast.Attribute)
NOT_COPIED = (ast.GeneratorExp, ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
MOST_KEPT = 500


@lru_cache(maxsize=MOST_KEPT)
def is_plain(text: str) -> bool:
    """Whether it has no base, no template for mmengine to fill in, and no way to reach anything outside itself."""
    if "{{" in text or "_base_" in text:
        return False
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return False
    if any(isinstance(node, REACHING_OUT + NOT_COPIED) for node in nodes):
        return False
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return not any(name in OTHER_BUILTINS or name.startswith("__") for name in names)


class PlainBases:
    def __init__(self) -> None:
        self._results: dict[tuple[str, str], object] = {}

    def sharing(self, evaluate: Callable[..., object], is_base: Callable[[], bool]) -> Callable[..., object]:
        """`evaluate`, which is mmengine's `_file2dict`. Each caller gets a copy, since a config may edit its base."""

        def shared(filename: str, *args: Any, **kwargs: Any) -> object:
            text = _python_text(filename) if is_base() else None
            if text is None or not is_plain(text):
                return evaluate(filename, *args, **kwargs)
            key = (text, repr((args, kwargs)))
            if key not in self._results:
                if len(self._results) >= MOST_KEPT:
                    self._results.clear()
                self._results[key] = evaluate(filename, *args, **kwargs)
            return copy.deepcopy(self._results[key])

        return shared


def _python_text(file: str) -> str | None:
    if not (file.endswith(".py") and os.path.isfile(file)):
        return None
    try:
        with open(file, encoding="utf-8") as stream:
            return stream.read()
    except (OSError, ValueError):
        return None

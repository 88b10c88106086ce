"""What a class's source does with the values that it is given. It is read only when a rule has a suspicion."""

from __future__ import annotations

import ast
import re
import warnings
from functools import lru_cache
from typing import Any, Collection

from ..results import KeyPath, Location
from ..system.text import read_source
from .literals import dotted

# A registry's `build`, or a function such as `build_loss`, which may be named with its module.
BUILDER = re.compile(r"[A-Z_]+\.build|([a-z_]+\.)*build_\w+")


def built_argument(node: ast.AST | None, framework_names: Collection[str]) -> ast.expr | None:
    """What an expression hands to one of the framework's builders before it does anything else; None if nothing.

    A call that may give the builder a `type` of its own doesn't count.
    """
    if isinstance(node, ast.Subscript):
        return built_argument(node.value, framework_names)
    if not isinstance(node, ast.Call) or not node.args:
        return None
    name = dotted(node.func) or ""
    if not BUILDER.fullmatch(name) or name.partition(".")[0] not in framework_names:
        return built_argument(node.args[0], framework_names)
    defaults = [keyword.value for keyword in node.keywords if keyword.arg == "default_args"]
    is_plain = not _may_set_type(node) and not any(dotted(getattr(d, "func", d)) != "dict" for d in defaults)
    return node.args[0] if is_plain and not name.endswith("build_from_cfg") else None


def _may_set_type(call: ast.Call) -> bool:
    return any(isinstance(node, ast.keyword) and node.arg in ("type", None) for node in ast.walk(call))


def path_to(part: object, whole: Any) -> KeyPath | None:
    """The keys that lead from `whole` to this very object; None if it doesn't hold it."""
    if part is whole:
        return ()
    if not isinstance(whole, (dict, list, tuple)):
        return None
    members = whole.items() if isinstance(whole, dict) else enumerate(whole)
    for key, item in members:
        rest = path_to(part, item)
        if rest is not None:
            return (key, *rest)
    return None


@lru_cache(maxsize=64)
def class_at(location: Location) -> ast.ClassDef | None:
    """The class that starts on this line; None if its file is absent or doesn't parse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(read_source(location.file) if location.file else "")
    except (SyntaxError, ValueError):
        return None
    classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    return next((node for node in classes if node.lineno == location.line), None)


def hands_on(cls: ast.ClassDef, name: str) -> bool:
    """Whether the class gives `name` or `self.name` to a call other than that of its parent's constructor."""
    for call in ast.walk(cls):
        if not isinstance(call, ast.Call) or getattr(call.func, "attr", None) == "__init__":
            continue
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if any(dotted(argument) in (name, f"self.{name}") for argument in arguments):
            return True
    return False


def parameters_of(cls: ast.ClassDef, method: str) -> list[str] | None:
    """The names of a method's parameters, without `self`; None if it may take others, or isn't there."""
    functions = [node for node in cls.body if isinstance(node, ast.FunctionDef) and node.name == method]
    if len(functions) != 1 or functions[0].decorator_list or functions[0].args.kwarg:
        return None
    return [parameter.arg for parameter in [*functions[0].args.args[1:], *functions[0].args.kwonlyargs]]

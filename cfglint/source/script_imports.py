"""What a training script imports, and the folders that it adds to `sys.path` to do so."""

from __future__ import annotations

import ast
import os
import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Callable, Iterator, Mapping

from ..system.text import read_source
from .literals import dotted, text

IMPORTERS = ("import_module", "__import__")
PATH_FUNCTIONS: dict[str, Callable[..., str]] = {
    **dict.fromkeys(["join", "joinpath", "Path", "str", "fspath"], os.path.join),
    **dict.fromkeys(["abspath", "absolute", "normpath"], os.path.abspath),
    **dict.fromkeys(["realpath", "resolve"], os.path.realpath),
    "dirname": os.path.dirname,
    "expanduser": os.path.expanduser,
}


@dataclass
class AddedFolders:
    """The folders that are put `ahead` of the interpreter's own, the last one first, and those put `behind`."""

    ahead: list[str] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)


def syntax_tree(file: str) -> ast.Module:
    """An empty one if the file can't be read or parsed."""
    return _parsed(read_source(file))


@lru_cache(maxsize=64)
def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def called_name(call: ast.Call) -> str:
    """The `join` of `os.path.join(...)` and of `join(...)`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def imported_names(file: str, package: str = "") -> list[str]:
    """The dotted names that a file of this package imports anywhere, in order."""
    names = (name for node in in_order(syntax_tree(file)) for name in names_imported_by(node, package))
    return list(dict.fromkeys(filter(None, names)))


def names_imported_by(node: ast.AST, package: str) -> list[str]:
    """Those of one statement or call. A name that is taken from a module may be a module too."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
        origin = ".".join(filter(None, [*parents, node.module]))
        return [origin, *(f"{origin}.{alias.name}" for alias in node.names if alias.name != "*")]
    if isinstance(node, ast.Call) and called_name(node) in IMPORTERS and node.args:
        return [text(node.args[0]) or ""]
    return []


def imported_for_effect(script: str) -> list[str]:
    """The modules that a script imports and never uses, as one does to have their classes registered."""
    nodes = list(ast.walk(syntax_tree(script)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    aliases = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    starred = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
    return [*starred, *(alias.name for alias in aliases if (alias.asname or alias.name.partition(".")[0]) not in used)]


def named_by_config(script: str, values: Mapping[str, object]) -> Iterator[str]:
    """The modules that the config may name for the script to import, as in `plugin_dir = 'projects/plugin/'`."""
    calls = [node for node in ast.walk(syntax_tree(script)) if isinstance(node, ast.Call)]
    if not any(called_name(call) in IMPORTERS and call.args and not text(call.args[0]) for call in calls):
        return
    words = set(re.findall(r"\w+", read_source(script)))
    for key, value in values.items():
        entries = value if isinstance(value, (list, tuple)) else [value]
        paths = [entry for entry in entries if key in words and isinstance(entry, str)]
        yield from (re.sub(r"\.py$", "", os.path.normpath(path)).replace("/", ".") for path in paths)


def added_folders(script: str) -> AddedFolders:
    """Those that the script adds, and those that a module beside it does, as `import _init_paths` is meant to."""
    beside = (os.path.join(os.path.dirname(script), f"{name}.py") for name in imported_names(script))
    added = AddedFolders()
    for file in [script, *beside]:
        if "sys.path" in read_source(file):
            _PathReader(file).read(added)
    return added


def in_order(tree: ast.AST) -> list[ast.stmt | ast.expr]:
    """Every statement and expression, as they come in the file."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, (ast.stmt, ast.expr))]
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


class _PathReader:
    """Works out the paths that a file builds from `__file__`, from the current folder and from text."""

    def __init__(self, file: str) -> None:
        self._tree = syntax_tree(file)
        self._folder = os.getcwd()
        self._known = {"__file__": file, "os.curdir": os.curdir, "os.pardir": os.pardir}
        self._known.update({"os.path.pardir": os.pardir, "osp.pardir": os.pardir})

    def read(self, added: AddedFolders) -> None:
        for node in in_order(self._tree):
            if isinstance(node, ast.Assign) and (path := self._path(node.value)) is not None:
                self._known[dotted(node.targets[0]) or ""] = path
            if not isinstance(node, ast.Call) or not node.args or (path := self._path(node.args[-1])) is None:
                continue
            folder = os.path.normpath(os.path.join(self._folder, path))
            if dotted(node.func) == "os.chdir":
                self._folder = folder
            elif dotted(node.func) in ("sys.path.insert", "add_path"):
                added.ahead.insert(0, folder)
            elif dotted(node.func) in ("sys.path.append", "site.addsitedir"):
                added.behind.append(folder)

    def _path(self, node: ast.expr) -> str | None:
        """None if only a run would tell."""
        if isinstance(node, ast.Call):
            return self._result(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Div)):
            left, right = self._path(node.left), self._path(node.right)
            if left is None or right is None:
                return None
            return left + right if isinstance(node.op, ast.Add) else os.path.join(left, right)
        if isinstance(node, ast.Attribute) and node.attr == "parent":
            return self._above(node.value, 1)
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute) and node.value.attr == "parents":
            numbers = [item.value for item in ast.walk(node.slice) if isinstance(item, ast.Constant)]
            return self._above(node.value.value, numbers[0] + 1) if numbers and isinstance(numbers[0], int) else None
        return self._known.get(dotted(node) or "?", text(node))

    def _above(self, node: ast.expr, levels: int) -> str | None:
        path = self._path(node)
        return path and os.path.normpath(os.path.join(path, *[os.pardir] * levels))

    def _result(self, call: ast.Call) -> str | None:
        name, arguments = called_name(call), [self._path(argument) for argument in call.args]
        if name in ("getcwd", "cwd"):
            return self._folder
        if isinstance(call.func, ast.Attribute) and name in ("resolve", "absolute", "joinpath"):
            arguments.insert(0, self._path(call.func.value))
        if name not in PATH_FUNCTIONS or not arguments or None in arguments:
            return None
        try:
            return PATH_FUNCTIONS[name](*arguments)
        except (TypeError, ValueError):
            return None

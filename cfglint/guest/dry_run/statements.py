"""Finds what the statement that a frame stopped in reads. It runs none of the job's code to do so."""

from __future__ import annotations

import ast
import linecache
from types import FrameType
from typing import Any, Iterator

from . import provenance
from .provenance import Key

MISSING = object()
OWN_SHARE = 0.5  # A sample's dict may hold a key or two that came from the config.


class Statement:
    """For a `raise`, the condition that led to it counts too.

    Args:
        owner: the key of the dict that the frame's `self` was built from, if it was.
    """

    def __init__(self, frame: FrameType, line: int, owner: Key | None = None) -> None:
        self._locals, self._owner = frame.f_locals, owner
        self._is_constructor = frame.f_code.co_name == "__init__"
        self._expressions = _expressions_at(frame.f_code.co_filename, line)

    def unpacked(self) -> list[Key]:
        """The config dicts that it passes on with `**`."""
        nodes = [node for expression in self._expressions for node in ast.walk(expression)]
        values = [self._value(node.value) for node in nodes if isinstance(node, ast.keyword) and node.arg is None]
        return [key for key in map(provenance.key_of, values) if key]

    def settings(self) -> list[Key]:
        """The config's keys that it reads, or looks for in vain."""
        return list(dict.fromkeys(key for expression in self._expressions for key in self._settings_in(expression)))

    def values(self) -> list[Any]:
        """What its names and attributes hold."""
        nodes = (node for expression in self._expressions for node in ast.walk(expression))
        return [value for value in map(self._value, nodes) if value is not MISSING]

    def _settings_in(self, node: ast.AST) -> Iterator[Key]:
        key = self._setting(node)
        if key:
            yield key
            return
        for child in ast.iter_child_nodes(node):
            yield from self._settings_in(child)

    def _setting(self, node: ast.AST) -> Key | None:
        whole = provenance.key_of(self._value(node), OWN_SHARE)
        if whole:
            return whole
        holder, name = self._lookup(node)
        place = provenance.key_of(holder, OWN_SHARE)
        if place and isinstance(name, str) and not hasattr(dict, name):
            return (*place, name)
        if isinstance(node, ast.Name) and self._is_constructor:
            name = node.id
        elif holder is not self._locals.get("self"):
            return None
        if not self._owner or not isinstance(name, str):
            return None
        key = (*self._owner, name.lstrip("_"))
        return key if provenance.is_written(key) else None

    def _lookup(self, node: ast.AST) -> tuple[Any, Any]:
        """What is asked, and for what, in `a.b`, `a[b]`, `a.get(b)`, `a.pop(b)` or `b in a`."""
        if isinstance(node, ast.Attribute):
            return self._value(node.value), node.attr
        if isinstance(node, ast.Subscript):
            index: Any = node.slice
            return self._value(node.value), self._value(index.value if type(index).__name__ == "Index" else index)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            return self._value(node.comparators[0]), self._value(node.left)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
            is_lookup = node.func.attr in ("get", "pop")
            return self._value(node.func.value) if is_lookup else MISSING, self._value(node.args[0])
        return MISSING, MISSING

    def _value(self, node: ast.AST) -> Any:
        """MISSING where only running code could tell."""
        if isinstance(node, ast.Name):
            return self._locals.get(node.id, MISSING)
        if type(node).__name__ in ("Constant", "Str", "Num"):
            return ast.literal_eval(node)
        if isinstance(node, ast.Compare):
            return MISSING
        holder, name = self._lookup(node)
        if type(name) not in (str, int):
            return MISSING
        if issubclass(type(holder), dict):
            return dict.get(holder, name, MISSING)
        if type(holder) in (list, tuple) and type(name) is int:
            return holder[name] if 0 <= name < len(holder) else MISSING
        if isinstance(node, ast.Attribute) and type(holder).__dictoffset__:
            return object.__getattribute__(holder, "__dict__").get(name, MISSING)
        return MISSING


def _expressions_at(file: str, line: int) -> list[ast.AST]:
    """Those of the statement that holds the line, without its body. Empty if the source can't be read."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    begun = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= line]
    if not begun:
        return []
    statement = max(reversed(begun), key=lambda node: node.lineno)
    own: list[ast.AST] = [node for node in ast.iter_child_nodes(statement) if isinstance(node, ast.expr)]
    if not isinstance(statement, ast.Raise):
        return own
    guards = [node for node in begun if isinstance(node, ast.If) and statement in (*node.body, *node.orelse)]
    return [*(guard.test for guard in guards), *own]

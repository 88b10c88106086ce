"""Finds what the statement that a frame stopped in reads. It runs none of the job's code to do so."""

from __future__ import annotations

import ast
import functools
import linecache
from types import FrameType
from typing import Any, Iterator

from . import provenance
from .provenance import Key

MISSING = object()
COPIERS = ("copy", "deepcopy", "dict")
OWN_SHARE = 0.5  # A sample's dict may hold a key or two that came from the config.


class Statement:
    """For a `raise`, the condition that led to it counts too. So does the assignment of a name that holds nothing.

    Args:
        owner: the key of the dict that the frame's `self` was built from, if it was.
    """

    def __init__(self, frame: FrameType, line: int, owner: Key | None = None) -> None:
        self._locals, self._owner = frame.f_locals, owner
        self._is_constructor = frame.f_code.co_name == "__init__"
        begun = [statement for statement in _statements(frame.f_code.co_filename) if statement.lineno <= line]
        self._earlier = [statement for statement in begun[:-1] if statement.lineno >= frame.f_code.co_firstlineno]
        self._expressions = _expressions_of_last(begun)

    def unpacked(self) -> list[Key]:
        """The config dicts that it passes on with `**`."""
        keywords = [node for node in self._nodes() if isinstance(node, ast.keyword) and node.arg is None]
        return [key for key in (self._dict_key(keyword.value) for keyword in keywords) if key]

    def settings(self) -> list[Key]:
        """The config's keys that it reads, or looks for in vain."""
        sources = [self._assigned_to(node) for node in self._nodes() if _is_nothing(self._value(node))]
        expressions = [*filter(None, sources), *self._expressions]
        return list(dict.fromkeys(key for expression in expressions for key in self._settings_in(expression)))

    def values(self) -> list[Any]:
        """What its names and attributes hold."""
        nodes = [node for node in self._nodes() if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript))]
        return [value for value in map(self._value, nodes) if value is not MISSING]

    def _nodes(self) -> list[ast.AST]:
        return [node for expression in self._expressions for node in ast.walk(expression)]

    def _assigned_to(self, node: ast.AST) -> ast.AST | None:
        """What an earlier statement last assigned to the node, if that is a name."""
        assignments = [statement for statement in self._earlier if isinstance(statement, ast.Assign)]
        latest = {getattr(assignment.targets[0], "id", None): assignment.value for assignment in assignments}
        return latest.get(node.id) if isinstance(node, ast.Name) else None

    def _dict_key(self, node: ast.AST) -> Key | None:
        """That of the config dict that the node holds, even if it is a copy that has had all its keys popped."""
        key, source = provenance.key_of(self._value(node), OWN_SHARE), self._assigned_to(node)
        if key is not None or not isinstance(source, ast.Call):
            return key
        if getattr(source.func, "attr", getattr(source.func, "id", None)) not in COPIERS:
            return None
        copied = source.args[0] if source.args else getattr(source.func, "value", source)
        return provenance.key_of(self._value(copied), OWN_SHARE)

    def _settings_in(self, node: ast.AST) -> Iterator[Key]:
        key = self._setting(node)
        if key:
            yield key
            return
        for child in ast.iter_child_nodes(node):
            yield from self._settings_in(child)

    def _setting(self, node: ast.AST) -> Key | None:
        asked, name = self._lookup(node)
        holder, place = self._value(asked), self._dict_key(asked)
        whole = self._dict_key(node) or _list_key(self._value(node))
        if whole:
            return whole
        if place is not None and isinstance(name, str):
            is_method = isinstance(node, ast.Attribute) and hasattr(type(holder), name)
            return None if is_method else (*place, name)
        if holder is None and isinstance(node, (ast.Attribute, ast.Subscript)):
            return self._argument(node.value, may_be_left_out=True)
        return self._argument(node, may_be_left_out=False)

    def _argument(self, node: ast.AST, may_be_left_out: bool) -> Key | None:
        """The key for the constructor's argument that a name there, or an attribute of `self`, stands for."""
        asked, name = self._lookup(node)
        if isinstance(node, ast.Name) and self._is_constructor:
            name = node.id
        elif getattr(asked, "id", None) != "self" or not isinstance(name, str):
            return None
        if not self._owner:
            return None
        key = (*self._owner, name.lstrip("_"))
        is_left_out = may_be_left_out and name in _parameters(type(self._locals.get("self")))
        return key if is_left_out or provenance.is_written(key) else None

    def _lookup(self, node: ast.AST) -> tuple[ast.AST, Any]:
        """What is asked, and the value that it is asked for, in `a.b`, `a[b]`, `a.get(b)`, `a.pop(b)` or `b in a`."""
        if isinstance(node, ast.Attribute):
            return node.value, node.attr
        if isinstance(node, ast.Subscript):
            index: Any = node.slice
            return node.value, self._value(index.value if type(index).__name__ == "Index" else index)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            return node.comparators[0], self._value(node.left)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("get", "pop"):
            return node.func.value, self._value(node.args[0]) if node.args else MISSING
        return ast.Pass(), MISSING

    def _value(self, node: ast.AST) -> Any:
        """MISSING where only running code could tell."""
        if isinstance(node, ast.Name):
            return self._locals.get(node.id, MISSING)
        if type(node).__name__ in ("Constant", "Str", "Num"):
            return ast.literal_eval(node)
        if isinstance(node, ast.Compare):
            return MISSING
        asked, name = self._lookup(node)
        if type(name) not in (str, int):
            return MISSING
        holder = self._value(asked)
        settings = provenance.as_dict(holder)
        if settings is not None:
            return dict.get(settings, name, MISSING)
        if type(holder) in (list, tuple) and type(name) is int:
            return holder[name] if 0 <= name < len(holder) else MISSING
        return provenance.attributes_of(holder).get(name, MISSING) if isinstance(node, ast.Attribute) else MISSING


def _list_key(value: Any) -> Key | None:
    """That of a list of config dicts."""
    first = provenance.key_of(value[0], OWN_SHARE) if type(value) in (list, tuple) and value else None
    return first[:-1] if first and isinstance(first[-1], int) else None


def _is_nothing(value: Any) -> bool:
    return value is None or (issubclass(type(value), dict) and not dict.__len__(value))


def _parameters(kind: type) -> set[str]:
    """Those of its constructor and of its base classes'."""
    codes = [getattr(vars(base).get("__init__"), "__code__", None) for base in kind.__mro__]
    return {name for code in codes if code for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}


@functools.lru_cache(maxsize=None)
def _statements(file: str) -> list[ast.stmt]:
    """All of the file's, in order. Empty if its source can't be read."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    return sorted((node for node in ast.walk(tree) if isinstance(node, ast.stmt)), key=lambda node: node.lineno)


def _expressions_of_last(statements: list[ast.stmt]) -> list[ast.AST]:
    """Without those of its body."""
    if not statements:
        return []
    last = statements[-1]
    own: list[ast.AST] = [node for node in ast.iter_child_nodes(last) if isinstance(node, ast.expr)]
    if not isinstance(last, ast.Raise):
        return own
    guards = [node for node in statements if isinstance(node, ast.If) and last in (*node.body, *node.orelse)]
    return [*(guard.test for guard in guards), *own]

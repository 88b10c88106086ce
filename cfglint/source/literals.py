"""Reads values and names from syntax trees, without running anything."""

from __future__ import annotations

import ast
from typing import Any, Callable

from ..guest.values import TAG

UNKNOWN_VALUE = {TAG: "unknown"}


def dotted(node: ast.AST) -> str | None:
    """`a.b.c`, for an expression that is just that."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return None


def text(node: ast.AST | None) -> str | None:
    node = subscript_of(node)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def subscript_of(node: Any) -> Any:
    """Python 3.8 wraps a subscript in an Index node."""
    return node.value if type(node).__name__ == "Index" else node


def literal(node: ast.AST, lookup: Callable[[str], Any]) -> Any:
    """The encoded value of an expression. `lookup` gives the encoded value of a dotted name."""
    if isinstance(node, ast.Constant):
        plain = node.value is None or isinstance(node.value, (bool, str, float)) or _is_small(node.value)
        return node.value if plain else UNKNOWN_VALUE
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = literal(node.operand, lookup)
        return -number if isinstance(number, (int, float)) else UNKNOWN_VALUE
    if isinstance(node, (ast.List, ast.Tuple)):
        if any(isinstance(item, ast.Starred) for item in node.elts):
            return UNKNOWN_VALUE
        return _sequence([literal(item, lookup) for item in node.elts], isinstance(node, ast.Tuple))
    if isinstance(node, ast.Dict):
        keys = [text(key) for key in node.keys]
        items = [literal(item, lookup) for item in node.values]
        if None not in keys:
            return dict(zip(keys, items))
        numbers = [getattr(key, "value", None) for key in node.keys]
        return (
            {TAG: "dict", "value": [*map(list, zip(numbers, items))]} if all(map(_is_small, numbers)) else UNKNOWN_VALUE
        )
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left = literal(node.left, lookup)
        first, second = _items(left), _items(literal(node.right, lookup))
        return UNKNOWN_VALUE if first is None or second is None else _sequence(first + second, isinstance(left, dict))
    if isinstance(node, ast.Call):
        return _call(node, lookup)
    name = dotted(node)
    return lookup(name) if name else UNKNOWN_VALUE


def _is_small(value: object) -> bool:
    return isinstance(value, int) and abs(value) < 1 << 63


def _call(node: ast.Call, lookup: Callable[[str], Any]) -> Any:
    function = dotted(node.func)
    if function == "dict" and not node.args and all(keyword.arg for keyword in node.keywords):
        return {keyword.arg: literal(keyword.value, lookup) for keyword in node.keywords}
    if function in ("list", "tuple") and len(node.args) == 1:
        items = _items(literal(node.args[0], lookup))
        return UNKNOWN_VALUE if items is None else _sequence(items, function == "tuple")
    return UNKNOWN_VALUE


def _sequence(items: list[Any], is_tuple: bool) -> Any:
    return {TAG: "tuple", "value": items} if is_tuple else items


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, dict) and value.get(TAG) == "tuple":
        value = value["value"]
    return value if isinstance(value, list) else None

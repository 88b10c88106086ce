"""Outlines an `__init__`: its arguments, and what it hands to its parent's."""

from __future__ import annotations

import ast
from typing import Any, Callable, Iterator

from .literals import UNKNOWN_VALUE, dotted, literal, text
from .outline import Constructor, ParentCall


def outline_constructor(
    function: ast.FunctionDef, lookup: Callable[[str], Any], qualify: Callable[[str], str]
) -> Constructor:
    arguments = function.args
    positional = [argument.arg for argument in [*arguments.posonlyargs, *arguments.args]][1:]
    named = [argument.arg for argument in arguments.kwonlyargs]
    defaults = [*zip(reversed(positional), reversed(arguments.defaults)), *zip(named, arguments.kw_defaults)]
    kwargs = arguments.kwarg.arg if arguments.kwarg else None
    constructor = Constructor(
        names=positional + named,
        defaults={name: literal(default, lookup) for name, default in defaults if default is not None},
        has_kwargs=kwargs is not None,
        opaque=bool(function.decorator_list),
    )
    nodes = list(ast.walk(function))
    rebound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local_names = {*rebound, *constructor.names, "self"}

    def outside_lookup(name: str) -> Any:
        return UNKNOWN_VALUE if name.partition(".")[0] in local_names else lookup(name)

    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "__init__"]
    if calls:
        constructor.parent = _parent_call(calls[0], kwargs, outside_lookup, qualify)
        spread = [dotted(keyword.value) for keyword in calls[0].keywords if keyword.arg is None]
        constructor.opaque |= len(calls) > 1 or any(name != kwargs for name in spread)
        constructor.computes = list(_computed(calls[0], {*constructor.names} - rebound, outside_lookup))
    if kwargs:
        uses = sum(isinstance(node, ast.Name) and node.id == kwargs for node in nodes)
        understood = int(bool(constructor.parent and constructor.parent.forwards_kwargs))
        for node in nodes:
            taken = _taken_key(node, kwargs, outside_lookup)
            if taken:
                understood += 1
                constructor.taken[taken[0]] = UNKNOWN_VALUE if taken[0] in constructor.taken else taken[1]
                if isinstance(getattr(node, "ctx", None), ast.Store):
                    constructor.computes.append(taken[0])
        constructor.opaque |= uses > understood
    return constructor


def _computed(call: ast.Call, untouched: set[str], lookup: Callable[[str], Any]) -> Iterator[str]:
    """The keywords that are neither constants nor the constructor's own arguments of the same name."""
    for keyword in call.keywords:
        if keyword.arg and not (keyword.arg in untouched and dotted(keyword.value) == keyword.arg):
            value = literal(keyword.value, lookup)
            if value == UNKNOWN_VALUE or (isinstance(value, dict) and UNKNOWN_VALUE in value.values()):
                yield keyword.arg


def _parent_call(
    call: ast.Call, kwargs: str | None, lookup: Callable[[str], Any], qualify: Callable[[str], str]
) -> ParentCall:
    assert isinstance(call.func, ast.Attribute)
    owner, arguments = call.func.value, call.args
    parent = ParentCall(
        keywords={keyword.arg: literal(keyword.value, lookup) for keyword in call.keywords if keyword.arg},
        forwards_kwargs=any(keyword.arg is None and dotted(keyword.value) == kwargs for keyword in call.keywords),
    )
    if isinstance(owner, ast.Call):
        parent.after = (dotted(owner.args[0]) or "").rpartition(".")[2] if owner.args else None
    else:
        parent.base, arguments = qualify(dotted(owner) or "?"), arguments[1:]
    parent.positional = [literal(argument, lookup) for argument in arguments if not isinstance(argument, ast.Starred)]
    return parent


def _taken_key(node: ast.AST, kwargs: str, lookup: Callable[[str], Any]) -> tuple[str, Any] | None:
    """The key in `kwargs[key]`, `key in kwargs` or `kwargs.pop(key)`, and the default that `setdefault` gives it."""
    key, default = None, UNKNOWN_VALUE
    if isinstance(node, ast.Subscript) and dotted(node.value) == kwargs:
        key = text(node.slice)
    elif isinstance(node, ast.Compare) and dotted(node.comparators[0]) == kwargs:
        key = text(node.left)
    elif isinstance(node, ast.Call) and node.args:
        owner, _, method = (dotted(node.func) or "").partition(".")
        if owner == kwargs and method in ("pop", "get", "setdefault"):
            key = text(node.args[0])
            if method == "setdefault" and len(node.args) == 2:
                default = literal(node.args[1], lookup)
    return (key, default) if key else None

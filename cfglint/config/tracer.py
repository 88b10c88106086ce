"""Follows a Python config's statements, keeping places instead of values."""

from __future__ import annotations

import ast
import re
import string
import warnings
from bisect import bisect
from dataclasses import replace
from itertools import accumulate
from typing import Any, Iterable

from ..results import Location
from ..source.literals import dotted, subscript_of
from .trace import EVERY_ITEM, Children, Trace, Variable, Written

COPIES = ("deepcopy", "copy", "list", "tuple")
DICTS = ("dict", "ConfigDict", "OrderedDict")
# Each turn of a loop may copy a list that it extends. What later turns add gets the place of the list itself.
MOST_TURNS = 1000


def parseable(source: str) -> str:
    """The source with each `{{$VAR:default}}` blanked to a name of the same length."""
    return re.sub(r"\{\{\s*\$\w+\s*:\s*\S*?\s*\}\}", lambda match: "_" * len(match[0]), source)


def _constant(node: Any) -> Any:
    try:
        return ast.literal_eval(subscript_of(node))
    except (ValueError, TypeError):
        return None


class Tracer:
    """Traces one file. `bases` are the traces of its bases, in the order in which it names them."""

    def __init__(self, file: str, source: str, bases: list[Trace]) -> None:
        self.file = file
        self.lines = source.split("\n")
        self.letter_ends: dict[int, list[int]] = {}
        self.source = source
        self.unread_bases = list(bases)
        self.base = Trace(Location(file), {key: child for base in bases for key, child in base.children.items()})
        self.names: Children = {}

    def run(self, lazy: bool) -> Trace:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.execute(ast.parse(parseable(self.source)).body)
        own = Trace(Location(self.file), self.names)
        if lazy:
            return own
        self.base.merge(own.copy())
        return self.base

    def span(self, node: ast.expr | ast.stmt, key: str | None = None) -> Location:
        """The node's first line. With `key`, it starts at that keyword."""
        line, start = self.lines[node.lineno - 1], self.column(node.lineno, node.col_offset)
        if node.end_lineno == node.lineno:
            end = self.column(node.lineno, node.end_col_offset or 0)
        else:
            end = len(line.rstrip(string.whitespace))
        keyword = key and re.compile(rf"\b{key}\s*=[\s(]*").fullmatch(line, line.rfind(key, 0, start), start)
        return Location(self.file, node.lineno, (keyword.start() if keyword else start) + 1, end + 1)

    def column(self, number: int, byte: int) -> int:
        """How many letters of a line end by this byte. A line may hold thousands of names, so it is measured once."""
        line = self.lines[number - 1]
        if line.isascii():
            return min(byte, len(line))
        if number not in self.letter_ends:
            self.letter_ends[number] = list(accumulate(len(letter.encode()) for letter in line))
        return bisect(self.letter_ends[number], byte)

    def execute(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if isinstance(statement, ast.Assign):
                value = self.evaluate(statement.value)
                for target in statement.targets:
                    self.assign(target, value.at(self.span(statement)))
            elif isinstance(statement, ast.AnnAssign) and statement.value:
                self.assign(statement.target, self.evaluate(statement.value).at(self.span(statement)))
            elif isinstance(statement, ast.AugAssign):
                self.assign(statement.target, self.added(statement.target, statement.value, self.span(statement)))
            elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                self.call_method(statement.value)
            elif isinstance(statement, ast.For):
                self.loop(statement.target, statement.iter, statement.body)
            elif isinstance(statement, ast.With) and self.unread_bases:
                self.read_bases(statement)
            elif isinstance(statement, (ast.If, ast.With, ast.Try)):
                self.execute([*getattr(statement, "orelse", ()), *statement.body])

    def read_bases(self, block: ast.With) -> None:
        for statement in block.body:
            if isinstance(statement, ast.ImportFrom) and self.unread_bases:
                base = self.unread_bases.pop(0).children
                for alias in statement.names:
                    if alias.name == "*":
                        self.names.update(base)
                    elif alias.name in base:
                        self.names[alias.asname or alias.name] = base[alias.name]

    def loop(self, target: ast.expr, iterable: ast.expr, body: list[ast.stmt]) -> None:
        if isinstance(iterable, ast.Call) and dotted(iterable.func) == "enumerate" and isinstance(target, ast.Tuple):
            target, iterable = target.elts[-1], iterable.args[0]
        items = list(self.evaluate(iterable).children.values())[:MOST_TURNS]
        for item in items or [Trace(self.span(target))]:
            self.assign(target, item)
            self.execute(body)

    def assign(self, target: ast.expr, value: Trace) -> None:
        if isinstance(target, ast.Name):
            if target.id != "_base_":
                self.names[target.id] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            for position, item in enumerate(target.elts):
                self.assign(item, (value.child(position) or value).at(value.location))
        elif isinstance(target, (ast.Attribute, ast.Subscript)):
            key = target.attr if isinstance(target, ast.Attribute) else _constant(target.slice)
            for owner in self.containers(target.value):
                if isinstance(key, (str, int)):
                    owner.children[key + len(owner.children) if isinstance(key, int) and key < 0 else key] = value

    def containers(self, node: ast.expr) -> list[Trace]:
        """What an expression may refer to: every item, where an index is computed."""
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            return [self.evaluate(node)]
        key = node.attr if isinstance(node, ast.Attribute) else _constant(node.slice)
        owners = self.containers(node.value)
        if not isinstance(key, (str, int)):
            return [child for owner in owners if owner.is_list for child in owner.children.values()]
        return [child for child in (owner.child(key) for owner in owners) if child]

    def call_method(self, call: ast.Call) -> None:
        if not isinstance(call.func, ast.Attribute):
            return
        method = call.func.attr
        for owner in self.containers(call.func.value):
            if method in ("update", "merge"):
                owner.merge(self.dictionary(call))
            elif owner.is_list:
                items, position = list(owner.children.values()), _constant(call.args[0]) if call.args else -1
                if method == "append" and call.args:
                    items.append(self.evaluate(call.args[0]))
                elif method == "extend" and call.args:
                    items += self.evaluate(call.args[0]).children.values()
                elif method == "insert" and isinstance(position, int):
                    items.insert(position, self.evaluate(call.args[-1]))
                elif method == "pop" and isinstance(position, int) and -len(items) <= position < len(items):
                    items.pop(position)
                owner.children.clear()
                owner.children.update(enumerate(items))

    def evaluate(self, node: ast.expr) -> Trace:
        trace = self.follow(node)
        trace.written = Written(self.file, node)
        return trace

    def follow(self, node: ast.expr) -> Trace:
        here = self.span(node)
        if isinstance(node, ast.Name):
            return self.variable(node.id, here)
        if isinstance(node, ast.Set) and isinstance(node.elts[0], ast.Set):  # {{_base_.x}}
            return self.evaluate(node.elts[0].elts[0]).copy().at(here)
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            return self.member(node, here)
        if isinstance(node, ast.Dict):
            return self.dictionary(node)
        if isinstance(node, (ast.List, ast.Tuple)):
            parts = [
                self.items(item.value) if isinstance(item, ast.Starred) else [self.evaluate(item)] for item in node.elts
            ]
            return self.sequence(parts, node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return self.added(node.left, node.right, here)
        if isinstance(node, ast.ListComp):
            return Trace(here, {EVERY_ITEM: self.evaluate(node.elt)}, is_list=True)
        if isinstance(node, ast.Call):
            function = (dotted(node.func) or "").rpartition(".")[2]
            if function in DICTS:
                return self.dictionary(node)
            if function in COPIES and (node.args or isinstance(node.func, ast.Attribute)):
                return self.evaluate(node.args[0] if node.args else node.func.value).copy().at(here)  # type: ignore[attr-defined]
        return self.computed([node], here)

    def computed(self, nodes: Iterable[ast.expr], here: Location) -> Trace:
        names = [inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)]
        used = [variable for name in names for variable in self.variable(name, here).variables]
        return Trace(here, variables=tuple(dict.fromkeys(used)))

    def variable(self, name: str, here: Location) -> Trace:
        if name == "_base_":
            return self.base.at(here)
        found = self.names.get(name)
        if found is None:
            return Trace(here)
        return replace(
            found, location=here, variables=(Variable(name, found.location, found.written), *found.variables)
        )

    def member(self, node: ast.Attribute | ast.Subscript, here: Location) -> Trace:
        owner = self.evaluate(node.value)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice) and owner.is_list:
            part = slice(*(_constant(bound) for bound in (node.slice.lower, node.slice.upper, node.slice.step)))
            return replace(owner, location=here, children=dict(enumerate(list(owner.children.values())[part])))
        key = node.attr if isinstance(node, ast.Attribute) else _constant(node.slice)
        found = owner.child(key) if isinstance(key, (str, int)) else None
        if found is None:
            return Trace(here, variables=owner.variables)
        source = (Variable(str(key), found.location),) if dotted(node.value) == "_base_" else owner.variables
        return replace(found, location=here, variables=(*source, *found.variables))

    def dictionary(self, node: ast.Dict | ast.Call) -> Trace:
        result = Trace(self.span(node), display=Written(self.file, node))
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values):
                if key is None:
                    result.children.update(self.evaluate(value).children)
                elif isinstance(_constant(key), (str, int)):
                    start, end = self.span(key), self.span(value)
                    place = replace(start, end_column=end.end_column) if start.line == end.line else start
                    result.children[_constant(key)] = self.evaluate(value).at(place)
            return result
        for argument in node.args:
            result.children.update(self.evaluate(argument).children)
        for keyword in node.keywords:
            trace = self.evaluate(keyword.value)
            named = {keyword.arg: trace.at(self.span(keyword.value, keyword.arg))} if keyword.arg else trace.children
            result.children.update(named)
        return result

    def items(self, node: ast.expr) -> list[Trace] | None:
        trace = self.evaluate(node)
        return list(trace.children.values()) if trace.is_list and EVERY_ITEM not in trace.children else None

    def sequence(self, parts: list[list[Trace] | None], *nodes: ast.expr) -> Trace:
        if any(part is None for part in parts):
            return self.computed(nodes, self.span(nodes[0]))
        items = [item for part in parts for item in part or ()]
        return Trace(self.span(nodes[0]), dict(enumerate(items)), is_list=True)

    def added(self, left: ast.expr, right: ast.expr, here: Location) -> Trace:
        return self.sequence([self.items(left), self.items(right)], left, right).at(here)

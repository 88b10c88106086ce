"""What a fork or a project has written into a class or function: the statements that no known release has."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from .definition import Definition
from .fingerprints import members, new_pieces, parse, pieces
from .index import Index
from .literals import dotted, text
from .releases import FRAMEWORKS

CONSTRUCTOR = "__init__"
EDITING_METHODS = ("pop", "setdefault", "update")
BUILDERS = ("build", "build_backbone", "build_neck", "build_head", "build_roi_extractor", "build_loss")
PRINTING = ("print", "print_log", "debug", "info", "warn", "warning")


@dataclass(frozen=True)
class Change:
    """
    Attributes:
        name: the code, as a message calls it: "CocoDataset.evaluate", or "eval_map" for a function.
        method: the method that holds it or calls it; the function's own name if only a constructor does.
        is_fork: whether it alters a release's code, as opposed to being in a class of the project's.
        code: its new statements.
    """

    name: str
    method: str
    is_fork: bool
    code: tuple[ast.AST, ...]

    @cached_property
    def words(self) -> frozenset[str]:
        """The names and strings in it, but for the arguments that a constructor only hands to its parent's."""
        nodes = [node for piece in self.code for node in ast.walk(piece)]
        handed_on = {item for node in nodes for item in _handed_on(node)}
        return frozenset(filter(None, (_word(node) for node in nodes if node not in handed_on)))

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables and keys that it uses otherwise than to test for None, or to hand to a parent or a registry."""
        nodes = [node for piece in self.code if not isinstance(piece, ast.Name) for node in ast.walk(piece)]
        plain = {item for node in nodes for item in (*_handed_on(node), *_built_or_tested(node))}
        used = [node for node in nodes if isinstance(node, (ast.Name, ast.Constant)) and node not in plain]
        return frozenset(filter(None, map(_word, used)))

    @cached_property
    def sets(self) -> frozenset[str]:
        """The variables, attributes, keys and parent's arguments to which it gives another value."""
        return frozenset(name for piece in self.code for node in ast.walk(piece) for name in _set_by(node))


class Changes:
    """Finds the changes in one index. Only a package that differs from its releases is parsed."""

    def __init__(self) -> None:
        self._members: dict[str | None, dict[str, list[ast.stmt]]] = {}
        self._of_classes: dict[str, list[Change]] = {}

    def in_class(self, cls: Definition) -> list[Change]:
        """Those in the class's own members, and for a release's class, in the functions that its methods call."""
        if cls.qualified_name not in self._of_classes:
            self._of_classes[cls.qualified_name] = list(self._find_in_class(cls))
        return self._of_classes[cls.qualified_name]

    def in_function(self, index: Index, name: str) -> list[Change]:
        """Those in a framework's function, and in the functions that it calls."""
        if not _is_forked(index, name.partition(".")[0]):
            return []
        return list(self._reached_from(index, [name], method=None))

    def replaces(self, cls: Definition, method: str) -> bool:
        """Whether the class has a method of this name, and never calls that of an ancestor."""
        body = self._body_of(cls) if cls.owner(method) is cls else []
        uses = [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Attribute)]
        receivers = [
            use.value.func if isinstance(use.value, ast.Call) else use.value for use in uses if use.attr == method
        ]
        return bool(body) and {"super", *(ancestor.name for ancestor in cls.lineage)}.isdisjoint(map(_word, receivers))

    def _body_of(self, cls: Definition) -> list[ast.stmt]:
        written = self._in_module(cls._index, cls.module).get(cls.name, [])
        return written[-1].body if written and isinstance(written[-1], ast.ClassDef) else []

    def _find_in_class(self, cls: Definition) -> Iterator[Change]:
        index = cls._index
        if not cls.readable or (cls.is_upstream and not _is_forked(index, cls.package)):
            return
        for method, code in members(self._body_of(cls)).items():
            if not cls.is_upstream:
                yield Change(f"{cls.name}.{method}", method, False, tuple(pieces(code)))
                continue
            if method in cls.changes:
                yield from _forked(f"{cls.name}.{method}", method, code, cls.package)
            yield from self._reached_from(index, _names_in(cls.module, code), None if method == CONSTRUCTOR else method)

    def _reached_from(self, index: Index, names: list[str], method: str | None) -> Iterator[Change]:
        """The changes in the functions and constants of these dotted names, and in those that they use in turn."""
        waiting, seen = list(names), set(names)
        while waiting:
            dotted_name = waiting.pop()
            package = dotted_name.partition(".")[0]
            module, name = index.resolve(dotted_name) or ("", "")
            outline = index.module(module) if module.partition(".")[0] == package else None
            if outline is None or name in outline.classes:
                continue
            code = self._in_module(index, module).get(name, [])
            if name in outline.changed:
                yield from _forked(name, method or name, code, package)
            waiting += [used for used in _names_in(module, code) if used not in seen]
            seen.update(waiting)

    def _in_module(self, index: Index, module: str) -> dict[str, list[ast.stmt]]:
        file = index.file_of(module)
        if file not in self._members:
            self._members[file] = members(parse(Path(file).read_bytes()).body) if file else {}
        return self._members[file]


_changes: WeakKeyDictionary[Index, Changes] = WeakKeyDictionary()


def changes_in_class(definition: Definition) -> list[Change]:
    """The changes in a class and in its ancestors, but for those in a method that a nearer class replaces."""
    finder = _changes.setdefault(definition._index, Changes())
    return [
        change
        for depth, cls in enumerate(definition.lineage)
        for change in finder.in_class(cls)
        if not any(finder.replaces(nearer, change.method) for nearer in definition.lineage[:depth])
    ]


def frameworks_imported(definition: Definition) -> set[str]:
    """The frameworks from which the modules of a project's class and of its own ancestors import anything."""
    modules = [definition._index.module(cls.module) for cls in definition.lineage if not cls.is_upstream]
    return {name.partition(".")[0] for module in filter(None, modules) for name in module.imports} & set(FRAMEWORKS)


def changes_in_function(index: Index, name: str) -> list[Change]:
    """The changes in the function of this dotted name; none if there is no such function."""
    return _changes.setdefault(index, Changes()).in_function(index, name)


def _is_forked(index: Index, name: str) -> bool:
    package = index.package(name)
    return package is not None and any(outline.changed for outline in package.modules.values())


def _forked(name: str, method: str, code: list[ast.stmt], package: str) -> Iterator[Change]:
    """The change, unless it only prints. Code with no new statement has lost or moved some, so all of it counts."""
    new = new_pieces(name.rpartition(".")[2], code, package) or pieces(code)
    effective = tuple(piece for piece in new if not _only_prints(piece))
    if effective:
        yield Change(name, method, True, effective)


def _only_prints(piece: ast.AST) -> bool:
    return isinstance(piece, ast.Expr) and isinstance(piece.value, ast.Call) and _word(piece.value.func) in PRINTING


def _names_in(module: str, code: Sequence[ast.AST]) -> list[str]:
    names = {node.id for statement in code for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return [f"{module}.{name}" for name in sorted(names)]


def _word(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.arg if isinstance(node, ast.keyword) else text(node)


def _is_parent_call(node: ast.Call) -> bool:
    return isinstance(node.func, ast.Attribute) and node.func.attr == CONSTRUCTOR


def _handed_on(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.Call) or not _is_parent_call(node):
        return
    yield from (argument for argument in node.args if isinstance(argument, ast.Name))
    for keyword in node.keywords:
        if dotted(keyword.value) == keyword.arg:
            yield from (keyword, keyword.value)


def _built_or_tested(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call) and _word(node.func) in BUILDERS and not node.keywords:
        yield from node.args
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
        yield node.left


def _set_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Assign):
        # `self.size = size` and `size = results['size']` only copy a value.
        source = _word(node.value.slice if isinstance(node.value, ast.Subscript) else node.value)
        yield from (name for name in _targets(node.targets) if name != source)
    elif isinstance(node, (ast.AugAssign, ast.AnnAssign)):
        yield from _targets([node.target])
    elif isinstance(node, ast.Delete):
        yield from _targets(node.targets)
    elif isinstance(node, ast.Call) and _is_parent_call(node):
        yield from (keyword.arg for keyword in node.keywords if keyword.arg and dotted(keyword.value) != keyword.arg)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in EDITING_METHODS:
            yield from filter(None, [*map(text, node.args[:1]), *(keyword.arg for keyword in node.keywords)])
        elif node.func.attr.endswith("_"):  # torch's methods that work in place.
            yield from _targets([node.func.value])


def _targets(nodes: Iterable[ast.expr]) -> Iterator[str]:
    """The name, attribute or key that each place ends in. `labels[mask]` is a part of `labels`."""
    for node in nodes:
        if isinstance(node, (ast.Tuple, ast.List)):
            yield from _targets(node.elts)
        elif isinstance(node, ast.Subscript):
            key = text(node.slice)
            yield from [key] if key else _targets([node.value])
        elif word := _word(node):
            yield word

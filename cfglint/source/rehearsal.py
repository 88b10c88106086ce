"""Steps through a class's constructors with a config's arguments, as far as is certain, to see whether one raises.

A statement that can't be followed makes unknown whatever it might change, and the rehearsal goes on after it.
"""

from __future__ import annotations

import ast
import tokenize
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, Callable, Collection, Iterable, Mapping, Sequence

from ..guest.values import UNKNOWN
from ..results import KeyPath, Location
from .expressions import Evaluator, Raises, Unsure, parts_of
from .literals import dotted
from .uses import built_argument, path_to

MOST_STEPS = 5000
DROPOUTS = ("nn.Dropout", "nn.Dropout2d", "nn.Dropout3d")


@dataclass(frozen=True)
class Refusal:
    """`code` is a condition that doesn't hold, or with `error`, one that leads to it or a statement that raises it.

    `values` are those that it reads, by name, without any `self.`. `location` is the place of `code`.
    If `code` hands a dict with no `type` to a registry, `untyped` leads to that dict from the arguments.
    """

    location: Location
    code: str
    error: str | None
    values: dict[str, Any]
    untyped: KeyPath | None = None


class Source:
    """One method, read from its lines of a file. `function` is None if they don't parse by themselves.

    `framework_names` are those of the `module_names` that are imported from a framework.
    """

    def __init__(
        self, file: str, lines: tuple[int, int], module_names: Collection[str], framework_names: Collection[str]
    ) -> None:
        self.module_names, self.framework_names = module_names, framework_names
        self._file, self._first_line = file, lines[0]
        self.function: ast.FunctionDef | None = None
        with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._text = "if 1:\n" + "".join(islice(stream, lines[0] - 1, lines[1]))  # A method is indented.
            self.function = _function_in(self._text)

    def location(self, node: ast.expr | ast.stmt) -> Location:
        return Location(self._file, self._first_line + node.lineno - 2)

    def code(self, node: ast.AST) -> str:
        return " ".join((ast.get_source_segment(self._text, node) or "").replace("\\\n", " ").split())


@lru_cache(maxsize=1000)
def _function_in(text: str) -> ast.FunctionDef | None:
    return next((node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)), None)


class _Refused(Exception):
    pass


class _MayLeave(Exception):
    """What follows in this method may not run, or can't be followed."""


@dataclass
class _Instance:
    """`spoilt` holds, by id, the containers that code which wasn't followed may have changed."""

    class_member: Callable[[str], Any]
    is_plain: Callable[[str], bool]
    arguments: Mapping[str, Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    spoilt: dict[int, Any] = field(default_factory=dict)
    steps: int = 0

    def spoil(self, values: Iterable[Any]) -> None:
        changeable = (part for value in values for part in parts_of(value) if isinstance(part, (dict, list, set)))
        self.spoilt.update((id(part), part) for part in changeable)

    def store(self, name: str, value: Any) -> None:
        """Python gives each class its own attribute for a name that starts with two underscores."""
        if not self.is_plain(name) or name.startswith("__"):
            self.spoil([value])
            self.forget()
            value = UNKNOWN
        self.attributes[name] = value

    def forget(self) -> None:
        self.spoil(self.attributes.values())
        self.attributes = dict.fromkeys(self.attributes, UNKNOWN)


def rehearse(
    chain: Sequence[Source | None],
    arguments: Mapping[str, Any],
    class_member: Callable[[str], Any],
    is_plain: Callable[[str], bool],
) -> Refusal | None:
    """`chain` has the constructors in the order in which they call one another, with None for one that can't be read.

    `class_member` gives the value or the source of what `self` has from its class. `is_plain` tells whether an
    attribute keeps what it is given.
    """
    try:
        _call(chain, _Instance(class_member, is_plain, arguments), [], dict(arguments))
    except _Refused as refused:
        refusal: Refusal = refused.args[0]
        return refusal
    except RecursionError:
        pass
    return None


@lru_cache(maxsize=10_000)
def _effects(statement: ast.AST) -> tuple[set[str], set[str], bool]:
    """The names that a statement reads, those that it binds, and whether what follows is uncertain.

    That is so after a jump, and after a nested function, which may change any variable whenever it is called.
    """
    read: set[str] = set()
    bound: set[str] = set()
    waiting, jumps = [statement], False
    while waiting:
        node = waiting.pop()
        jumps |= isinstance(node, (ast.Return, ast.Break, ast.Continue, ast.FunctionDef, ast.Lambda))
        name = dotted(node)
        if name and name.count(".") < 2:
            is_read = isinstance(node.ctx, ast.Load)  # type: ignore[attr-defined]
            (read if is_read else bound).add(name)
            if name.startswith("self."):
                continue
        if isinstance(node, (ast.ClassDef, ast.alias, ast.ExceptHandler)):
            bound.add(getattr(node, "asname", None) or node.name or "")
        if isinstance(node, ast.AugAssign):
            read.add(dotted(node.target) or "")
        is_method_call = isinstance(node, ast.Call) and (dotted(node.func) or "").rpartition(".")[0] == "self"
        if is_method_call or name == "super":
            read.add("self")
        waiting += ast.iter_child_nodes(node)
    return read, bound, jumps


def _call(chain: Sequence[Source | None], instance: _Instance, positional: list[Any], keywords: dict[str, Any]) -> None:
    source = chain[0] if chain else None
    with suppress(_MayLeave):
        if source and source.function:
            frame = _Frame(source, chain[1:], instance)
            frame.bind(source.function.args, positional, keywords)
            frame.run(source.function.body, None)
            return
    instance.spoil([*positional, *keywords.values()])
    instance.forget()


class _Frame:
    def __init__(self, source: Source, parents: Sequence[Source | None], instance: _Instance) -> None:
        self._source, self._parents, self._instance = source, parents, instance
        self._locals: dict[str, Any] = {}
        self._evaluator = Evaluator(self._read, self._is_builtin)

    def bind(self, parameters: ast.arguments, positional: list[Any], keywords: dict[str, Any]) -> None:
        names = [parameter.arg for parameter in [*parameters.posonlyargs, *parameters.args]]
        if names[:1] != ["self"]:
            raise _MayLeave
        named = [parameter.arg for parameter in parameters.kwonlyargs]
        defaults = dict([*zip(reversed(names), reversed(parameters.defaults)), *zip(named, parameters.kw_defaults)])
        given = {**dict(zip(names[1:], positional)), **keywords}
        for name in [*names[1:], *named]:
            self._locals[name] = given.pop(name) if name in given else self._value_or_unknown(defaults.get(name))
        if parameters.vararg:
            self._locals[parameters.vararg.arg] = tuple(positional[len(names) - 1 :])
        if parameters.kwarg:
            self._locals[parameters.kwarg.arg] = given

    def _is_builtin(self, name: str) -> bool:
        return name.isidentifier() and name not in self._locals and name not in self._source.module_names

    def _read(self, name: str) -> Any:
        owner, _, attribute = name.partition(".")
        if owner != "self" or not attribute.isidentifier():
            value = self._locals.get(name, UNKNOWN)
        elif attribute in self._instance.attributes:
            value = self._instance.attributes[attribute]
        else:
            member = self._instance.class_member(attribute)
            return UNKNOWN if isinstance(member, Source) else member
        is_spoilt = any(id(part) in self._instance.spoilt for part in parts_of(value))
        return UNKNOWN if is_spoilt else value

    def _store(self, name: str, value: Any) -> None:
        owner, _, attribute = name.partition(".")
        if owner == "self" and attribute:
            self._instance.store(attribute, value)
        elif not attribute:
            self._locals[name] = value

    def _value_or_unknown(self, node: ast.expr | None) -> Any:
        if node is None:
            return UNKNOWN
        try:
            return self._evaluator.value(node)
        except (Unsure, Raises):
            self._pass_over(node)
            return UNKNOWN

    def run(self, body: Sequence[ast.stmt], reason: tuple[ast.expr, bool] | None) -> None:
        """`reason` is the nearest condition that led here, and whether it held."""
        for statement in body:
            self._instance.steps += 1
            if self._instance.steps > MOST_STEPS:
                raise _MayLeave
            try:
                self._step(statement, reason)
            except Unsure:
                self._pass_over(statement)
            except Raises as error:
                header: Any = getattr(statement, "test", None) or getattr(statement, "iter", statement)
                raise self._refusal(header, str(error)) from None

    def _step(self, statement: ast.stmt, reason: tuple[ast.expr, bool] | None) -> None:
        value = self._evaluator.value
        if isinstance(statement, (ast.Assign, ast.Expr)):
            self._check_built_dict(statement.value)
            self._check_dropout(statement.value)
        if isinstance(statement, ast.Assert):
            if not value(statement.test):
                raise self._refusal(statement.test, None)
        elif isinstance(statement, ast.Raise) and reason:
            error = dotted(getattr(statement.exc, "func", statement.exc) or statement) or "an error"
            raise self._refusal(reason[0], error if reason[1] else None)
        elif isinstance(statement, ast.If):
            holds = bool(value(statement.test))
            self.run(statement.body if holds else statement.orelse, (statement.test, holds))
        elif isinstance(statement, ast.For) and isinstance(statement.target, ast.Name) and not statement.orelse:
            self._loop(statement, statement.target.id, reason)
        elif isinstance(statement, ast.Assign) and all(map(_is_plain_target, statement.targets)):
            result = value(statement.value)
            for target in statement.targets:
                self._store(dotted(target) or "", result)
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            self._follow(statement.value)
        else:
            raise Unsure

    def _check_built_dict(self, node: ast.expr) -> None:
        """Refuses a dict of the arguments that this expression hands to a registry without a `type`."""
        argument = built_argument(node, self._source.framework_names)
        if argument is None:
            return
        settings = self._evaluator.value(argument)
        if not isinstance(settings, dict) or "type" in settings:
            return
        if path := path_to(settings, self._instance.arguments):
            raise _Refused(Refusal(self._source.location(node), self._source.code(node), "KeyError", {}, path))

    def _check_dropout(self, node: ast.expr) -> None:
        """torch's source isn't read, but its dropout layers refuse what is no probability."""
        if not isinstance(node, ast.Call) or dotted(node.func) not in DROPOUTS or not node.args:
            return
        chance = self._evaluator.value(node.args[0])
        if isinstance(chance, (int, float)) and not 0 <= chance <= 1:
            raise self._refusal(node, "ValueError: dropout probability has to be between 0 and 1")

    def _loop(self, loop: ast.For, name: str, reason: tuple[ast.expr, bool] | None) -> None:
        for item in self._evaluator.items(loop.iter):
            self._evaluator.items(loop.iter)  # Its body may have changed the list.
            self._locals[name] = item
            self.run(loop.body, reason)

    def _callee(self, call: ast.Call) -> Sequence[Source | None]:
        if _is_super_call(call):
            return self._parents
        owner, _, name = (dotted(call.func) or "").partition(".")
        method = self._instance.class_member(name) if owner == "self" else None
        if not isinstance(method, Source):
            raise Unsure
        return [method]

    def _follow(self, call: ast.Call) -> None:
        callee = self._callee(call)
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        for argument in call.args:
            if isinstance(argument, ast.Starred):
                positional += self._evaluator.items(argument.value)
            else:
                positional.append(self._value_or_unknown(argument))
        for keyword in call.keywords:
            given = {keyword.arg: self._value_or_unknown(keyword.value)} if keyword.arg else self._spread(keyword.value)
            keywords.update(given)
        _call(callee, self._instance, positional, keywords)

    def _spread(self, node: ast.expr) -> dict[str, Any]:
        keywords = self._evaluator.value(node)
        if not isinstance(keywords, dict):
            raise Unsure
        return keywords

    def _pass_over(self, node: ast.AST) -> None:
        read, bound, jumps = _effects(node)
        if jumps:
            raise _MayLeave
        values = {**self._locals, **{f"self.{name}": value for name, value in self._instance.attributes.items()}}
        self._instance.spoil(values[name] for name in read if name in values)
        if "self" in read:
            self._instance.forget()
        for name in bound:
            self._store(name, UNKNOWN)

    def _refusal(self, node: ast.expr | ast.stmt, error: str | None) -> _Refused:
        source = self._source
        read = {name.rpartition(".")[2]: self._read(name) for name in sorted(_effects(node)[0])}
        values = {name: value for name, value in read.items() if value is not UNKNOWN}
        return _Refused(Refusal(source.location(node), source.code(node), error, values))


def _is_plain_target(target: ast.expr) -> bool:
    return isinstance(target, ast.Name) or (isinstance(target, ast.Attribute) and dotted(target.value) == "self")


def _is_super_call(call: ast.Call) -> bool:
    method = call.func
    is_constructor = isinstance(method, ast.Attribute) and method.attr == "__init__"
    return is_constructor and any(dotted(node) == "super" for node in ast.walk(method))

"""Works out expressions over plain values, from their syntax trees. No code of a framework or project is run."""

from __future__ import annotations

import ast
import copy
import operator
from typing import Any, Callable, Iterator, Mapping

from ..guest.values import UNKNOWN, Imported
from .literals import dotted, subscript_of

LONGEST = 1000
CONTAINERS = (dict, list, tuple, set)
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (abs, all, any, float, int, list, max, min, set, sorted, sum, tuple)
}
METHODS: dict[type, tuple[str, ...]] = {str: ("lower", "upper", "startswith", "endswith"), set: ("issubset",)}
# The plain values that are instances of each class, by the last part of its name.
INSTANCES: dict[str, tuple[type, ...]] = {
    **{kind.__name__: (kind,) for kind in (bool, dict, float, int, list, str, tuple)},
    "Sequence": (list, tuple, str),
    "Number": (int, float),
    **dict.fromkeys(["Module", "ndarray", "Path", "Tensor"], ()),
}
SEQUENCE_TESTS = {"is_list_of": list, "is_tuple_of": tuple}


class Unsure(Exception):
    """The value depends on something that isn't known."""


class Raises(Exception):
    """Python itself raises this error, if it gets here."""


def parts_of(value: Any) -> Iterator[Any]:
    """A value and all that it holds."""
    yield value
    if isinstance(value, CONTAINERS):
        members = value.values() if isinstance(value, dict) else value
        for item in members:
            yield from parts_of(item)


def known(value: Any) -> Any:
    """The value, though what it holds may be unknown."""
    if value is UNKNOWN or isinstance(value, Imported):
        raise Unsure
    return value


def applied(function: Callable[..., Any], *arguments: Any) -> Any:
    for part in parts_of(arguments):
        known(part)
    try:
        return function(*arguments)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise Raises(f"{type(error).__name__}: {error}") from None


class Evaluator:
    """`read` gives the value of a dotted name. `is_builtin` tells whether a name still means what Python gives it."""

    def __init__(self, read: Callable[[str], Any], is_builtin: Callable[[str], bool]) -> None:
        self._read, self._is_builtin = read, is_builtin

    def value(self, node: ast.AST) -> Any:
        """Raises Unsure or Raises."""
        method = getattr(self, f"_of_{type(node).__name__.lower()}", None)
        return known(method(node) if method else UNKNOWN)

    def _of_constant(self, node: ast.Constant) -> Any:
        return node.value

    def _of_name(self, node: ast.expr) -> Any:
        name = dotted(node)
        return self._read(name) if name else UNKNOWN

    _of_attribute = _of_name

    def _of_list(self, node: ast.List | ast.Tuple | ast.Set) -> list[Any]:
        return [self.value(item) for item in node.elts]

    def _of_tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._of_list(node))

    def _of_set(self, node: ast.Set) -> Any:
        return applied(set, self._of_list(node))

    def _of_ifexp(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.value(node.test) else node.orelse)

    def _of_boolop(self, node: ast.BoolOp) -> Any:
        for operand in node.values:
            value = self.value(operand)
            if bool(value) == isinstance(node.op, ast.Or):
                break
        return value

    def _of_unaryop(self, node: ast.UnaryOp) -> Any:
        value = self.value(node.operand)
        return not value if isinstance(node.op, ast.Not) else self._operated(node.op, value)

    def _of_binop(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        may_grow = isinstance(node.op, (ast.Mult, ast.Add)) and max(map(_size, (left, right))) > LONGEST
        is_format_or_path = isinstance(node.op, (ast.Mod, ast.Div)) and isinstance(left, str)
        return UNKNOWN if may_grow or is_format_or_path else self._operated(node.op, left, right)

    def _operated(self, symbol: ast.AST, *operands: Any) -> Any:
        return applied(OPERATORS[type(symbol)], *operands) if type(symbol) in OPERATORS else UNKNOWN

    def _of_compare(self, node: ast.Compare) -> bool:
        left = self.value(node.left)
        for symbol, operand in zip(node.ops, node.comparators):
            right = self.value(operand)
            if not known(self._compared(symbol, left, right)):
                return False
            left = right
        return True

    def _compared(self, symbol: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(symbol, (ast.In, ast.NotIn)):
            among = set(right) if isinstance(right, dict) else right
            return applied(operator.contains, among, left) == isinstance(symbol, ast.In)
        if isinstance(symbol, (ast.Is, ast.IsNot)):
            is_singleton = right is None or isinstance(right, bool)
            return (left is right) == isinstance(symbol, ast.Is) if is_singleton else UNKNOWN
        return self._operated(symbol, left, right)

    def _of_subscript(self, node: ast.Subscript) -> Any:
        whole, key = self.value(node.value), self.value(subscript_of(node.slice))
        try:
            return applied(lambda key: whole[key], key)
        except LookupError as error:
            raise Raises(f"{type(error).__name__}: {error}") from None

    def _of_generatorexp(self, node: ast.GeneratorExp | ast.ListComp) -> Any:
        """A generator may be left before it raises."""
        loop, *others = node.generators
        if others or loop.ifs or not isinstance(loop.target, ast.Name):
            return UNKNOWN
        name, items = loop.target.id, self.items(loop.iter)
        try:
            return [self._with({name: item}).value(node.elt) for item in items]
        except Raises:
            return UNKNOWN

    _of_listcomp = _of_generatorexp

    def _with(self, names: Mapping[str, Any]) -> Evaluator:
        return Evaluator(
            lambda name: names.get(name, UNKNOWN) if name.partition(".")[0] in names else self._read(name),
            self._is_builtin,
        )

    def items(self, node: ast.expr) -> list[Any]:
        whole = self.value(node)
        items: list[Any] = applied(lambda: list(whole))
        if len(items) > LONGEST or isinstance(whole, set):
            raise Unsure
        return items

    def _of_call(self, node: ast.Call) -> Any:
        name, count = dotted(node.func) or "", len(node.args)
        if node.keywords:
            return UNKNOWN
        if self._is_builtin(name):
            if (name, count) == ("isinstance", 2):
                return self._is_instance(self.value(node.args[0]), node.args[1])
            arguments = [self.value(argument) for argument in node.args]
            if (name, count) == ("len", 1):
                return applied(lambda: len(arguments[0]))
            return applied(FUNCTIONS[name], *arguments) if name in FUNCTIONS else UNKNOWN
        if name in ("copy.deepcopy", "deepcopy") and count == 1:
            return applied(copy.deepcopy, self.value(node.args[0]))
        sequence = SEQUENCE_TESTS.get(name.rpartition(".")[2])
        if sequence and count == 2:
            whole = self.value(node.args[0])
            return type(whole) is sequence and all(self._is_instance(known(item), node.args[1]) for item in whole)
        return self._method(node.func, node.args) if isinstance(node.func, ast.Attribute) else UNKNOWN

    def _method(self, method: ast.Attribute, arguments: list[ast.expr]) -> Any:
        owner = self.value(method.value)
        if (isinstance(owner, dict) and method.attr == "get") or method.attr in METHODS.get(type(owner), ()):
            return applied(getattr(owner, method.attr), *map(self.value, arguments))
        return UNKNOWN

    def _is_instance(self, value: Any, classes: ast.expr) -> bool:
        names = [(dotted(item) or "").rpartition(".")[2] for item in getattr(classes, "elts", [classes])]
        if any(isinstance(value, INSTANCES.get(name, ())) for name in names):
            return True
        may_be_path = "Path" in names and isinstance(value, str)  # A config's Path arrives as text.
        if may_be_path or not INSTANCES.keys() >= set(names):
            raise Unsure
        return False


def _size(value: Any) -> float:
    """How far an operand can make a result grow."""
    if isinstance(value, (str, *CONTAINERS)):
        return len(value) if isinstance(value, str) else sum(1 for _ in parts_of(value))
    return abs(value) if isinstance(value, int) else 0

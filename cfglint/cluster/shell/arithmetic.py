"""Bash's integer arithmetic, as far as batch scripts use it."""

from __future__ import annotations

import ast
import operator
import re
from typing import Callable

from .gaps import unknown
from .state import Shell
from .words import NAME

LARGEST = 1 << 63


def _quotient(left: int, right: int) -> int:
    """Rounded towards zero, as in C."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _quotient,
    ast.Mod: lambda left, right: left - right * _quotient(left, right),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def evaluate(expression: str, shell: Shell) -> int | None:
    """Its value, or None if that can't be told. The variables that it assigns are changed in `shell`."""
    values = [_statement(part.strip(), shell) for part in expression.split(",")]
    return values[-1]


def _statement(text: str, shell: Shell) -> int | None:
    if step := re.fullmatch(rf"({NAME}) *(\+\+|--)", text):
        before = _value(step[1], shell)
        _statement(step[2] + step[1], shell)
        return before
    text = re.sub(rf"^([-+])\1 *({NAME})$", r"\2\1=1", text)
    assignment = re.fullmatch(rf"({NAME}) *([-+*/%]?)=(?!=)(.*)", text)
    if assignment is None:
        for name in re.findall(rf"({NAME}) *(?:\+\+|--|[-+*/%]?=(?!=))", text):
            shell.assign(name, [unknown(f"${name}")])
        return _value(text, shell)
    name, symbol, right = assignment.groups()
    value = _value(f"{name}{symbol}({right})" if symbol else right, shell)
    shell.assign(name, [unknown(f"${name}") if value is None else str(value)])
    return value


def _value(text: str, shell: Shell) -> int | None:
    python = re.sub(r"\b10#0*(?=\d)", "", text).replace("&&", " and ").replace("||", " or ")
    try:
        value = _compute(ast.parse(" ".join(python.split()) or "0", mode="eval").body, shell)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError, MemoryError):
        return None
    return int(value) if abs(value) < LARGEST else None


def _compute(node: ast.expr, shell: Shell) -> int:
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return node.value
    if isinstance(node, ast.Name):
        return int(shell.get(node.id) or "0")
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_compute(node.operand, shell)
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](_compute(node.left, shell), _compute(node.right, shell))
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return OPERATORS[type(node.ops[0])](_compute(node.left, shell), _compute(node.comparators[0], shell))
    if isinstance(node, ast.BoolOp):
        return (all if isinstance(node.op, ast.And) else any)(_compute(value, shell) for value in node.values)
    raise ValueError("not supported")

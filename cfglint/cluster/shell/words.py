"""Parses a word: its quotes, escapes and expansions."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from .gaps import GAP
from .tree import Arithmetic, Computed, Node, Parameter, Part, Text, Word

WORD_ENDS = " \t\n;&|<>()"
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
OPERATOR = r":?[-=?+]|##?|%%?|/[/#%]?|\^\^?|,,?|:"


class ShellSyntaxError(Exception):
    """The script is not valid, or uses syntax that this parser doesn't know."""


class WordParser(ABC):
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    @abstractmethod
    def commands_until(self, *ends: str) -> Node:
        """The commands before the first of these tokens, which is left unread."""

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.position) + 1

    def peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.DOTALL).match(self.text, self.position)

    def take(self, pattern: str) -> re.Match[str] | None:
        match = self.peek(pattern)
        if match:
            self.position = match.end()
        return match

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        match = self.take(pattern)
        if match is None:
            raise ShellSyntaxError(f"expected {what} on line {self.line}")
        return match

    def word(self, ends: str = WORD_ENDS, quoted: bool = False) -> Word:
        parts: list[Part] = []
        while self.position < len(self.text) and self.text[self.position] not in ends:
            parts += self._parts(ends, quoted)
        return tuple(parts)

    def _parts(self, ends: str, quoted: bool) -> Word:
        if self.take(r"\\\n"):
            return ()
        if escaped := self.take(r"\\([$`\\" + ('"' if ends else "") + "])" if quoted else r"\\(.)"):
            return (Text(escaped[1], True),)
        if not quoted and self.take("'"):
            return (Text(self.expect("([^']*)'", "a closing '")[1], True),)
        if not quoted and (ansi := self.take(r"\$'((?:\\.|[^\\'])*)'")):
            text = ansi[1].replace("\\n", "\n").replace("\\t", "\t")
            return (Computed(ansi[0], True) if "\\" in text else Text(text, True),)
        if ends and ends != '"' and self.take('"'):
            inner = self.word('"', quoted=True)
            self.expect('"', 'a closing "')
            return inner or (Text("", True),)
        return (
            self._expansion(quoted) or Text(self.expect(f".[^{re.escape(ends)}\\\\'\"$`{GAP}]*", "text")[0], quoted),
        )

    def _expansion(self, quoted: bool) -> Part | None:
        start = self.position
        if gap := self.take(f"{GAP}[^{GAP}]*{GAP}"):  # In a script that another has put together.
            return Computed(gap[0], quoted)
        if self.peek(r"\$\(\("):
            self.position += 1
            expression = type(self)(self.arithmetic()).word("", quoted=True)
            return Arithmetic(self.text[start : self.position], quoted, expression)
        if self.take(r"\$\("):
            body = self.commands_until(")")
            self.expect(r"\)", "a closing )")
            return Computed(self.text[start : self.position], quoted, body)
        if old_style := self.take(r"`((?:\\.|[^\\`])*)`"):
            return Computed(
                old_style[0], quoted, type(self)(re.sub(r"\\([$`\\])", r"\1", old_style[1])).commands_until()
            )
        if plain := self.take(rf"\$({NAME}|[0-9@*#?$!-])"):
            return Parameter(plain[0], quoted, plain[1])
        return self._braced(start, quoted) if self.take(r"\$\{") else None

    def _braced(self, start: int, quoted: bool) -> Part:
        head = self.take(rf"([#!]?)({NAME}|[0-9]+|[@*#])")
        index = None
        if self.take(r"\["):
            index = self.word("]")
            self.expect(r"\]", "a closing ]")
        operator = self.take(OPERATOR)
        is_pattern = operator is not None and operator[0][0] in "#%/"
        operand = self.word("}", quoted and not is_pattern)
        self.expect(r"\}", "a closing }")
        source = self.text[start : self.position]
        if head is None or (operand and operator is None):
            return Computed(source, quoted)
        return Parameter(source, quoted, head[2], index, operator[0] if operator else "", operand, head[1])

    def arithmetic(self) -> str:
        """The text between `((` and `))`."""
        start, depth = self.position, 0
        while True:
            depth += 1 if self.expect(r"[^()]*([()])", "a closing )")[1] == "(" else -1
            if depth == 0:
                return self.text[start + 2 : self.position - 2]

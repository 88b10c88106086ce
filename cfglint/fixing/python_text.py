"""Small edits of Python source that leave every other character where it is."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect
from typing import Any, Iterator, Union

from ..config.tracer import parseable
from .rendering import INDENT, is_name, render

Display = Union[ast.Call, ast.Dict]
LINE_END = re.compile(r"\r\n|\r|\n")
REST_OF_LINE = re.compile(r"[ \t]*(,)?[ \t]*(?:#[^\r\n]*)?(?=[\r\n])")


class PythonText:
    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *(match.end() for match in LINE_END.finditer(text))]
        self._newline = next(iter(LINE_END.findall(text)), "\n")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(parseable(text))

    def replace(self, node: ast.expr, value: Any) -> str:
        start, end = self._span(node)
        return self._splice(start, end, render(value, self._indent(start), self._column(start)))

    def append(self, target: str, value: Any) -> str:
        return self.append_line(f"{target} = {render(value, used=len(target) + 3)}")

    def append_line(self, line: str) -> str:
        ending = "" if self.text.endswith(("\n", "\r")) or not self.text else "\n"
        return self._splice(len(self.text), len(self.text), f"{ending}{line}\n")

    def insert(self, display: Display, key: str, value: Any) -> str:
        """Add an entry to a `dict(...)` or `{...}`, after its last one."""
        label = f"{key!r}: " if isinstance(display, ast.Dict) else f"{key}="
        entries = list(self._entries(display))
        if not entries:
            closing = self._span(display, parentheses=False)[1] - 1
            comma = ", " if isinstance(display, ast.Call) and display.args else ""
            return self._splice(closing, closing, comma + label + render(value, self._indent(closing)))
        _, start, _, end = entries[-1]
        indent, rest = self._indent(start), REST_OF_LINE.match(self.text, end)
        is_on_own_line = len(indent) == self._column(start)
        if not is_on_own_line and not rest:
            entry = label + render(value, indent, self._column(end) + len(label))
            return self._splice(end, end, f", {entry}")
        indent = indent if is_on_own_line else self._entry_indent(display, entries[0][1])
        entry = f"\n{indent}{label}{render(value, indent, len(indent + label))}"
        if rest:
            return self._splice(end, rest.end(), f"{rest[0]}{entry}," if rest[1] else f",{rest[0]}{entry}")
        return self._splice(end, end, f",{entry}")

    def remove(self, display: Display, key: str) -> Iterator[str]:
        entries = list(self._entries(display))
        for position, (name, start, _, end) in enumerate(entries):
            if name != key:
                continue
            rest, line_start = REST_OF_LINE.match(self.text, end), start - self._column(start)
            if rest and not self.text[line_start:start].strip():
                comment = "".join(rest[0].partition("#")[1:])
                line_end = LINE_END.match(self.text, rest.end())
                assert line_end
                yield self._splice(start, rest.end(), comment) if comment else self._splice(line_start, line_end.end())
            elif position and "#" not in self.text[entries[position - 1][3] : start]:
                yield self._splice(entries[position - 1][3], end)
            else:
                comma = re.compile(r"(?:\s*,)?[ \t]*").match(self.text, end)
                yield self._splice(start, comma.end() if comma else end)

    def rename(self, display: Display, old: str, new: str) -> Iterator[str]:
        for name, start, _, _ in self._entries(display):
            if name == old:
                at = self.text.index(old, start)
                yield self._splice(at, at + len(old), new)

    def can_take(self, display: ast.expr, key: object) -> bool:
        if not isinstance(display, (ast.Call, ast.Dict)) or not is_name(key):
            return False
        return all(name != key for name, *_ in self._entries(display))

    def _entries(self, display: Display) -> Iterator[tuple[str | None, int, int, int]]:
        """Each entry's key, where it starts, and where its value starts and ends."""
        if isinstance(display, ast.Dict):
            for key, value in zip(display.keys, display.values):
                start, end = self._span(value)
                yield getattr(key, "value", None), self._span(key, False)[0] if key else start - 2, start, end
        else:
            for keyword in display.keywords:
                start, end = self._span(keyword.value)
                yield keyword.arg, self.text.rindex(keyword.arg or "**", 0, start), start, end

    def _span(self, node: ast.expr, parentheses: bool = True) -> tuple[int, int]:
        """With any parentheses that are round a value alone, as in `classes=('disc')`."""
        start = self._offset(node.lineno, node.col_offset)
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        before, after = self.text[:start].rstrip(), re.compile(r"\s*\)").match(self.text, end)
        if parentheses and after and before.endswith("(") and before[:-1].rstrip().endswith(("=", ":")):
            return len(before) - 1, after.end()
        return start, end

    def _offset(self, line: int, byte: int) -> int:
        start = self._starts[line - 1]
        return start + len(self.text[start : start + byte].encode()[:byte].decode())

    def _column(self, offset: int) -> int:
        return offset - self._starts[bisect(self._starts, offset) - 1]

    def _indent(self, offset: int) -> str:
        line = self.text[offset - self._column(offset) : offset]
        return line[: len(line) - len(line.lstrip())]

    def _entry_indent(self, display: Display, first: int) -> str:
        opening = self._span(display, False)[0]
        is_hanging = bool(LINE_END.search(self.text, opening, first))
        return self._indent(first) if is_hanging else self._indent(opening) + INDENT

    def _splice(self, start: int, end: int, new: str = "") -> str:
        return self.text[:start] + new.replace("\n", self._newline) + self.text[end:]

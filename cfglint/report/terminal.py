"""Colour and column widths."""

from __future__ import annotations

import os
import textwrap
import unicodedata
from typing import IO

from ..system.printable import printable

STYLES = {"error": "1;31", "warning": "1;33", "info": "1;36", "good": "1;32", "gutter": "1;34", "bold": "1", "dim": "2"}


def width(text: str) -> int:
    """How many columns the text takes."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def wrapped(text: str, room: int, indent: int = 0) -> list[str]:
    lines = textwrap.wrap(printable(text), room, subsequent_indent=" " * indent, break_on_hyphens=False)
    return list(map(printable, lines))


def fitted(text: str, size: int, is_text: bool) -> str:
    """Shortened in the middle, since long names tend to differ at either end."""
    keep = min(len(text), size)
    short = text
    while width(short) > size:
        keep -= 1
        short = text[: keep - keep // 3] + "~" + text[len(text) - keep // 3 :]
    padding = " " * (size - width(short))
    return short + padding if is_text else padding + short


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if colour else text


def is_terminal(stream: IO[str]) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: IO[str], choice: str = "auto") -> bool:
    if choice != "auto":
        return choice == "always"
    return not os.environ.get("NO_COLOR") and (bool(os.environ.get("FORCE_COLOR")) or is_terminal(stream))

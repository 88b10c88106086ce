"""Colour and column widths."""

from __future__ import annotations

import os
import unicodedata
from typing import IO

STYLES = {"error": "1;31", "warning": "1;33", "info": "1;36", "good": "1;32", "gutter": "1;34", "bold": "1", "dim": "2"}


def width(text: str) -> int:
    """How many columns the text takes."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if colour else text


def is_terminal(stream: IO[str]) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: IO[str], choice: str = "auto") -> bool:
    if choice != "auto":
        return choice == "always"
    return not os.environ.get("NO_COLOR") and (bool(os.environ.get("FORCE_COLOR")) or is_terminal(stream))

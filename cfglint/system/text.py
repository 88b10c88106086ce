"""Turns the user's files into text."""

from __future__ import annotations

import tokenize


def read_source(file: str) -> str:
    """A source file, decoded as Python decodes it. Empty if it can't be read."""
    try:
        with tokenize.open(file) as stream:
            return stream.read()
    except (OSError, SyntaxError, ValueError):
        return ""


def searchable(content: bytes) -> str:
    """Text in which to look for ASCII words. Without its zero bytes, UTF-16 as PowerShell writes it serves too."""
    return content.decode("utf-8-sig", errors="ignore").replace("\0", "")

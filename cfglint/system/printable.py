"""Keeps users' text from acting on a terminal or a log."""

from __future__ import annotations

import re

UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff\ud800-\udfff]"
)

# CI runners obey a log line that starts with "::", or that holds "##[" or "##vso[" anywhere.
LOG_COMMAND = re.compile(r"^\s*::|##(?:vso)?\[")


def printable(text: str) -> str:
    """One line of inert text: control characters, line breaks, undecodable bytes and log commands are spelled out."""
    text = UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return LOG_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):x}", text)

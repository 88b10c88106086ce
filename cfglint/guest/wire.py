"""Turns the messages of `protocol` into lines of JSON, and back."""

from __future__ import annotations

import json
from typing import Any

TAG = "cfglint.message"
_MESSAGES: dict[str, type] = {}


class Message:
    def __init_subclass__(cls) -> None:
        _MESSAGES[cls.__name__] = cls


def encode(value: object) -> bytes:
    """One line of JSON."""
    return json.dumps(value, default=_fields).encode() + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(line, object_hook=lambda found: _MESSAGES[found.pop(TAG)](**found) if TAG in found else found)


def _fields(message: object) -> dict[str, object]:
    if not isinstance(message, Message):
        raise TypeError(f"{message!r} can't be sent")
    return {TAG: type(message).__name__, **vars(message)}

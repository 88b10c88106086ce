"""What a script's processes say under `cfglint run`, besides a `Crash` or a `BadIndex` of `protocol`."""

from __future__ import annotations

from dataclasses import dataclass

from .protocol import Stack
from .wire import Message


@dataclass(frozen=True)
class Guarded(Message):
    host: str
    pid: int


@dataclass(frozen=True)
class ScriptStep(Message):
    number: int
    device: str
    is_last: bool


@dataclass(frozen=True)
class NotFinite(Message):
    """The loss or a gradient, in words; with neither, the script has recovered. `is_final` if it is being stopped."""

    stack: Stack
    loss: str | None
    gradient: str | None
    is_final: bool

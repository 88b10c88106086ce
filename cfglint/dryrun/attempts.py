"""Decides whether a fault may come from how the dry run was made, and what to change to find out."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..guest.protocol import BadIndex, Crash, Fault, NonFiniteLoss, Request
from ..system.child import ChildEnded
from . import memory
from .problems import FROM_OUTSIDE, samples_holding
from .worker import Outcome


@dataclass(frozen=True)
class Attempt:
    """One way to make the dry run. Each setting changes at most once.

    Attributes:
        may_use_modes: the guard may be a dispatch mode, which sees more than wrapped functions do.
        without_group: the crash for want of a process group. The attempts after it have one.
    """

    may_shrink: bool = True
    may_use_modes: bool = True
    without_group: Crash | None = None

    def applied_to(self, request: Request) -> Request:
        has_group = self.without_group is not None
        return replace(request, may_shrink=self.may_shrink, may_use_modes=self.may_use_modes, has_group=has_group)

    def notes(self) -> list[str]:
        notes = []
        if self.without_group:
            notes.append("in a process group of one")
        if not self.may_use_modes:
            notes.append("the guard left indexing unchecked")
        return notes

    def after(self, outcome: Outcome, distributed: bool | None) -> Attempt:
        """The attempt that settles this one's outcome, which is this one if it is settled."""
        crash = outcome.last(Crash)
        if crash and crash.needs_group:
            return self if distributed is False or self.without_group else replace(self, without_group=crash)
        if crash and crash.may_mind_guard and self.may_use_modes and not memory.shortage(crash.text, outcome):
            return replace(self, may_use_modes=False)
        if _may_come_from_shrinking(outcome):
            return replace(self, may_shrink=False)
        return self


def _may_come_from_shrinking(outcome: Outcome) -> bool:
    """A missing file, and a label that is in a sample, are what they are at any size."""
    adapted = outcome.adapted

    def is_settled(fault: Fault) -> bool:
        if isinstance(fault, BadIndex):
            return bool(samples_holding(fault))
        if isinstance(fault, NonFiniteLoss):
            return bool(adapted.downloads)  # It stays a warning at any size.
        return fault.stage.name == "evaluate" or (isinstance(fault, Crash) and fault.exception == "FileNotFoundError")

    has_died = isinstance(outcome.ended, ChildEnded) and outcome.ended.status not in FROM_OUTSIDE
    return bool(adapted.shrunk) and (has_died or not all(map(is_settled, outcome.every(Fault))))

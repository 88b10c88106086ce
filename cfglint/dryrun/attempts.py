"""Decides whether a fault may come from how the dry run was made, and what to change to find out."""

from __future__ import annotations

from dataclasses import replace

from ..guest.observations.gradients import UnusedParameters
from ..guest.protocol import BadIndex, Crash, Fault, NonFiniteLoss, Request, Undriven
from ..system.child import ChildEnded
from . import memory
from .problems import FROM_OUTSIDE, samples_holding
from .worker import Outcome

OF_MISSING_THINGS = ("FileNotFoundError", "ModuleNotFoundError", "ImportError")


def next_request(request: Request, outcome: Outcome) -> Request:
    """The attempt that settles this one's outcome, which is `request` if it is settled. A setting changes only once."""
    crash = outcome.last(Crash)
    undriven = outcome.last(Undriven)
    if undriven and request.script.file:
        is_the_jobs_end = undriven.has_ended and request.runs_command  # It may have caught its own crash.
        return request if is_the_jobs_end else replace(request, uses_fallback=True)
    if crash and crash.needs_group and request.distributed is None and not request.has_launcher:
        return replace(request, has_launcher=True)
    if crash and crash.may_mind_guard and request.may_use_modes and not memory.shortage(crash.text, outcome):
        return replace(request, may_use_modes=False)
    if _may_come_from_shrinking(outcome):
        return replace(request, may_shrink=False)
    return request


def _may_come_from_shrinking(outcome: Outcome) -> bool:
    """A missing file or package, and a label that is in a sample, are what they are at any size."""
    adapted = outcome.adapted

    def is_settled(fault: Fault) -> bool:
        if isinstance(fault, BadIndex):
            return bool(samples_holding(fault))
        if isinstance(fault, NonFiniteLoss):
            return bool(adapted.downloads)  # It stays a warning at any size.
        is_missing = isinstance(fault, Crash) and fault.exception in OF_MISSING_THINGS
        return is_missing or fault.stage.name in ("evaluate", "resume")

    has_died = isinstance(outcome.ended, ChildEnded) and outcome.ended.status not in FROM_OUTSIDE
    may_lack_matches = any(unused.may_follow_targets for unused in outcome.every(UnusedParameters))
    return bool(adapted.shrunk) and (has_died or may_lack_matches or not all(map(is_settled, outcome.every(Fault))))

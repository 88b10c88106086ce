"""Decides whether a fault may come from how the dry run was made, and what to change to find out."""

from __future__ import annotations

import re
from dataclasses import replace

from ..guest.observations.gradients import UnusedParameters
from ..guest.protocol import BadIndex, Crash, Fault, Lightened, NonFiniteLoss, Undriven
from ..guest.request import Request
from ..system.child import ChildEnded
from . import memory
from .problems import FROM_OUTSIDE, samples_holding
from .worker import Outcome

OF_MISSING_THINGS = ("FileNotFoundError", "ModuleNotFoundError", "ImportError")
OF_TOO_FEW_POSITIONS = re.compile(r"\bk out of range|too small|smaller than|greater than actual input size")


def next_request(request: Request, outcome: Outcome) -> Request:
    """The attempt that settles this one's outcome, which is `request` if it is settled. No change is undone."""
    crash = outcome.last(Crash)
    undriven = outcome.last(Undriven)
    if undriven and request.script.file:
        is_the_jobs_end = undriven.has_ended and request.runs_command  # It may have caught its own crash.
        return request if is_the_jobs_end else replace(request, uses_fallback=True)
    if crash and crash.needs_group and request.distributed is None and not request.has_launcher:
        return replace(request, has_launcher=True)
    if crash and crash.may_mind_guard and request.may_use_modes and not memory.shortage(crash.text, outcome):
        return replace(request, may_use_modes=False)
    return _with_less_shrinking(request, outcome)


def _with_less_shrinking(request: Request, outcome: Outcome) -> Request:
    """Where only the images' size is in doubt, the other savings stay."""
    adapted, crash = outcome.adapted, outcome.last(Crash)
    if adapted.divisor > 1 and crash and OF_TOO_FEW_POSITIONS.search(crash.text):
        return replace(request, largest_divisor=adapted.divisor // 2)
    if (adapted.shrunk or outcome.last(Lightened)) and _has_unsettled_fault(outcome):
        return replace(request, may_shrink=False)
    if adapted.shrunk and any(unused.may_follow_targets for unused in outcome.every(UnusedParameters)):
        return replace(request, largest_divisor=1)
    return request


def _has_unsettled_fault(outcome: Outcome) -> bool:
    """A missing file or package, and a label that is in a sample, are what they are at any size."""

    def is_settled(fault: Fault) -> bool:
        if isinstance(fault, BadIndex):
            return bool(samples_holding(fault))
        if isinstance(fault, NonFiniteLoss):  # Without the downloads, it stays a warning at any size.
            return bool(outcome.adapted.downloads) and not outcome.last(Lightened)
        is_missing = isinstance(fault, Crash) and fault.exception in OF_MISSING_THINGS
        return is_missing or fault.stage.name in ("evaluate", "resume")

    has_died = isinstance(outcome.ended, ChildEnded) and outcome.ended.status not in FROM_OUTSIDE
    return has_died or not all(map(is_settled, outcome.every(Fault)))

"""The wording that the rules about shapes share."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from cfglint.plugin import Features, Fix, Node, Problem, listing

STOPS_EARLY = "the job stops when it builds the model, or at its first batch"


def mismatch(at: Node, right: object, reason: str, other: Node) -> Problem:
    """The problem of a key that disagrees with `other`. `right` is the value that would agree, or None."""
    return Problem(
        "error",
        f"{at.key} is {at.value!r}{'' if at.written else ' by default'}, but {reason}",
        at=at,
        otherwise=STOPS_EARLY,
        help=f"set {at.path[-1]}={right!r}" if right is not None else f"make it agree with {other.key}",
        related=[(other.key, other)],
        fix=None if right is None else Fix({at.path: right}),
    )


def or_change(problem: Problem, settings: Sequence[Node]) -> Problem:
    """The problem, with the advice that the slip may instead be in one of the settings that decide what is given."""
    names = [str(setting.path[-1]) for setting in settings if setting.value is not None and setting.path[-1] != "type"]
    if not names or settings[0].parent is None:
        return problem
    choices = listing(names, limit=len(names)).replace(" and ", " or ")
    return replace(problem, help=f"{problem.help}, or change {choices} in {settings[0].parent.key}")


def giver_name(features: Features) -> str:
    """Whether the "backbone" or the "neck" decides these features' widths."""
    return str(features.widths.part.path[1])

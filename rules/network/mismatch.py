"""The wording that the rules about shapes share."""

from __future__ import annotations

from cfglint.plugin import Features, Fix, Node, Problem

STOPS_EARLY = "the job stops when it builds the model, or at its first batch"


def mismatch(at: Node, right: object, reason: str, other: Node) -> Problem:
    """The problem of a key that disagrees with `other`. `right` is the value that would agree, or None."""
    return Problem(
        "error",
        f"{at.key} is {at.value!r}{'' if at.written else ' by default'}, but {reason}",
        at=at,
        otherwise=STOPS_EARLY,
        help=f"set {at.path[-1]}={right!r}" if right is not None else "make the two agree",
        related=[(other.key, other)],
        fix=None if right is None else Fix({at.path: right}),
    )


def giver_name(features: Features) -> str:
    """Whether the "backbone" or the "neck" decides these features' widths."""
    return str(features.widths.part.path[1])

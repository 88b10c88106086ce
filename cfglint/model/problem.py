"""What a rule reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Sequence

from ..config.node import Node
from ..results import SEVERITIES, Evidence, Fix, Location, Severity

Subject = Literal["config", "data", "labels", "pipeline", "network", "evaluation", "schedule"]


@dataclass(frozen=True)
class Problem:
    """What a rule yields. The engine adds the rule's name and the line.

    Attributes:
        severity: "error" only if the job is certain to crash, or to be materially wrong.
        summary: a short lower-case headline that stands alone.
        at: the config key to change, or a place in another file.
        details: the counts and the first files at fault.
        otherwise: what the job would do.
        help: what to change.
        about: the datasets, evaluators or heads concerned, by their nodes; by default `at`. It decides whether the
            problem follows from another, and whether it lies in a split that the job can do without.
        related: other places that bear on it, each with a label. An ignore comment counts at any of them.
        fix: the change that mends it.
        evidence: samples that show it, for the HTML report.
        doubt: the changed or unknown code that may prove it wrong, in words. The dry run settles it.
        silent: True if the job runs on in spite of the fault, so that a dry run can't refute a doubt about it.
    """

    severity: Severity
    summary: str
    at: Node | Location | None = None
    details: Sequence[str] = ()
    otherwise: str | None = None
    help: str | None = None
    about: Sequence[Node] = ()
    related: Sequence[tuple[str, Node | Location]] = ()
    fix: Fix | None = None
    evidence: Sequence[Evidence] = ()
    traceback: Sequence[str] = ()
    doubt: str | None = None
    silent: bool = False

    def __post_init__(self) -> None:
        if self.severity not in SEVERITIES:
            raise ValueError(f"a problem's severity is one of {', '.join(SEVERITIES)}, not {self.severity!r}")

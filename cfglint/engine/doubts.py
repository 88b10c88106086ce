"""A prediction that rests on changed or unknown code is a warning, until the dry run settles it."""

from __future__ import annotations

from dataclasses import replace

from ..model.problem import Problem
from ..results import Finding


def doubted(problem: Problem) -> Problem:
    """The problem as a warning with no safe fix, if it has a doubt."""
    if problem.doubt is None:
        return problem
    severity = "warning" if problem.severity == "error" else problem.severity
    return replace(problem, severity=severity, fix=problem.fix and replace(problem.fix, safe=False))


def settled(predicted: list[Finding], met: list[Finding], has_run: bool) -> list[Finding]:
    """The findings of the rules and those that the dry run `met`. `has_run` if it reached its end with no fault."""
    return [*(finding for finding in predicted if not (has_run and finding.doubt)), *met]

"""The default format: each finding with its line of source, then what was checked."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from ..results import Finding, Report
from ..system.printable import printable
from .excerpt import excerpt
from .finding import notes, remedies
from .plan_words import basis_of_duration, duration, is_over_limit
from .summary import coverage_lines, last_line, outcome
from .terminal import paint, width


def render(report: Report, colour: bool) -> str:
    lines = [line for finding in report.findings for line in [*finding_lines(finding, colour), ""]]
    lines += [paint(printable(line), "dim", colour) for line in coverage_lines(report)]
    for plan in report.plans:
        if plan.estimated_seconds and plan.time_limit_seconds:
            line = printable(f"{plan.config} will train for {duration(plan)} ({basis_of_duration(plan)})")
            lines.append(paint(line, "warning" if is_over_limit(plan) else "dim", colour))
    lines.append(paint(last_line(report), outcome(report), colour))
    return "\n".join(lines) + "\n"


def finding_lines(finding: Finding, colour: bool) -> Iterator[str]:
    style = partial(paint, colour=colour)
    location, shown = finding.location, excerpt(finding.location)
    margin = " " * max(2, len(str(location.line)) if shown else 0)
    label = style(f"{finding.severity}[{finding.rule}]", finding.severity)
    yield label + style(f": {printable(finding.summary)}", "bold")
    place = "  ".join(filter(None, [str(location), finding.key]))
    if place:
        yield f"{margin}{style('-->', 'gutter')} {printable(place)}"
    if shown:
        bar = style("|", "gutter")
        carets = style("^" * max(1, width(shown.marked)), finding.severity)
        yield f"{margin} {bar}"
        number = style(str(location.line).rjust(len(margin)), "gutter")
        yield f"{number} {bar} {shown.before}{shown.marked}{shown.after}"
        yield f"{margin} {bar} {' ' * width(shown.before)}{carets}"
    for note in notes(finding):
        yield f"{margin} {style('=', 'gutter')} {printable(note)}"
    for frame in finding.traceback:
        yield f"{margin}     {style(printable(frame), 'dim')}"
    for label, advice in remedies(finding):
        yield f"{margin}{style(label.rjust(len('help')), 'info')}: {printable(advice)}"

"""A plan for a terminal: the text form of `cfglint plan`. It is ASCII, so that a batch log shows it too."""

from __future__ import annotations

import bisect
import shutil
from typing import Iterator, Sequence

from ..results import Plan, PlannedPart, Report
from ..system.printable import printable
from .plan_words import STAGES_LISTED, PartCells, part_cells, rate, rows
from .summary import last_line, outcome, remembered_lines, skipped_lines
from .terminal import fitted, paint, width, wrapped

NARROWEST_PAGE, WIDEST_PAGE = 60, 100
MARGIN = len("checkpoints  ")
WIDEST_PLOT = 60
PLOT_HEIGHT = 5
WIDEST_PART = 22
PARTS_LISTED = 12


def render(report: Report, colour: bool) -> str:
    """The plans, and then each finding and gap in a few words."""
    room = min(max(shutil.get_terminal_size((WIDEST_PAGE, 0)).columns, NARROWEST_PAGE), WIDEST_PAGE)
    lines = [line for plan in report.plans for line in [*_plan_lines(plan, room, colour), ""]]
    remarks = [(f"{found.severity}[{found.rule}]: {found.summary}", found.severity) for found in report.findings]
    asides = ["the same command without `plan` shows each finding in full"] if report.findings else []
    asides += remembered_lines(report)
    for text, style in [*remarks, *((line, "dim") for line in [*asides, *skipped_lines(report)])]:
        lines += [paint(part, style, colour) for part in wrapped(text, room, indent=4)]
    lines += [paint(part, outcome(report), colour) for part in wrapped(last_line(report), room)]
    return "\n".join(lines) + "\n"


def _plan_lines(plan: Plan, room: int, colour: bool) -> Iterator[str]:
    yield from (paint(part, "bold", colour) for part in wrapped(f"plan of {plan.config}", room))
    yield ""
    for row in rows(plan):
        lines = [part for text in row.lines for part in wrapped(text, room - MARGIN, indent=2)]
        if row.label == "rate":
            lines += _plot(plan, room - MARGIN)
        if row.label == "weights":
            lines += _table(plan.parts or (), room - MARGIN)
        for number, line in enumerate(lines):
            label = " " * MARGIN if number else paint(row.label.ljust(MARGIN), "gutter", colour)
            yield label + (paint(line, row.tone, colour) if row.tone else line)


def _table(parts: Sequence[PlannedPart], room: int) -> Iterator[str]:
    table = [PartCells("part", "values", "frozen", "starts from"), *map(part_cells, parts[:PARTS_LISTED])]
    longest = min(max(width(printable(cells.name)) for cells in table), WIDEST_PART)
    for cells in table:
        start = f"{fitted(printable(cells.name), longest, is_text=True)}  {cells.values:>6}  {cells.frozen:>6}  "
        first, *rest = wrapped(cells.origin, room - width(start)) or [""]
        yield (start + first).rstrip()
        yield from (" " * width(start) + line for line in rest)
    if len(parts) > PARTS_LISTED:
        yield f"and {len(parts) - PARTS_LISTED} more, which --format json lists"


def _plot(plan: Plan, room: int) -> Iterator[str]:
    """Each character is two levels high. The axis has the stages' numbers. A rate that never changes gets no plot."""
    if not plan.iterations or not plan.peak_lr or plan.peak_lr < 0 or len({value for _, value in plan.lr_curve}) < 2:
        return
    top = rate(plan.peak_lr)
    size = min(room - len(top) - len(" |"), WIDEST_PLOT)
    rates = _highest_rates(plan.lr_curve, plan.iterations, size)
    levels = [round(2 * PLOT_HEIGHT * value / plan.peak_lr) for value in rates]
    for row in reversed(range(PLOT_HEIGHT)):
        empty = " " if row else "_"
        marks = "".join(":" if level > 2 * row + 1 else "." if level > 2 * row else empty for level in levels)
        label = top if row == PLOT_HEIGHT - 1 else ""
        yield f"{label:>{len(top)}} |{marks}".rstrip()
    axis = ["-"] * size
    for number, stage in enumerate((plan.stages or ())[:STAGES_LISTED], 2):
        axis[min(stage.iteration * size // plan.iterations, size - 1)] = str(number)
    end = f"epoch {plan.epochs:,}" if plan.epochs else f"iteration {plan.iterations:,}"
    axis_line = f"{0:>{len(top)}} +{''.join(axis)}"
    if len(axis_line) + 1 + len(end) <= room:
        yield f"{axis_line} {end}"
    else:
        yield from (axis_line, end.rjust(len(axis_line)))


def _highest_rates(curve: Sequence[tuple[int, float]], iterations: int, size: int) -> Iterator[float]:
    """One for each of `size` equal stretches of the job. A rate holds until the curve's next point."""
    times = [time for time, _ in curve]
    for column in range(size):
        start, stop = column * iterations // size, (column + 1) * iterations // size
        first, after = bisect.bisect_left(times, start), bisect.bisect_left(times, stop)
        points = curve[first:after] or [curve[max(bisect.bisect_right(times, start) - 1, 0)]]
        yield max(value for _, value in points)

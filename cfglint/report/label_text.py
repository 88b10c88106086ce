"""The label table for a terminal: the text form of a report that has one."""

from __future__ import annotations

import shutil
from typing import Iterator

from ..results import LabelRow, LabelTable, Report
from ..wording import count
from .label_cells import Column, Footnote, caption, columns, footnotes
from .summary import last_line, outcome, remembered_lines, skipped_lines
from .terminal import fitted, paint, width, wrapped

ROWS_UNDER_A_HEADING = 50
NARROWEST_PAGE = 40
NARROWEST_NAME = 6
WIDEST_NUMBER = 15
GAP = "  "


def render(report: Report, colour: bool) -> str:
    """The tables, and then each finding and gap in a few words."""
    room = max(shutil.get_terminal_size().columns, NARROWEST_PAGE)
    lines = [line for table in report.label_tables for line in [*_table_lines(table, room, colour), ""]]
    remarks = [(f"{found.severity}[{found.rule}]: {found.summary}", found.severity) for found in report.findings]
    for text, style in [*remarks, *((line, "dim") for line in [*remembered_lines(report), *skipped_lines(report)])]:
        lines += [paint(part, style, colour) for part in wrapped(text, room, indent=4)]
    lines += [paint(part, outcome(report), colour) for part in wrapped(last_line(report), room)]
    return "\n".join(lines) + "\n"


def _table_lines(table: LabelTable, room: int, colour: bool) -> Iterator[str]:
    """Fits `room` columns by rounding large counts, and then by shortening names. Marked rows start with "!"."""
    notes = footnotes(table)
    marks = [_mark(row, notes) for row in table.rows]
    margin = max(map(len, marks), default=0)
    room_for_cells = room - (margin + len(GAP) if margin else 0)
    shown = columns(table)
    if _total(_widths(shown, table.rows)) > room_for_cells:
        shown = columns(table, _rounded)
    widths = _narrowed(shown, _widths(shown, table.rows), room_for_cells)

    def line(mark: str, cells: list[str]) -> str:
        sized = [fitted(cell, size, column.is_text) for cell, size, column in zip(cells, widths, shown)]
        return GAP.join([mark.ljust(margin), *sized] if margin else sized).rstrip()

    yield from (paint(part, "bold", colour) for part in wrapped(table.config, room))
    yield from wrapped(caption(table), room)
    for number, (row, mark) in enumerate(zip(table.rows, marks)):
        if number % ROWS_UNDER_A_HEADING == 0:
            yield from ("", paint(line("", [column.title for column in shown]), "gutter", colour))
        text = line(mark, [column.cell(row) for column in shown])
        yield text if row.kind == "class" and not row.breaks else paint(text, "error" if row.breaks else "dim", colour)
    if notes:
        yield ""
    for note in notes.values():
        mark = f"{'!' if note.is_break else '*'}{note.number}"
        text = f"{mark:3} " + (f"{count(note.rows, 'row')}: " if note.rows > 1 else "") + note.reason
        for part in wrapped(text, room, indent=4):
            yield paint(part, "error" if note.is_break else "dim", colour)


def _mark(row: LabelRow, notes: dict[str, Footnote]) -> str:
    numbers = sorted(notes[reason].number for reason in (*row.breaks, *row.notes))
    return ("!" if row.breaks else "*") + ",".join(map(str, numbers)) if numbers else ""


def _rounded(number: int) -> str:
    for size, suffix in ((10**12, "T"), (10**9, "G"), (10**6, "M")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return f"{number:,}"


def _widths(shown: list[Column], rows: tuple[LabelRow, ...]) -> list[int]:
    natural = [max(map(width, [column.title, *map(column.cell, rows)])) for column in shown]
    return [size if column.is_text else min(size, WIDEST_NUMBER) for size, column in zip(natural, shown)]


def _total(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _narrowed(shown: list[Column], widths: list[int], room: int) -> list[int]:
    """The widest names give way first."""
    limit = min(max(widths), room)
    while True:
        narrowed = [min(size, limit) if column.is_text else size for size, column in zip(widths, shown)]
        if _total(narrowed) <= room or limit <= NARROWEST_NAME:
            return narrowed
        limit -= 1

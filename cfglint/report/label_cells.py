"""The label table's columns and footnotes, in the words that the text and HTML forms share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from ..results import LabelRow, LabelTable
from ..system.printable import printable
from ..wording import count

NOTHING = "-"


@dataclass(frozen=True)
class Column:
    """`is_text` columns hold names, which align left and may be shortened. The others hold numbers."""

    title: str
    cell: Callable[[LabelRow], str]
    is_text: bool = False


@dataclass(frozen=True)
class Footnote:
    number: int
    reason: str
    is_break: bool
    rows: int


def columns(table: LabelTable, spell_count: Callable[[int], str] = "{:,}".format) -> list[Column]:
    """Values are left out where they are the names, and evaluation's names where nothing is evaluated."""

    def split_column(split: str) -> Column:
        return Column(split, lambda row: spell_count(row.counts[split]) if row.counts else NOTHING)

    has_values = any(value != row.name for row in table.rows for value in row.values)
    is_evaluated = any(row.evaluated_as is not None for row in table.rows)
    shown = [
        Column("name", row_name, is_text=True),
        Column("label", _label),
        Column("channel", lambda row: NOTHING if row.channel is None else str(row.channel)),
    ]
    if has_values:
        shown.insert(0, Column("value", _values))
    if is_evaluated:
        shown.append(Column("evaluated as", lambda row: _name(row.evaluated_as), is_text=True))
    return [*shown, *map(split_column, table.splits)]


def footnotes(table: LabelTable) -> dict[str, Footnote]:
    """Each reason that any row has, with the breaks first."""
    breaks = [reason for row in table.rows for reason in row.breaks]
    reasons = [*breaks, *(note for row in table.rows for note in row.notes)]
    return {
        reason: Footnote(number, reason, reason in breaks, reasons.count(reason))
        for number, reason in enumerate(dict.fromkeys(reasons), 1)
    }


def caption(table: LabelTable) -> str:
    classes = {row.label for row in table.rows if row.kind == "class" and row.label is not None}
    broken = sum(bool(row.breaks) for row in table.rows)
    state = f"the path breaks in {count(broken, 'row')}" if broken else "the path is unbroken"
    unit = "sample" if table.unit == "label" else table.unit
    return f"{count(len(classes), 'label')}, counted in {unit}s; {state}"


def row_name(row: LabelRow) -> str:
    if row.kind == "background":
        return "(background)"
    is_description = row.kind != "class" and not row.values and row.label is None
    return f"({row.name or 'any class'})" if is_description else _name(row.name)


def _name(name: str | None) -> str:
    """Quoted where it would otherwise hide a space, or look like no name."""
    if name is None:
        return NOTHING
    return printable(name if name == name.strip() and name not in ("", NOTHING) else f"'{name}'")


def _values(row: LabelRow) -> str:
    """A string id is quoted, since "1" is not 1."""
    spelled = (repr(value) if isinstance(value, str) and value.isdigit() else str(value) for value in row.values)
    return printable(", ".join(spelled)) or NOTHING


def _label(row: LabelRow) -> str:
    if row.kind in ("class", "background"):
        return NOTHING if row.label is None else str(row.label)
    return row.kind if row.label is None else f"{row.label} {row.kind}"

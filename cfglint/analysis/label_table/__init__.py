"""A job's label path as a table: value in the file, label, head channel, evaluated name."""

from __future__ import annotations

from ...model.job import Job
from ...results import LabelRow, LabelTable
from .path import LabelPath
from .tally import tally

KIND_ORDER = ("class", "unused", "background", "ignored", "dropped")


def label_table(job: Job) -> LabelTable | None:
    """None if no dataset's labels are known."""
    labelled = list(job.labelled())
    if not labelled:
        return None
    splits = tuple(dict.fromkeys(dataset.split for dataset, _, _ in labelled))
    rows = LabelPath(job, tally(job), splits).rows()
    return LabelTable(job.file, labelled[0][1].unit, splits, tuple(sorted(rows, key=_position)))


def _position(row: LabelRow) -> tuple[int, bool, int, bool]:
    return KIND_ORDER.index(row.kind), row.label is None, row.label or 0, not row.values

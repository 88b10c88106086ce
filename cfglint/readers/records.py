"""Turns the records that the dry run read from a dataset object into facts."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from ..guest.record_messages import RecordTable
from ..model.facts import Defect, Facts, Flag
from .boxes import corner_flags
from .defects import Defects
from .masks.reader import read_masks
from .scanning import Scanning


def column(text: str, kind: type) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), kind)


def listed(table: RecordTable, total: int, move: Callable[[str], str] | None) -> Facts:
    """The images of a dataset of `total` records, and the flaws of those. `move` says where a path is now."""
    sizes = column(table.sizes, np.int32).reshape(-1, 2)
    defects: dict[str, Defect] = {
        flaw.kind: Defect(flaw.kind, "", None, len(flaw.samples), list(flaw.examples), list(flaw.samples))
        for flaw in table.flaws
    }
    images = _paths(table.images, move) if len(sizes) else []
    files = None if table.masks is None else _paths(table.masks, move)
    return Facts(
        images=images, files=files, sizes=sizes, defects=defects, complete=len(images) == total and not defects
    )


def with_boxes(facts: Facts, table: RecordTable, classes: int | None) -> Facts:
    """A region to ignore that has none of the `classes`, such as one labelled -1, gives no row."""
    label, is_ignored = column(table.label, np.int64), column(table.is_ignored, np.bool_)
    has_class = (label >= 0) & (classes is None or label < classes)
    kept = has_class | ~is_ignored
    facts = _with_rows(facts, column(table.sample, np.int32)[kept], label[kept])
    flags = is_ignored[kept].astype(np.uint16) * np.uint16(Flag.IGNORE.value)
    if table.boxes is None:
        return replace(facts, flags=flags)
    boxes = column(table.boxes, np.float32).reshape(-1, 4)[kept]
    return replace(facts, boxes=boxes, flags=flags | corner_flags(boxes))


def with_classes(facts: Facts, table: RecordTable) -> Facts:
    facts = _with_rows(facts, column(table.sample, np.int32), column(table.label, np.int64))
    has_label, score_width = column(table.is_labelled, np.bool_), column(table.score_width, np.int32)
    return replace(facts, unit="label", sizes=None, has_label=has_label, score_width=score_width)


def with_masks(facts: Facts, scanner: Scanning, decoder: str) -> Facts:
    """The facts with the pixels of the records' masks counted."""
    files = list(facts.files or ())
    counted = read_masks(list(facts.images), files, Defects(*facts.defects.values()), scanner, decoder)
    return replace(counted, complete=counted.complete and facts.complete)


def _paths(joined: str, move: Callable[[str], str] | None) -> list[str]:
    paths = joined.split("\0")
    return list(map(move, paths)) if move else paths


def _with_rows(facts: Facts, sample: NDArray[np.int32], label: NDArray[np.int64]) -> Facts:
    values, value = np.unique(label, return_inverse=True)
    return replace(facts, files=None, values=values.tolist(), sample=sample, value=value.astype(np.int32))

"""Reads the header of every image: whether it is there, its size, channels and orientation."""

from __future__ import annotations

import os
from typing import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..model.images import Images, ImageStatus, ImageTrait
from ..readers.images.headers import Header, read_header
from ..system.stamps import Survey

Table = NDArray[np.unsignedinteger]


def read_batch(folder: str, names: Sequence[str], decode: bool = False) -> tuple[Table, Survey | None]:
    """A row of `Header` for each image, in the narrowest integers that hold them, and the survey to cache it by."""
    survey = Survey(folder, names, headers=not decode)
    table = np.empty((len(names), len(Header._fields)), np.int32)
    table[:, 0], table[:, 1:4], table[:, 4], table[:, 5] = ImageStatus.OK, survey.headers, 1, ImageTrait.NONE
    may_change = False
    for row in np.flatnonzero(table[:, 3] == 0).tolist():
        try:
            table[row] = read_header(os.path.join(folder, names[row]), decode)
        except OSError:
            table[row], may_change = Header(ImageStatus.UNREADABLE), True
    return table.astype(np.min_scalar_type(table.max(initial=0))), None if may_change else survey


def decode_batch(folder: str, names: Sequence[str]) -> tuple[Table, Survey | None]:
    return read_batch(folder, names, decode=True)


def join_batches(batches: Iterable[Table], count: int) -> Images:
    """The `Images` of all batches. Each batch is freed as it comes, and each column is contiguous."""
    table, filled = np.empty((count, len(Header._fields)), np.int32, order="F"), 0
    for batch in batches:
        table[filled : filled + len(batch)] = batch
        filled += len(batch)
    return Images(table[:, 0], table[:, 1:3], table[:, 3], table[:, 4], table[:, 5])

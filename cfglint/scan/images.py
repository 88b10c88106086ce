"""Reads the header of every image: whether it is there, its size, channels and orientation, and its fingerprint."""

from __future__ import annotations

import os
from functools import partial
from typing import Iterable, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

from ..model.images import ALONE, Images, ImageStatus, ImageTrait
from ..readers.images.headers import Header, read_image
from ..system import in_flight
from ..system.stamps import Survey
from .copies import Scanned

# A row of `Header` for each image, in the narrowest integers that hold them, and the other columns of `Scanned`.
Columns = Tuple[NDArray[np.unsignedinteger], NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]


def read_batch(folder: str, names: Sequence[str], decode: bool = False) -> tuple[Columns, Survey, bool]:
    """What the images' headers say, as a `BatchReader`."""
    survey = Survey(folder, names, headers=not decode)
    table, fingerprints = np.zeros((len(names), len(Header._fields)), np.int32), survey.fingerprints.copy()
    table[:, 0], table[:, 1:4], table[:, 4], table[:, 5] = ImageStatus.OK, survey.headers, 1, ImageTrait.NONE
    table[survey.is_missing] = Header(ImageStatus.MISSING)
    rows = np.flatnonzero((table[:, 3] == 0) & ~survey.is_missing).tolist()
    found = in_flight.each(partial(_read, decode=decode), [os.path.join(folder, names[row]) for row in rows])
    for row, result in zip(rows, found):
        table[row], fingerprints[row] = result or (Header(ImageStatus.UNREADABLE), 0)
    narrow = table.astype(np.min_scalar_type(table.max(initial=0)))
    lengths = np.minimum(survey.lengths, 2**31 - 1).astype(np.int32)
    return (narrow, lengths, fingerprints, survey.identities), survey, all(found)


def _read(file: str, decode: bool) -> tuple[Header, int] | None:
    """None if the file can't be read now."""
    try:
        return read_image(file, decode)
    except OSError:
        return None


def decode_batch(folder: str, names: Sequence[str]) -> tuple[Columns, Survey, bool]:
    return read_batch(folder, names, decode=True)


def join_batches(batches: Iterable[Columns], count: int) -> Scanned:
    """All batches as one. Each batch is freed as it comes, and each column is contiguous."""
    table, is_blank = np.empty((count, len(Header._fields) - 1), np.int32, order="F"), np.empty(count, bool)
    lengths, (fingerprints, stamps) = np.empty(count, np.int32), np.empty((2, count), np.int64)
    part = slice(0, 0)
    for batch in batches:
        headers = batch[0]
        part = slice(part.stop, part.stop + len(headers))
        table[part], is_blank[part] = headers[:, :-1], headers[:, -1]
        lengths[part], fingerprints[part], stamps[part] = batch[1:]
    alone = np.broadcast_to(np.int32(ALONE), count)
    images = Images(table[:, 0], table[:, 1:3], table[:, 3], table[:, 4], table[:, 5], is_blank, alone, alone)
    return Scanned(images, lengths, fingerprints, stamps)

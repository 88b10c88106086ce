"""Finds which of a job's images have the same bytes, and which are all one colour, while reading few of them whole."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Callable, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from ..model.images import ALONE, Images, ImageStatus
from ..readers.images.fingerprints import Digest
from ..readers.scanning import Failure

Positions = NDArray[np.intp]
SIEVE_BITS = 22
# The largest that a compressed picture of one colour gets: a JPEG without subsampling, and its tables.
BLANK_PIXELS_A_BYTE, BLANK_OVERHEAD = 30, 1024
MOST_DECODED, MOST_PIXELS_DECODED = 16, 1 << 24


class Scanned(NamedTuple):
    """A list of images after the header check.

    Attributes:
        lengths: each file's size in bytes, up to 2 GB.
        fingerprints: equal for equal bytes; 0 for a file that is no readable image.
        stamps: equal for all the names of one file.
    """

    images: Images
    lengths: NDArray[np.int32]
    fingerprints: NDArray[np.int64]
    stamps: NDArray[np.int64]


def compared(
    lists: Sequence[Scanned],
    digests_at: Callable[[Positions], Sequence[Digest | Failure]],
    blank_at: Callable[[Positions], NDArray[np.bool_]] | None,
) -> list[Images]:
    """Each list's images, with their `content` and `file`. The functions read files by their place in all the lists.

    `blank_at` decodes them. It is None if all have been decoded already.
    """
    fingerprints = np.concatenate([one.fingerprints for one in lists])
    rows = _may_repeat(fingerprints)
    stamps = np.concatenate([one.stamps for one in lists])[rows] ^ fingerprints[rows]
    _, firsts, file_of_row = np.unique(stamps, return_index=True, return_inverse=True)
    names, firsts = np.bincount(file_of_row), rows[firsts]
    content_of_file = _contents(fingerprints, firsts, digests_at)
    is_shared = np.bincount(content_of_file, names)[content_of_file] > 1

    content, file = np.full((2, len(fingerprints)), ALONE, np.int32)
    content[rows] = np.where(is_shared, content_of_file, ALONE)[file_of_row]
    file[rows] = np.where(is_shared, np.arange(len(firsts)), ALONE)[file_of_row]
    is_blank = np.concatenate([one.images.is_blank for one in lists])
    if blank_at:
        is_first = content == ALONE
        is_first[firsts[np.unique(content_of_file, return_index=True)[1]]] = True
        suspects = _likeliest_blank(lists, is_first)
        for position in suspects[blank_at(suspects)].tolist():
            is_blank[position if content[position] == ALONE else content == content[position]] = True

    ends = np.cumsum([len(one.lengths) for one in lists]).tolist()
    parts = [slice(start, end) for start, end in zip([0, *ends], ends)]
    return [
        replace(one.images, content=content[part], file=file[part], is_blank=is_blank[part])
        for one, part in zip(lists, parts)
    ]


def _may_repeat(fingerprints: NDArray[np.int64]) -> Positions:
    """Where those are that occur twice, and a few others: a sieve on their first bits is quicker than a search."""
    ordered = np.sort(fingerprints)
    twice = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    if not len(twice):
        return np.zeros(0, np.intp)
    sieve = np.zeros(1 << SIEVE_BITS, bool)
    sieve[twice >> (63 - SIEVE_BITS)] = True
    return np.flatnonzero(sieve[fingerprints >> (63 - SIEVE_BITS)] & (fingerprints != 0))


def _contents(
    fingerprints: NDArray[np.int64], files: Positions, digests_at: Callable[[Positions], Sequence[Digest | Failure]]
) -> Positions:
    """A number for each of these distinct files, which those of the same bytes share."""
    marks = fingerprints[files].tolist()
    sharing = Counter(marks)
    alike = [at for at in np.argsort(files).tolist() if sharing[marks[at]] > 1]
    contents = np.arange(len(files))
    first_with: dict[bytes, int] = {}
    for at, digest in zip(alike, digests_at(files[alike])):
        if isinstance(digest, Digest):
            contents[at] = first_with.setdefault(digest.sha256, at)
    return contents


def _likeliest_blank(lists: Sequence[Scanned], among: NDArray[np.bool_]) -> Positions:
    """The few files with the fewest bytes for their pixels, of those that are small enough to be of one colour."""
    rows = np.flatnonzero(among & np.concatenate([one.images.status == ImageStatus.OK for one in lists]))
    widths, heights = (np.concatenate([one.images.sizes[:, side] for one in lists])[rows] for side in (0, 1))
    pixels = widths.astype(np.int64) * heights
    room = np.concatenate([one.lengths for one in lists])[rows] / (pixels / BLANK_PIXELS_A_BYTE + BLANK_OVERHEAD)
    small = np.flatnonzero((room < 1) & (pixels <= MOST_PIXELS_DECODED))
    return np.sort(rows[small[np.argsort(room[small], kind="stable")[:MOST_DECODED]]])

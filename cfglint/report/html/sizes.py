"""The bars of the objects' sizes: in the files, and after resizing."""

from __future__ import annotations

from dataclasses import dataclass

from ...size_counts import SIZE_EDGES, ObjectSizes
from ...wording import count

SMALLEST_CLASSES = 3


@dataclass(frozen=True)
class Bin:
    """`start` is the size that it begins at. Each height is a share of the tallest bar's."""

    start: str
    words: str
    stored: float
    resized: float


@dataclass(frozen=True)
class Histogram:
    """`smallest` pairs the name of each of the classes with the smallest objects with its median, in words."""

    bins: list[Bin]
    summary: str
    smallest: list[tuple[str, str]]


def histogram(sizes: ObjectSizes) -> Histogram:
    stored = sizes.stored.counts
    resized = sizes.resized.counts if sizes.resized else (0,) * len(stored)
    tallest, bins = max(1, *stored, *resized), []
    for start, end, before, after in zip((0, *SIZE_EDGES), (*SIZE_EDGES, None), stored, resized):
        span = f"{start} to {end} px" if end else f"{start} px and over"
        words = f"{span}: {before:,} in the files" + (f", {after:,} after resizing" if sizes.resized else "")
        bins.append(Bin(str(start), words, before / tallest, after / tallest))
    summary = f"{count(sum(stored), 'object')}; the median is {_pixels(sizes.stored.median)} in the files"
    summary += f", and {_pixels(sizes.resized.median)} after resizing" if sizes.resized else f"; {sizes.unknown}"
    by_size = sorted(sizes.by_class.items(), key=lambda item: item[1].median) if len(sizes.by_class) > 1 else []
    return Histogram(bins, summary, [(name, _pixels(own.median)) for name, own in by_size[:SMALLEST_CLASSES]])


def _pixels(size: float) -> str:
    return f"{size:,.0f} px" if size >= 10 else f"{size:.2g} px"

"""The sizes of a job's objects, as a report gets them. Types are spelled as in results.py."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, Optional, Tuple

SIZE_EDGES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


@dataclass(frozen=True)
class SizeCounts:
    """How many objects are under the first of `SIZE_EDGES`, between each two, and from the last up, and their median.

    A size is the square root of a box's area, in pixels.
    """

    counts: Tuple[int, ...]
    median: float


@dataclass(frozen=True)
class ObjectSizes:
    """The objects of one split.

    Attributes:
        stage: the hook that switches to this pipeline; None for the split's own.
        stored: their sizes in the files.
        resized: those at which the model usually gets them; None where `unknown` says why that can't be told.
        by_class: `resized` for each class name, in the order of the labels.
    """

    config: str
    split: str
    stage: Optional[str]
    stored: SizeCounts
    resized: Optional[SizeCounts] = None
    by_class: Dict[str, SizeCounts] = field(default_factory=dict)
    unknown: Optional[str] = None

"""A sample as the HTML report shows it. The dry run sends these, and the report's `Sheet` holds them.

A compute node sends sheets back, so the fields' types are spelled as msgspec can read them on Python 3.8.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import List, Optional, Tuple

from .wire import Message

UNLABELLED = -(2**31)  # In a label map, a pixel that the mask doesn't cover, or whose value gets no label.


@dataclass(frozen=True)
class Grid(Message):
    """An array, as `grids.packed` writes it."""

    shape: List[int]
    dtype: str
    data: str


@dataclass(frozen=True)
class Target(Message):
    """An object, or a label of the whole image.

    Attributes:
        outline: x1, y1, x2, y2 of an upright box, or x and y of each corner of another; empty for the whole image.
        mask: the object's pixels, on the grid of the sample's `pixels`.
        share: the label's weight, where images were mixed.
    """

    label: int
    outline: List[float] = field(default_factory=list)
    mask: Optional[Grid] = None
    share: float = 1.0


@dataclass(frozen=True)
class ShownSample(Message):
    """A sample that the model got has `pixels`. One without is drawn from its files.

    Attributes:
        file: its image.
        size: the width and height of the model's input. Outlines are in those pixels, or else in the file's.
        pixels: that input in RGB, made smaller if it is large.
        label_map: the label of each of those pixels.
        mask_file, mask_labels: the mask to read, and the label that each of its values gets.
    """

    file: str
    targets: List[Target] = field(default_factory=list)
    size: Optional[Tuple[int, int]] = None
    pixels: Optional[Grid] = None
    label_map: Optional[Grid] = None
    mask_file: Optional[str] = None
    mask_labels: List[Tuple[int, int]] = field(default_factory=list)

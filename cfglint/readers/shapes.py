"""What the readers of labelling tools' exports share: each shape that has an area is a row, with the box around it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import List, Optional, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

from ..model.facts import Facts, Flag, Value
from .boxes import corner_flags
from .columns import Keys
from .defects import Defects
from .scanning import FileResult

Box = Tuple[float, float, float, float]
NO_BOX = (math.nan, math.nan, math.nan, math.nan)
LARGEST_COORDINATE = 1e18  # Its square still fits the 32-bit floats in which boxes are trained.
LARGEST_SIDE = 2**31 - 1


class BadShape(Exception):
    """A shape that can't be used: the kind of defect, and what it has in words."""


class Shapes(FileResult):
    """The shapes of one image.

    Attributes:
        image: its name, where the annotations give one.
        size: its width and height; 0 where they don't say.
        labels, places: each row's class, and its line or its number among the shapes.
        corners: four numbers for each row. They are NaN for a shape that is at fault.
        outlines: each row's `outline_of`, or 0 if it is no polygon.
        faults: each a defect's kind, the shape's place, and what it has in words.
        without_area: the class of each point, line or tag. These give no row.
    """

    image: str = ""
    size: Tuple[int, int] = (0, 0)
    labels: List[Value] = []
    places: List[int] = []
    corners: List[float] = []
    outlines: List[int] = []
    faults: List[Tuple[str, int, str]] = []
    without_area: List[str] = []

    def add(self, label: Value, place: int, box: Box, outline: int = 0) -> None:
        self.labels.append(label)
        self.places.append(place)
        self.corners += box
        self.outlines.append(outline)

    def add_faulty(self, label: Optional[Value], place: int, fault: BadShape) -> None:
        """A shape whose class is known still gives a row, so that its label is checked."""
        kind, words = fault.args
        self.faults.append((kind, place, words))
        if label is not None:
            self.add(label, place, NO_BOX)


def are_coordinates(numbers: Sequence[float]) -> bool:
    """False if any is NaN, or is too large for a box."""
    return all(abs(number) < LARGEST_COORDINATE for number in numbers)


def box_around(xs: Sequence[float], ys: Sequence[float]) -> Box:
    return min(xs), min(ys), max(xs), max(ys)


def outline_of(xs: Sequence[float], ys: Sequence[float]) -> int:
    """A number other than 0 that is the same for polygons of the same points, wherever they start."""
    return hash(frozenset(zip(xs, ys))) | 1


def stated_size(width: object, height: object) -> tuple[int, int]:
    """Two numbers, or their texts, as a size; zeros if they are none."""
    try:
        size = int(float(str(width))), int(float(str(height)))
    except (ValueError, OverflowError):
        return 0, 0
    return size if min(size) > 0 and max(size) <= LARGEST_SIDE else (0, 0)


def facts_of(samples: Sequence[Shapes], files: Sequence[str], defects: Defects, place: str) -> Facts:
    """`files` has each sample's annotation file. `place` is "line" or "shape": what the places count."""
    for sample, (file, shapes) in enumerate(zip(files, samples)):
        for kind, number, words in shapes.faults:
            line = number if place == "line" else None
            defects.add(kind, file, f"{place} {number:,} of {file} {words}", line, sample)
        for label in shapes.without_area:
            defects.add("no-area", file, label)
    labels = Keys()
    value = labels.of([label for shapes in samples for label in shapes.labels])
    boxes = np.array([number for shapes in samples for number in shapes.corners], np.float32).reshape(-1, 4)
    places = [number for shapes in samples for number in shapes.places]
    facts = Facts(
        images=[shapes.image for shapes in samples],
        files=files,
        sizes=np.array([shapes.size for shapes in samples], np.int32).reshape(-1, 2),
        values=list(labels.index),
        sample=np.repeat(np.arange(len(samples), dtype=np.int32), [len(shapes.labels) for shapes in samples]),
        value=value,
        boxes=boxes,
        outlines=np.array([outline for shapes in samples for outline in shapes.outlines], np.int64),
        ids=np.array(places, np.int64) if place == "line" else None,
        written_ids=[] if place == "line" else places,
        defects=defects.found(),
        complete=not defects.counts["unreadable"] and not defects.counts["missing"],
    )
    return replace(facts, flags=_flags(facts))


def _flags(facts: Facts) -> NDArray[np.uint16]:
    assert facts.boxes is not None and facts.sizes is not None
    starts, ends, sizes = facts.boxes[:, :2], facts.boxes[:, 2:], facts.sizes[facts.sample]
    flags = corner_flags(facts.boxes)
    flags[((ends <= 0) | ((starts >= sizes) & (sizes > 0))).any(axis=1)] |= Flag.OUTSIDE.value
    return flags

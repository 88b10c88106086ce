"""How large a detector's objects are, in the files and as the model gets them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..config.node import Node
    from .trace import Trace

Lengths = NDArray[np.float32]
# A row for each image: a width and a height, or a factor for each.
Pairs = NDArray[np.float64]
# Returns the images' new sizes, and the factors by which their objects grow.
Zooming = Callable[[Pairs], Tuple[Pairs, Pairs]]


class Zoom(NamedTuple):
    """What a transform does to the size of objects. `Zoom()` does nothing.

    Attributes:
        outcomes: its one outcome, or the extremes between which it draws.
        branches: the lists of steps of which it runs one.
    """

    outcomes: Sequence[Zooming] = ()
    branches: Sequence[Sequence[Node]] = ()


class Magnification(NamedTuple):
    """The `least`, `usual` and `most` that a pipeline multiplies widths and heights by, for each size of image."""

    least: Pairs
    usual: Pairs
    most: Pairs


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects that go through one pipeline. Each array has an entry for each row of the dataset's facts.

    Attributes:
        trace: the pipeline.
        counted: the rows that are learned or scored, have a size, and are in an image of known size.
        widths, heights: those of the boxes in the files.
        group: the place of each row's size of image in `magnification`.
        magnification: None if that can't be followed past the step `hidden_by`.
    """

    trace: Trace
    counted: NDArray[np.bool_]
    widths: Lengths
    heights: Lengths
    group: NDArray[np.intp]
    magnification: Magnification | None
    hidden_by: Node | None = None

    def resized(self, factors: Pairs, rows: NDArray[np.intp] | slice = slice(None)) -> tuple[Lengths, Lengths]:
        """Returns the widths and heights of these rows, or of all, under one of the factors of `magnification`."""
        across, down = factors.astype(np.float32).T
        group = self.group[rows]
        return self.widths[rows] * across.take(group), self.heights[rows] * down.take(group)


class Matcher(NamedTuple):
    """How a head picks the anchors or points that learn an object.

    Attributes:
        head, key: the head's dict, and the setting that places its anchors or points.
        misses: returns which boxes of these widths and heights get none. It errs towards a match.
        fault: what such objects do, as in "match no anchor of RPNHead".
        reason, advice: what a match takes, and how to change the model.
    """

    head: Node
    key: Node
    misses: Callable[[Lengths, Lengths], NDArray[np.bool_]]
    fault: str
    reason: str
    advice: str


class Limit(NamedTuple):
    """The `key` of the most objects that a model can find in an image. One that `counts_queries` binds training too."""

    key: Node
    counts_queries: bool = False

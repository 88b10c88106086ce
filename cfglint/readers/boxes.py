"""What can be said of boxes that are given by their corners."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..model.facts import Flag


def corner_flags(boxes: NDArray[np.float32]) -> NDArray[np.uint16]:
    """`TINY` for each box that is under a pixel wide or high, or that holds a NaN."""
    with np.errstate(invalid="ignore"):
        has_extent = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
    return np.where(has_extent, 0, Flag.TINY.value).astype(np.uint16)

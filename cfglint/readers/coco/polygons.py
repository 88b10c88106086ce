"""Sorts out, for many annotations at once, those whose polygons are plainly sound, and finds where these lie."""

from __future__ import annotations

import math
from itertools import chain
from typing import Any, Sequence

import numpy as np
from numpy.typing import NDArray

from ..columns import positions

SHORTEST_POLYGON = 6
NO_OUTLINE = (0, math.inf, math.inf, -math.inf, -math.inf)
# Exporters round a box to whole pixels.
BOX_SLACK = 1


def survey(segmentations: Sequence[Any]) -> tuple[list[int], NDArray[np.float64]]:
    """The positions of those that are neither empty nor plainly sound polygons, and each one's x1, y1, x2, y2.

    These span its sound polygons, and are NaN if it has none.
    """
    polygons = [value if type(value) is list else () for value in segmentations]
    counts = np.fromiter(map(len, polygons), np.intp, len(polygons))
    table = np.array(list(map(_outline, chain.from_iterable(polygons))), float).reshape(-1, len(NO_OUTLINE))
    numbers, lows, highs = table[:, 0], table[:, 1:3], table[:, 3:]
    is_fractions = (lows >= 0).all(axis=1) & (highs <= 1).all(axis=1)
    table[(numbers < SHORTEST_POLYGON) | (numbers % 2 == 1) | is_fractions] = np.nan
    extents, starts = np.full((len(polygons), 4), np.nan), (np.cumsum(counts) - counts)[counts > 0]
    extents[counts > 0] = np.hstack([np.fmin.reduceat(lows, starts), np.fmax.reduceat(highs, starts)])
    is_doubtful = counts == 0
    is_doubtful[counts > 0] = np.logical_or.reduceat(np.isnan(numbers), starts)
    return [position for position in positions(is_doubtful) if segmentations[position]], extents


def miss_boxes(extents: NDArray[np.float64], boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which extents lie mostly outside their x, y, width, height box, and it mostly outside them."""
    spans, sides = extents.T.copy(), boxes.T.copy()  # NumPy is slow on many short rows.
    with np.errstate(all="ignore"):
        starts, ends = sides[:2] - BOX_SLACK, sides[:2] + sides[2:] + BOX_SLACK
        shared = np.maximum(np.minimum(spans[2:], ends) - np.maximum(spans[:2], starts), 0)
        own, box, both = (width * height for width, height in (spans[2:] - spans[:2], sides[2:], shared))
        return np.asarray(2 * both < np.minimum(own, box))


def _outline(polygon: Any) -> tuple[float, ...]:
    """How many numbers it has, and their x1, y1, x2, y2. It has none unless it is a flat list of finite numbers."""
    if type(polygon) is not list or not polygon or not {*map(type, polygon)} <= {int, float}:
        return NO_OUTLINE
    try:
        if not all(map(math.isfinite, polygon)):
            return NO_OUTLINE
    except OverflowError:
        return NO_OUTLINE
    xs, ys = polygon[::2], polygon[1::2]
    return len(polygon), min(xs), min(ys, default=math.inf), max(xs), max(ys, default=-math.inf)

"""The arithmetic of mmcv's resizing and padding, on arrays of widths and heights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from ..config.node import Node

if TYPE_CHECKING:
    from ..model.effect import Resizing, Sizes

LONGEST_SIDE = 2**31
JUST_UNDER = 1 - 1e-9


def sides(key: Node) -> tuple[int, int] | None:
    """Returns the two sides that a setting gives, as two numbers or as one; None if it gives no size."""
    values = [key.get(int)] * 2 if key.get(int) else [side.get(int) for side in key]
    if len(values) != 2:
        return None
    first, second = values
    if first is None or second is None or not (0 < first < LONGEST_SIDE and 0 < second < LONGEST_SIDE):
        return None
    return first, second


def pair(value: Any) -> Sizes:
    """Returns two sides, from two or from one. Raises ValueError or TypeError on anything else."""
    return np.broadcast_to(np.array(value, np.int64), 2)


def extremes(ratio_range: Sequence[float]) -> list[float]:
    """Returns both ends of a range of ratios, and one ratio in between."""
    low, high = ratio_range
    return [low] if low == high else [low, (2 * low + high) / 3, high * JUST_UNDER]


def scaled(sizes: Sizes, factor: Any) -> Sizes:
    """Returns the sizes times a factor, to the nearest pixel."""
    rounded: Sizes = (sizes * factor + 0.5).astype(np.int64)
    return rounded


def fitting_factor(sizes: Sizes, box: Sizes) -> Any:
    """Returns, as a column, the largest factor by which each size fits the box in either orientation."""
    return np.minimum(box.max(axis=-1) / sizes.max(axis=1), box.min(axis=-1) / sizes.min(axis=1))[:, None]


def fitted(sizes: Sizes, box: Sizes, keep_ratio: bool) -> Sizes:
    """Returns the sizes after a resize to this box."""
    return scaled(sizes, fitting_factor(sizes, box)) if keep_ratio else np.broadcast_to(box, sizes.shape)


def rounded_up(sizes: Sizes, divisor: int) -> Sizes:
    """Returns the next multiple of the divisor for each side."""
    return (sizes + divisor - 1) // divisor * divisor


def to_scale(scale: Any, keep_ratio: bool) -> Resizing:
    return lambda sizes, _: fitted(sizes, pair(scale), keep_ratio)


def by_factor(factor: Any, keep_ratio: bool) -> Resizing:
    return lambda sizes, image: fitted(sizes, scaled(image, np.array(factor, float)), keep_ratio)


def by_ratio(scale: Any, ratio: float, keep_ratio: bool) -> Resizing:
    """Returns the resize to a multiple of the scale, or of the image's own size if the scale is None."""

    def resize(sizes: Sizes, image: Sizes) -> Sizes:
        box = image if scale is None else pair(scale)
        return fitted(sizes, (box * ratio).astype(np.int64), keep_ratio)

    return resize


def to_shortest_edge(scale: Any, max_size: int) -> Resizing:
    def resize(sizes: Sizes, image: Sizes) -> Sizes:
        factor = np.minimum(pair(scale).min() / image.min(axis=1), max_size / image.max(axis=1))
        return fitted(sizes, scaled(image, factor[:, None]), keep_ratio=True)

    return resize


def to_edge(length: int, edge: str) -> Resizing:
    """Returns the resize that gives one edge this length: the "short" or "long" one, the "width" or the "height"."""

    def resize(sizes: Sizes, _: Sizes) -> Sizes:
        edges = {"short": sizes.min(axis=1), "long": sizes.max(axis=1), "width": sizes[:, 0], "height": sizes[:, 1]}
        truncated: Sizes = (length * sizes / edges[edge][:, None]).astype(np.int64)
        return truncated

    return resize


def padded(size: tuple[int, int] | None = None, divisor: int | None = None, to_square: bool = False) -> Resizing:
    def pad(sizes: Sizes, _: Sizes) -> Sizes:
        if to_square:
            sizes = np.repeat(sizes.max(axis=1, keepdims=True), 2, axis=1)
        if divisor:
            return rounded_up(sizes, divisor)
        return sizes if size is None else np.maximum(sizes, size)

    return pad

"""Finds the `Zoom` of a step: its framework's declaration, or else what follows from its `Effect`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..config.node import Node
from ..model.conventions.pipeline import PipelineConventions
from ..model.effect import Effect
from ..model.objects import Pairs, Zoom, Zooming

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..model.effect import Resizing


def zoom_of(conventions: PipelineConventions, step: Node, effect: Effect) -> Zoom | None:
    """Returns what a step does to the size of objects; None if that isn't known."""
    if step.definition is not None and step.is_upstream:
        for cls in step.definition.lineage:
            if cls.name in conventions.zooms:
                return conventions.zooms[cls.name](step)
    if "size" in effect.unknown:
        return None
    if effect.keeps_size:
        return Zoom()
    outcomes = effect.resize or (lambda sizes, _: np.broadcast_to(np.array(effect.size), sizes.shape),)
    if effect.role in ("resize", "crop", "pad"):
        return Zoom([resized(outcome, with_objects=effect.role == "resize") for outcome in outcomes])
    return None


def resized(resize: Resizing, with_objects: bool = True) -> Zooming:
    """Returns the outcome of a step that resizes the image with its objects, or else only crops or pads it."""

    def zoom(sizes: Pairs) -> tuple[Pairs, Pairs]:
        whole = np.ceil(sizes).astype(np.int64)
        after = resize(whole, whole).astype(float)
        return after, after / whole if with_objects else np.ones_like(sizes)

    return zoom


def framed(size: ArrayLike) -> Zooming:
    """Returns the outcome of cropping or padding to one size."""
    return lambda sizes: (np.broadcast_to(np.array(size, float), sizes.shape), np.ones_like(sizes))


def reframed(ratio: ArrayLike) -> Zooming:
    """Returns the outcome of cropping or padding to a multiple of the image's size."""
    return lambda sizes: (sizes * np.array(ratio, float), np.ones_like(sizes))

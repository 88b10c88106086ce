"""The size of every image and mask, as loaded and after one step. A random step is tried at its extremes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..model.effect import BAD_ARGUMENT, Effect
from ..model.images import ImageStatus
from ..model.job import Dataset
from ..model.trace import Shapes, State

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..model.effect import Resizing, Sizes

# What a transform's arithmetic raises on an argument that is no size.


def loaded_shapes(dataset: Dataset, applies_exif: bool) -> Shapes | None:
    """Returns the sizes with which the samples enter the pipeline; None if none was read."""
    facts, images = dataset.facts, dataset.images
    if facts is None:
        return None
    has_masks = facts.unit == "pixel"
    stated = np.zeros((len(facts.images), 2), np.int64) if facts.sizes is None else facts.sizes.astype(np.int64)
    image = np.zeros_like(stated) if has_masks else stated
    if images is not None:
        is_read = images.status == ImageStatus.OK
        image = np.where(is_read[:, None], images.upright_sizes if applies_exif else images.sizes, image)
    mask = stated if has_masks else image
    known = np.flatnonzero((image > 0).all(axis=1) & (mask > 0).all(axis=1))
    if not len(known):
        return None
    pairs = _ranks(image[known]) * len(known) + _ranks(mask[known]) if has_masks else _ranks(image[known])
    _, firsts, groups = np.unique(pairs, return_index=True, return_inverse=True)
    group = np.full(len(image), -1, np.intp)
    group[known] = groups
    image, mask, no_rows = image[known[firsts]], mask[known[firsts]], np.zeros(len(firsts), bool)
    return Shapes(group, np.arange(len(firsts)), image, mask, image, mask, misaligned=no_rows, changed=no_rows)


def _ranks(sizes: Sizes) -> NDArray[np.intp]:
    """Returns each size's place among the distinct ones. Sorting numbers is many times faster than sorting rows."""
    return np.unique(sizes[:, 0] << 32 | sizes[:, 1], return_inverse=True)[1]


def shapes_after(before: State, effect: Effect, resizes_mask: bool) -> Shapes | None:
    """Returns the sizes after a step; None if they can't be told."""
    shapes = None if "size" in effect.unknown else before.shapes
    if shapes is None:
        return None
    if effect.keeps_size:
        return replace(shapes, changed=np.zeros_like(shapes.changed))
    outcomes = effect.resize or (lambda sizes, _: np.broadcast_to(np.array(effect.size), sizes.shape),)
    times = len(outcomes)
    image = _resized(outcomes, shapes.image, shapes.image)
    mask = _resized(outcomes, shapes.mask, shapes.image) if resizes_mask else np.tile(shapes.mask, (times, 1))
    if image is None or mask is None:
        return None
    misaligned = shapes.misaligned
    if resizes_mask and effect.role in ("crop", "pad"):
        misaligned = misaligned | (shapes.image != shapes.mask).any(axis=1)
    return Shapes(
        group=shapes.group,
        origin=np.tile(shapes.origin, times),
        loaded=np.tile(shapes.loaded, (times, 1)),
        stored=np.tile(shapes.stored, (times, 1)),
        image=image,
        mask=mask,
        misaligned=np.tile(misaligned, times),
        changed=(image != np.tile(shapes.image, (times, 1))).any(axis=1),
    )


def size_after(before: State, effect: Effect) -> tuple[int, int] | None:
    """Returns the one size that the config brings images to after a step; None if there is none."""
    if effect.keeps_size:
        return before.size
    if "size" in effect.unknown:
        return None
    if before.size is None or len(effect.resize) != 1:
        return effect.size
    sizes = np.array([before.size], np.int64)
    resized = _resized(effect.resize, sizes, sizes)
    return None if resized is None or resized.min() <= 0 else (int(resized[0, 0]), int(resized[0, 1]))


def _resized(outcomes: tuple[Resizing, ...], sizes: Sizes, image: Sizes) -> Sizes | None:
    try:
        with np.errstate(all="raise"):
            return np.concatenate([resize(sizes, image) for resize in outcomes])
    except BAD_ARGUMENT:
        return None

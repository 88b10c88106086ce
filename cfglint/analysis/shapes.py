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


def loaded_shapes(dataset: Dataset, applies_exif: bool) -> Shapes | None:
    """Returns the sizes with which the samples enter the pipeline; None if none was read."""
    facts, images = dataset.facts, dataset.images
    if facts is None:
        return None
    has_masks = facts.unit == "pixel"
    stated = np.zeros(len(facts.images), np.int64) if facts.sizes is None else _packed(facts.sizes)
    image = np.zeros_like(stated) if has_masks else stated
    if images is not None:
        is_turned = applies_exif and (images.orientation > 1).any()
        read = _packed(images.upright_sizes if is_turned else images.sizes)
        np.copyto(image, read, where=images.status == ImageStatus.OK)
    is_known = (image > 0) & (stated > 0) if has_masks else image > 0
    if not is_known.any():
        return None
    image_sizes, group = _ranked(image, is_known)
    mask_sizes = image_sizes
    if has_masks:
        mask_sizes, mask_group = _ranked(stated, is_known)
        pairs, group = _ranked(group * len(mask_sizes) + mask_group, is_known)
        image_sizes, mask_sizes = image_sizes[pairs // len(mask_sizes)], mask_sizes[pairs % len(mask_sizes)]
    loaded, stored, no_rows = _unpacked(image_sizes), _unpacked(mask_sizes), np.zeros(len(image_sizes), bool)
    return Shapes(group, np.arange(len(loaded)), loaded, stored, loaded, stored, misaligned=no_rows, changed=no_rows)


def _packed(sizes: NDArray[np.int32]) -> NDArray[np.int64]:
    """Returns each size as one number, which sorts many times faster than a row does; 0 where it isn't known."""
    packed = sizes[:, 0].astype(np.int64)
    packed <<= 32
    packed |= sizes[:, 1]
    packed[(sizes[:, 0] <= 0) | (sizes[:, 1] <= 0)] = 0
    return packed


def _unpacked(packed: NDArray[np.int64]) -> Sizes:
    return np.stack(np.divmod(packed, 1 << 32), axis=1)


def _ranked(values: NDArray[np.int64], is_known: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Returns the distinct known values in order, and each value's place among them; -1 for one that isn't known."""
    distinct, _ = np.unique(values[is_known], return_counts=True)  # Without counts, it imports numpy.ma.
    places = np.searchsorted(distinct, values)
    places[~is_known] = -1
    return distinct, places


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

"""Lays a sample's labels over the model's input, and makes both small enough to send."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any, Mapping, NamedTuple

import numpy as np
import torch

from ..grids import packed
from ..shown import UNLABELLED, ShownSample, Target
from .datasets import Record, record_at
from .scales import parts_below
from .sheet_batches import Given, Truth, truth_of_label

LARGEST_WIDTH, LARGEST_HEIGHT = 576, 320
# Undoing the normalisation gives values near 0 to 255, unless the pipeline has its own. Augmentation may overshoot.
LOWEST_PIXEL, HIGHEST_PIXEL, DIMMEST_IMAGE = -300, 600, 8


class Placement(NamedTuple):
    """A label's x and y are multiplied by `scale`, and then moved by `offset`, to give those of the input."""

    scale: Any = (1, 1)
    offset: Any = (0, 0)


def shown(given: Given, dataset: Any, position: Any, is_training: bool, with_masks: bool) -> ShownSample:
    """A model in validation may get no labels, or those of the file. The sample then has those that score it."""
    is_index = isinstance(position, (int, np.integer))
    record = record_at(dataset, int(position), with_annotations=True) if is_index else Record()
    truth, meta = given.truth, given.meta
    are_of_file = not is_training and (truth.is_empty or not _resizes_labels(dataset))
    if truth.is_empty and not is_training:
        truth = _of_record(record, dataset, position, meta, with_masks)
    size, pixels = (given.image.shape[2], given.image.shape[1]), _pixels(given)

    def on_grid(mask: Any, placement: Placement, outside: int) -> Any:
        return _resampled(mask, placement, size, pixels.shape[1::-1], outside)

    targets = [Target(label, share=share) for label, share in truth.shares.items()]
    placement = _resizing(meta) if are_of_file else Placement()
    for at, label in enumerate(truth.labels):
        points = _points(truth.boxes[at]) * placement.scale + placement.offset
        mask = None
        if truth.masks is not None and len(truth.masks) == len(truth.labels):
            own = placement if are_of_file else _stride(truth.masks[at].shape, meta, size)
            mask = packed(on_grid(truth.masks[at] != 0, own, 0))
        targets.append(Target(int(label), points.ravel().tolist(), mask))
    label_map = None
    if truth.label_map is not None:
        plane = truth.label_map.reshape(-1, *truth.label_map.shape[-2:])[0].astype(np.int32)
        own = _stretching(plane.shape, meta, size) if are_of_file else _stride(plane.shape, meta, size)
        label_map = packed(on_grid(plane, own, UNLABELLED))
    file = meta.get("img_path") or meta.get("filename") or record.image or f"sample {position}"
    return ShownSample(str(file), targets, size, packed(pixels), label_map)


def _resizes_labels(dataset: Any) -> bool:
    """False if they are loaded after the image is resized, as in most validation pipelines."""
    names = " ".join(type(part).__name__ for part in parts_below(dataset))
    return not re.search(r"Load\w*Annotations(?!.*Resize)", names)


def _of_record(record: Record, dataset: Any, position: Any, meta: Mapping[str, Any], with_masks: bool) -> Truth:
    fields = record.fields
    if hasattr(dataset, "get_gt_seg_map_by_idx"):
        return Truth(label_map=np.asarray(dataset.get_gt_seg_map_by_idx(position)))
    if "instances" in fields:
        kept = [one for one in fields["instances"] if "bbox" in one and not one.get("ignore_flag")]
        kept = [one for one in kept if "bbox_label" in one]
        return Truth([one["bbox"] for one in kept], [one["bbox_label"] for one in kept])
    if "bboxes" not in fields or "labels" not in fields:
        return truth_of_label(fields.get("gt_label"))
    truth = Truth(fields["bboxes"], fields["labels"])
    if with_masks and all(isinstance(mask, (list, dict)) for mask in fields.get("masks", [None])):
        decode = import_module("mmdet.datasets.pipelines").LoadAnnotations()._poly2mask
        truth.masks = [decode(mask, *meta["ori_shape"][:2]) for mask in fields["masks"]]
    return truth


def _resizing(meta: Mapping[str, Any]) -> Placement:
    """What a detector undoes in its predictions."""
    top, _, left, _ = meta.get("pad_param", meta.get("border", (0, 0, 0, 0)))
    return Placement(np.resize(meta.get("scale_factor", 1), 2), (left, top))


def _stretching(shape: tuple[int, ...], meta: Mapping[str, Any], size: tuple[int, int]) -> Placement:
    """A segmenter stretches its prediction for the unpadded image over the mask."""
    height, width = meta.get("img_shape", size[::-1])[:2]
    return Placement((width / shape[1], height / shape[0]))


def _stride(shape: tuple[int, ...], meta: Mapping[str, Any], size: tuple[int, int]) -> Placement:
    """A mask may lack the input's padding, or be a whole number of times smaller than it."""
    unpadded, padded = (tuple(meta.get(key, size[::-1])[:2]) for key in ("img_shape", "pad_shape"))
    stride = 1 if tuple(shape) == unpadded else max(round(padded[0] / shape[0]), 1)
    return Placement((stride, stride))


def _points(box: Any) -> Any:
    """Two corners of an upright box, and four of any other."""
    numbers = np.asarray(box, float).ravel()
    if len(numbers) != 5:
        return numbers.reshape(-1, 2)
    x, y, width, height, angle = numbers
    turning = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2) @ turning + (x, y)


def _resampled(mask: Any, placement: Placement, size: tuple[int, int], grid: tuple[int, ...], outside: int) -> Any:
    """The mask's value at the centre of each cell of a `grid` that covers an input of `size`."""
    places = []
    for cells, side, scale, offset, length in zip(grid, size, placement.scale, placement.offset, mask.shape[::-1]):
        centres = (np.arange(cells) + 0.5) * side / cells
        places.append(np.floor((centres - offset) / scale).clip(-1, length).astype(int) + 1)
    return np.pad(mask, 1, "constant", constant_values=outside)[np.ix_(places[1], places[0])]


def _pixels(given: Given) -> Any:
    """Rows of RGB. Of other than three bands, it takes the first three, or else the first."""
    image = given.image[:3] if len(given.image) >= 3 else given.image[[0, 0, 0]]
    shrinking = max(image.shape[2] / LARGEST_WIDTH, image.shape[1] / LARGEST_HEIGHT, 1)
    shape = [max(round(side / shrinking), 1) for side in image.shape[1:]]
    values = torch.nn.functional.interpolate(image[None].detach(), shape, mode="area")[0].permute(1, 2, 0).numpy()
    values = np.where(np.isfinite(values), values, 0)
    low, high = values.min(), values.max()
    if low >= 0 and high <= 1:
        values = values * 255
    elif low < LOWEST_PIXEL or not DIMMEST_IMAGE < high < HIGHEST_PIXEL:
        values = (values - low) * 255 / (high - low or 1)
    return values[..., :: -1 if given.is_bgr else 1].round().clip(0, 255).astype(np.uint8)

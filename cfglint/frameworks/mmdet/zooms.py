"""What the transforms of mmdet and mmyolo do to the size of objects, where that doesn't follow from their `Effect`."""

from __future__ import annotations

import re
from functools import partial
from typing import Mapping

import numpy as np

from ...config.node import Node
from ...model.conventions.pipeline import ZoomDeclaration
from ...model.objects import Pairs, Zoom, Zooming
from .. import resizing
from ..generations.transforms import mmcv_resizings
from ..zooms import framed, reframed, resized

# They keep the size of the image and of its own objects, whatever they mix in.
KEEP_SIZES = (
    *("MixUp", "CachedMixUp", "YOLOv5MixUp", "YOLOXMixUp", "CopyPaste", "InstaBoost", "CutOut", "RandomErasing"),
    *("Corrupt", "ColorTransform", "EqualizeTransform", "BrightnessTransform", "ContrastTransform", "RandAugment"),
    *("GeomTransform", "Shear", "Translate", "RandomShift", "SegRescale", "RegularizeRotatedBox"),
    *("LoadAnnotations", "PackDetInputs", "RandomFlip", "BatchFixedSizePad", "ToDataContainer"),
    *("RandomSamplingNegPos", "LoadTextAnnotations"),
)
ALBU_RESIZES = re.compile(r"Resize|Size|Crop|Pad|^RandomScale|Affine|Perspective|Lambda")


def _pair(key: Node, height_first: bool = False) -> Pairs:
    """Returns a setting as a width and a height."""
    pair = np.broadcast_to(np.array(key.value, float), 2)
    return pair[::-1] if height_first else pair


def _fitting(box: Pairs, canvas: Pairs, most: float = np.inf) -> Zooming:
    """Returns the outcome of fitting an image into a box as it stands, and of putting that on a canvas."""

    def zoom(sizes: Pairs) -> tuple[Pairs, Pairs]:
        factor = np.minimum((box / sizes).min(axis=1, keepdims=True), most)
        return np.broadcast_to(canvas, sizes.shape), np.broadcast_to(factor, sizes.shape)

    return zoom


def _stretched(size: Pairs) -> Zooming:
    return resized(resizing.to_scale(size, keep_ratio=False))


def _mosaic(step: Node, height_first: bool = False) -> Zoom:
    scale = _pair(step["img_scale"], height_first)
    return Zoom([_fitting(scale, 2 * scale)])


def _letterbox(step: Node) -> Zoom:
    scale = _pair(step["scale"])
    if step["stretch_only"] and not step["use_mini_pad"]:
        return Zoom([_stretched(scale)])
    return Zoom([_fitting(scale, scale, most=np.inf if step["allow_scale_up"] else 1)])


def _fixed_shape(step: Node) -> Zoom:
    size = np.array([step["width"].value, step["height"].value], float)
    return Zoom([_fitting(size, size) if step["keep_ratio"] else _stretched(size)])


def _fixed_scale(step: Node) -> Zoom:
    return Zoom([resized(resizing.to_scale(step["scale"].value, bool(step["keep_ratio"])))])


def _affine(step: Node, height_first: bool = False) -> Zoom:
    border = _pair(step["border"], height_first)

    def by(ratio: float) -> Zooming:
        return lambda sizes: (sizes + 2 * border, np.full_like(sizes, ratio))

    return Zoom([by(ratio) for ratio in _pair(step["scaling_ratio_range"])])


def _crop(step: Node, height_first: bool = False) -> Zoom | None:
    def within(size: Pairs) -> Zooming:
        return lambda sizes: (np.minimum(sizes, size), np.ones_like(sizes))

    size, kind = step["crop_size"], step["crop_type"].value
    if kind == "absolute":
        return Zoom([within(_pair(size, height_first))])
    if kind == "absolute_range":
        return Zoom([within(side) for side in _pair(size)])
    if kind == "relative":
        return Zoom([reframed(_pair(size, height_first))])
    return Zoom([reframed(_pair(size, height_first=True)), reframed(1)]) if kind == "relative_range" else None


def _centre_crop(step: Node, height_first: bool = False) -> Zoom:
    """In test mode it only pads a little."""
    if step["test_mode"]:
        return Zoom()
    return Zoom([framed(_pair(step["crop_size"], height_first) * ratio.value) for ratio in step["ratios"]])


def _albu(step: Node) -> Zoom | None:
    return None if any(ALBU_RESIZES.search(inner.type or "") for inner in step["transforms"].walk()) else Zoom()


def _one_of(key: str, step: Node) -> Zoom | None:
    return Zoom(branches=[branch.each() for branch in step[key]]) if step[key].written else None


def _all_of(step: Node) -> Zoom:
    return Zoom(branches=[step["transforms"].each()])


def _batch_resize(step: Node) -> Zoom:
    """It draws the batch's height, and keeps its aspect ratio."""
    return Zoom([resized(resizing.to_edge(int(side), "height")) for side in _pair(step["random_size_range"])])


def _mmcv_resize(step: Node) -> Zoom | None:
    return None if step["min_size"] else Zoom([resized(outcome) for outcome in mmcv_resizings(step)])


_EVERY_RELEASE: Mapping[str, ZoomDeclaration] = {
    **dict.fromkeys(KEEP_SIZES, lambda step: Zoom()),
    "Albu": _albu,
    "AutoAugment": partial(_one_of, "policies"),
    "Compose": _all_of,
    "Expand": lambda step: Zoom([reframed(ratio) for ratio in _pair(step["ratio_range"])]),
    "MinIoURandomCrop": lambda step: Zoom([reframed(step["min_crop_size"].value), reframed(1)]),
}
MMDET_3: Mapping[str, ZoomDeclaration] = {
    **_EVERY_RELEASE,
    "RandomChoice": partial(_one_of, "transforms"),
    "RandomApply": _all_of,
    "RandomCrop": _crop,
    "RandomCenterCropPad": _centre_crop,
    "FixShapeResize": _fixed_shape,
    "FixScaleResize": _fixed_scale,
    "LetterResize": _letterbox,
    **dict.fromkeys(["Mosaic", "Mosaic9"], _mosaic),
    **dict.fromkeys(["RandomAffine", "YOLOv5RandomAffine"], _affine),
    "PPYOLOERandomCrop": lambda step: Zoom([reframed(ratio) for ratio in _pair(step["scaling"])]),
    "BatchSyncRandomResize": _batch_resize,
    "PPYOLOEBatchRandomResize": lambda step: Zoom([_stretched(side) for side in _pair(step["random_size_range"])]),
}
MMDET_2: Mapping[str, ZoomDeclaration] = {
    **_EVERY_RELEASE,
    "Resize": _mmcv_resize,
    "MultiScaleFlipAug": _all_of,
    "Rotate": lambda step: Zoom() if step["scale"].value == 1 else None,
    "RandomCrop": partial(_crop, height_first=True),
    "RandomCenterCropPad": partial(_centre_crop, height_first=True),
    "Mosaic": partial(_mosaic, height_first=True),
    "RandomAffine": partial(_affine, height_first=True),
}

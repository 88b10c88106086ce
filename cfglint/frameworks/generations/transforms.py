"""The transforms that all frameworks of a generation share, under one name."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

from ...config.node import Node
from ...model.conventions.pipeline import Declaration
from ...model.effect import Dtype, Effect, Fill
from .. import resizing
from ..resizing import sides

if TYPE_CHECKING:
    from ...model.effect import Resizing

CHANNELS_OF_FLAG = {"color": 3, "color_ignore_orientation": 3, "grayscale": 1, "grayscale_ignore_orientation": 1}
IMAGE = ("img",)
VOID = 255


def always(effect: Effect, *names: str) -> dict[str, Declaration]:
    """Returns the declarations of transforms whose effect doesn't depend on their arguments."""
    return dict.fromkeys(names, lambda step: effect)


def fill_from(key: Node) -> Fill | None:
    label = key.get(int)
    return None if label is None else Fill(key, label)


def load_image(step: Node) -> Effect:
    flag, backend = step["color_type"].get(str) or "", step["imdecode_backend"].value
    channels = None if backend == "tifffile" else CHANNELS_OF_FLAG.get(flag)
    dtype: Dtype | None = "uint8" if channels and step["to_float32"].value is False else None
    return Effect(
        "load image",
        sets=IMAGE,
        channels=channels,
        keeps_file_channels=flag == "unchanged" and backend != "tifffile",
        dtype="float" if step["to_float32"] else dtype,
        applies_exif=flag in ("color", "grayscale") and backend in ("cv2", "pillow", None),
    )


def resize_effect(*outcomes: Resizing, moves: bool = False, size_key: Node | None = None) -> Effect:
    """Returns the effect of a resize with these outcomes, which is of unknown size without any."""
    return Effect(
        "resize",
        unknown=() if outcomes else ("size",),
        needs=IMAGE,
        sets=("scale_factor",),
        size=None if size_key is None else sides(size_key),
        size_key=size_key,
        resize=outcomes,
        moves=moves,
    )


def _resize(step: Node) -> Effect:
    scale, factor, keep_ratio = step["scale"], step["scale_factor"], bool(step["keep_ratio"])
    if scale:
        return resize_effect(resizing.to_scale(scale.value, keep_ratio), size_key=None if keep_ratio else scale)
    moves = bool(factor) and bool((np.ravel(factor.value) != 1).any())
    return resize_effect(resizing.by_factor(factor.value, keep_ratio), moves=moves)


def _shortest_edge(step: Node) -> Effect:
    return resize_effect(resizing.to_shortest_edge(step["scale"].value, step["max_size"].value), moves=True)


def _random_resize(step: Node) -> Effect:
    scales, kind = step["scales"].value if step["scales"] else _scales_within(step), step["resize_type"].value
    outcomes = []
    if kind in ("Resize", "mmdet.Resize"):
        outcomes = [resizing.to_scale(scale, bool(step["keep_ratio"])) for scale in scales]
    elif kind == "ResizeShortestEdge":
        outcomes = [resizing.to_shortest_edge(scale, step["max_size"].value) for scale in scales]
    return resize_effect(*outcomes, moves=True)


def _scales_within(step: Node) -> list[Any]:
    scale, ratio_range = step["scale"].value, step["ratio_range"].value
    if ratio_range is None or not isinstance(scale[0], int):
        return list(scale)
    return [[int(side * ratio) for side in scale] for ratio in resizing.extremes(ratio_range)]


def _mmcv_scales(step: Node) -> tuple[list[Any], list[float]]:
    """Returns the scales of a `Resize`, and the ratios to those. Inside `MultiScaleFlipAug` they are the wrapper's."""
    assert step.parent is not None and step.parent.parent is not None
    wrapper = step.parent.parent
    if wrapper.type == "MultiScaleFlipAug":
        scale = wrapper["img_scale"].value
        ratios = np.ravel(wrapper["img_ratios"].value or wrapper["scale_factor"].value or 1.0).tolist()
    else:
        scale, ratios = step["img_scale"].value, resizing.extremes(step["ratio_range"].value or (1.0, 1.0))
    return scale if isinstance(scale, list) else [scale], ratios


def mmcv_resizings(step: Node) -> list[Resizing]:
    """Returns the outcomes of a `Resize` that draws its own scale."""
    return [resizing.by_ratio(one, ratio, bool(step["keep_ratio"])) for one, ratio in product(*_mmcv_scales(step))]


def mmcv_resize(step: Node) -> Effect:
    """A second `Resize` takes over the first one's scale."""
    assert step.parent is not None
    scales, _ = _mmcv_scales(step)
    moves = bool(step["ratio_range"]) or len(scales) > 1
    if step["min_size"] or sum(other.type == "Resize" for other in step.parent) > 1:
        return resize_effect(moves=moves)
    return resize_effect(*mmcv_resizings(step), moves=moves)


def _pad_effect(step: Node, size: tuple[int, int] | None, fill: Fill | None) -> Effect:
    if step["size"] and size is None:
        return Effect("pad", unknown=("size",), needs=IMAGE, fill=fill)
    pad = resizing.padded(size, step["size_divisor"].get(int), bool(step["pad_to_square"]))
    return Effect("pad", needs=IMAGE, size=size, size_key=step["size"], resize=(pad,), fill=fill)


def _pad(step: Node) -> Effect:
    key = step["pad_val"]["seg"]
    fill = Fill(key, VOID) if key.value is None else fill_from(key)
    return _pad_effect(step, sides(step["size"]), fill if step["padding_mode"].value == "constant" else None)


def _mmcv_pad(step: Node) -> Effect:
    """Its `size` is a height and a width, the other way round from that of mmcv 2."""
    size = sides(step["size"])
    return _pad_effect(step, None if size is None else (size[1], size[0]), fill_from(step["seg_pad_val"]))


def _bundle(step: Node) -> Effect:
    return Effect("to tensor", dtype="float" if step["img_to_float"] else None)


def _transpose(step: Node) -> Effect:
    is_channels_first = [axis.value for axis in step["order"]] == [2, 0, 1]
    return Effect("to tensor") if is_channels_first else Effect(unknown=("keys", "size", "channels"))


def strict_collect(step: Node) -> Effect:
    """Returns the effect of a `Collect` that raises on a missing meta key too."""
    keys = [key.value for key in (*step["keys"], *step["meta_keys"]) if key.get(str)]
    return Effect("collect", needs=tuple(keys))


SHARED: Mapping[str, Declaration] = {
    "LoadImageFromFile": load_image,
    **always(Effect("normalize", needs=IMAGE, dtype="float"), "Normalize"),
    **always(Effect("flip", needs=IMAGE, moves=True), "RandomFlip"),
    **always(Effect("crop", unknown=("size",), needs=IMAGE), "RandomCrop"),
    **always(Effect("crop", unknown=("size",)), "CenterCrop"),
    **always(Effect("compose"), "Compose"),
    **always(Effect(), "ToTensor"),
    **always(Effect(unknown=("dtype",)), "PhotoMetricDistortion"),
    **always(Effect(unknown=("channels", "dtype")), "RandomGrayscale"),
    **always(Effect(unknown=("size", "channels", "dtype")), "Albu", "Albumentations"),
}
MMENGINE: Mapping[str, Declaration] = {
    **SHARED,
    "Resize": _resize,
    "ResizeShortestEdge": _shortest_edge,
    "RandomResize": _random_resize,
    "RandomChoiceResize": _random_resize,
    "Pad": _pad,
    **always(Effect(), "RandomChoice", "RandomApply", "ImageToTensor"),
    **always(Effect("pack"), "PackDetInputs", "PackSegInputs", "PackInputs"),
    **always(Effect("test-time copies", unknown=("size",)), "TestTimeAug", "MultiScaleFlipAug"),
    **always(Effect(unknown=("keys", "size", "channels", "dtype")), "KeyMapper", "MultiBranch", "InferencerLoader"),
}
MMCV: Mapping[str, Declaration] = {
    **SHARED,
    "Resize": mmcv_resize,
    "Pad": _mmcv_pad,
    "DefaultFormatBundle": _bundle,
    "Transpose": _transpose,
    **always(Effect("to tensor"), "ImageToTensor"),
    **always(Effect("collect"), "Collect"),
    **always(Effect("test-time copies"), "MultiScaleFlipAug", "WrapFieldsToLists"),
}

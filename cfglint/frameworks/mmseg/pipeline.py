"""The pipeline conventions of mmseg, with what its transforms need and do."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

import numpy as np

from ...config.node import Node
from ...model.conventions.pipeline import Declaration, ModelInputs
from ...model.effect import Effect
from .. import resizing
from ..generations import transforms as shared
from ..generations.pipeline import MMCV, MMENGINE
from ..generations.transforms import IMAGE, always, fill_from
from .transforms import may_relabel

PREPROCESSOR = "SegDataPreProcessor"


def _crop(step: Node) -> Effect:
    """Its `crop_size` is a height and a width."""
    crop_size = step["crop_size"].value
    return Effect("crop", needs=IMAGE, resize=(lambda sizes, _: np.minimum(sizes, resizing.pair(crop_size)[::-1]),))


def _to_multiple(step: Node) -> Effect:
    divisor = step["size_divisor"].value
    return Effect("resize", resize=(lambda sizes, _: resizing.rounded_up(sizes, divisor),))


def _rotate(step: Node) -> Effect:
    fill = fill_from(step["seg_pad_val"])
    return Effect("warp", unknown=("size",) if step["auto_bound"] else (), moves=True, fill=fill)


def _mosaic(step: Node) -> Effect:
    fill = fill_from(step["seg_pad_val"])
    return Effect("mix", unknown=("size", "dtype"), needs_wrapper="MultiImageMixDataset", moves=True, fill=fill)


def _preprocessing(preprocessor: Node, is_training: bool) -> Effect:
    """Its `size` is a height and a width, to which it pads and never shrinks."""
    if preprocessor.type != PREPROCESSOR or not preprocessor.is_upstream:
        return Effect(unknown=("size",))
    padding = preprocessor if is_training else preprocessor["test_cfg"]
    size, fill = resizing.sides(padding["size"]), fill_from(padding["seg_pad_val"])
    if size is not None:
        return Effect("pad", resize=(resizing.padded((size[1], size[0])),), fill=fill)
    if padding["size"]:
        return Effect("pad", unknown=("size",), fill=fill)
    return Effect("pad", resize=(resizing.padded(divisor=padding["size_divisor"].get(int)),), fill=fill)


_TRANSFORMS: Mapping[str, Declaration] = {
    "mmseg.RandomCrop": _crop,
    "ResizeToMultiple": _to_multiple,
    "RandomRotate": _rotate,
    "RandomMosaic": _mosaic,
    "RandomCutOut": lambda step: Effect(fill=fill_from(step["seg_fill_in"])),
    **always(Effect("warp", unknown=("size", "dtype"), moves=True), "RandomRotFlip"),
    **always(Effect(sets=("gt_edge_map",)), "GenerateEdge"),
    **always(Effect(unknown=("dtype",), needs_channels=3), "PhotoMetricDistortion"),
    **always(Effect(unknown=("dtype",)), "CLAHE", "Rerange", "AdjustGamma"),
    **always(Effect(unknown=("channels", "dtype")), "RGB2Gray"),
    **always(Effect(unknown=("size", "channels", "dtype")), "ConcatCDInput"),
}
_INPUTS = ModelInputs(plain_models=("EncoderDecoder",), halving_backbones=("UNet",), edge_heads=("PIDHead",))

MMSEG_1 = replace(
    MMENGINE,
    transforms={
        **shared.MMENGINE,
        **_TRANSFORMS,
        **always(Effect("load annotations", sets=("gt_seg_map",)), "LoadAnnotations"),
    },
    may_relabel=may_relabel,
    preprocessing=_preprocessing,
    path_datasets=("BaseSegDataset",),
    packer="PackSegInputs",
    undone=("resize", "flip"),
    mask_key="gt_seg_map",
    mask_folder=("data_prefix", "seg_map_path"),
    listing_method="load_data_list",
    inputs=replace(_INPUTS, plain_preprocessors=(PREPROCESSOR,), padding_preprocessor=PREPROCESSOR),
)
MMSEG_0 = replace(
    MMCV,
    transforms={
        **shared.MMCV,
        **_TRANSFORMS,
        "Collect": shared.strict_collect,
        **always(Effect("load annotations", sets=("gt_semantic_seg",)), "LoadAnnotations"),
    },
    may_relabel=may_relabel,
    path_datasets=("CustomDataset",),
    test_wrapper="MultiScaleFlipAug",
    undone=("resize", "flip", "pad"),
    mask_key="gt_semantic_seg",
    mask_folder=("ann_dir",),
    listing_method="load_annotations",
    inputs=_INPUTS,
)

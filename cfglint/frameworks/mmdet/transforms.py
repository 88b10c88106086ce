"""What the transforms of mmdet and mmyolo need and do."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Mapping

import numpy as np

from ...config.node import Node
from ...model.conventions.pipeline import Declaration, Target
from ...model.effect import Effect, MaskForm, MaskLimit
from .. import resizing
from ..effects import ANNOTATION_KEYS
from ..generations import transforms as shared
from ..generations.transforms import IMAGE, always
from ..resizing import sides

if TYPE_CHECKING:
    from ...model.effect import Sizes

MIXING_WRAPPER = "MultiImageMixDataset"
ALBU_KEEPS_SIZE = ("Blur", "MedianBlur", "ToGray", "CLAHE")
MIX = Effect("mix", unknown=("size", "dtype"), moves=True)
COPY_PASTE = Effect("mix", unknown=("size", "dtype"), mask_limit="needs bitmaps", needs_wrapper=MIXING_WRAPPER)


def load_annotations(targets: tuple[Target, ...], step: Node, needs_image_for_masks: bool = False) -> Effect:
    undecided = [target.key for target in targets if step[target.switch].value is not False]
    if step["mask2bbox"] or step["with_keypoints"]:
        undecided.append("gt_bboxes")
    masks: MaskForm | None = None
    if step["with_mask"] and step["poly2mask"].get(bool) is not None:
        masks = "bitmap" if step["poly2mask"] else "polygon"
    return Effect(
        "load annotations",
        needs=IMAGE if needs_image_for_masks and step["with_mask"] else (),
        sets=tuple(target.key for target in targets if step[target.switch]),
        may_set=frozenset(undecided),
        masks=masks,
    )


def _albu(step: Node) -> Effect:
    keeps_size = all(inner.type in ALBU_KEEPS_SIZE for inner in step["transforms"])
    return Effect(unknown=("channels", "dtype") if keeps_size else ("size", "channels", "dtype"))


def _square(key: Node) -> int | None:
    """Returns the side, if both are equal. Releases differ on whether the width or the height comes first."""
    values = [side.get(int) for side in key]
    return values[0] if len(values) == 2 and values[0] == values[1] else None


def _mosaic(step: Node) -> Effect:
    """A mosaic is twice its scale."""
    side = _square(step["img_scale"])
    if side is None or sides(step["img_scale"]) is None or step["prob"].value != 1:
        return Effect("mix", unknown=("size",), moves=True)
    return Effect("mix", size=(2 * side, 2 * side), size_key=step["img_scale"], moves=True)


def _mmdet_mosaic(step: Node) -> Effect:
    return replace(_mosaic(step), mask_limit="not mixed", needs_wrapper=MIXING_WRAPPER)


def _from_yolo_dataset(step: Node, effect: Effect = MIX) -> Effect:
    """A mix of mmyolo draws its other images from the dataset, unless it keeps a cache of its own."""
    return effect if step["use_cached"] else replace(effect, needs_dataset="BatchShapePolicyDataset")


def _affine(step: Node, mask_limit: MaskLimit | None = None) -> Effect:
    border = _square(step["border"])
    if border is None:
        return Effect("warp", unknown=("size",), mask_limit=mask_limit, moves=True)
    return Effect("warp", mask_limit=mask_limit, resize=(lambda sizes, _: sizes + 2 * border,), moves=True)


def _copy_paste(step: Node) -> Effect:
    return COPY_PASTE if step["paste_by_box"] else replace(COPY_PASTE, needs=("gt_masks",))


def _keep_ratio_resize(step: Node) -> Effect:
    def resize(sizes: Sizes, _: Sizes) -> Sizes:
        truncated: Sizes = (sizes * resizing.fitting_factor(sizes, resizing.pair(step["scale"].value))).astype(np.int64)
        return truncated

    return shared.resize_effect(resize)


def _letterbox(step: Node) -> Effect:
    """It multiplies an earlier resize's `scale_factor` by its own, where the others replace it."""
    size = None if step["use_mini_pad"] else sides(step["scale"])
    is_stretched = step["stretch_only"] and not step["use_mini_pad"]
    return Effect(
        "resize",
        unknown=("size",) if size is None else (),
        needs=IMAGE,
        mask_limit="needs polygons",
        sets=() if is_stretched else ("pad_param",),
        size=size,
        size_key=step["scale"],
    )


def _remove(step: Node) -> Effect:
    return Effect(removes=tuple(key.value for key in (step["keys"], *step["keys"]) if key.get(str)))


def _single_resize(step: Node) -> Effect:
    """mmdet 2's asserts that no other has run, unless it is told to override that one."""
    effect = shared.mmcv_resize(step)
    return replace(effect, refuses=("scale_factor",)) if step["override"].value is False else effect


def _pad(step: Node) -> Effect:
    """mmdet 2's takes the label in `pad_val`. Without one there, releases differ on what it writes."""
    return replace(shared.MMCV["Pad"](step), fill=shared.fill_from(step.at("pad_val.seg")))


_MMDET: Mapping[str, Declaration] = {
    "Albu": _albu,
    "mmdet.Mosaic": _mmdet_mosaic,
    "RandomAffine": partial(_affine, mask_limit="raises"),
    **always(Effect(), "FilterAnnotations", "LoadProposals"),
    **always(Effect(unknown=("dtype",)), "YOLOXHSVRandomAug"),
    **always(Effect("crop", unknown=("size",), needs=IMAGE, moves=True), "RandomCrop"),
    **always(Effect("crop", unknown=("size", "dtype"), moves=True), "MinIoURandomCrop"),
    **always(Effect("warp", unknown=("size", "dtype"), moves=True), "Expand"),
    **always(Effect("warp", unknown=("size", "dtype"), mask_limit="not moved", moves=True), "RandomShift"),
    **always(Effect(unknown=("size", "dtype"), mask_limit="raises"), "RandomCenterCropPad"),
    **always(replace(MIX, mask_limit="not mixed", needs_wrapper=MIXING_WRAPPER), "mmdet.MixUp"),
}
_MMYOLO: Mapping[str, Declaration] = {
    "BaseMixImageTransform": _from_yolo_dataset,
    "mmyolo.Mosaic": lambda step: _from_yolo_dataset(step, _mosaic(step)),
    "Mosaic9": partial(_from_yolo_dataset, effect=replace(MIX, mask_limit="not mixed")),
    "YOLOXMixUp": partial(_from_yolo_dataset, effect=replace(MIX, mask_limit="not mixed")),
    "YOLOv5MixUp": partial(_from_yolo_dataset, effect=replace(MIX, unknown=("dtype",))),
    "YOLOv5RandomAffine": _affine,
    "YOLOv5KeepRatioResize": _keep_ratio_resize,
    "LetterResize": _letterbox,
    "RemoveDataElement": _remove,
    **always(Effect(needs_dtype="uint8"), "YOLOv5HSVRandomAug"),
    **always(Effect(unknown=("dtype",)), "PPYOLOERandomDistort"),
    **always(Effect("crop", unknown=("size", "dtype"), moves=True), "PPYOLOERandomCrop"),
    **always(Effect(unknown=("dtype",), mask_limit="needs polygons"), "YOLOv5CopyPaste"),
    **always(Effect(mask_limit="needs polygons", masks="tensor"), "Polygon2Mask"),
}
MMDET_3: Mapping[str, Declaration] = {
    **shared.MMENGINE,
    **_MMDET,
    **_MMYOLO,
    "CachedMosaic": _mosaic,
    "mmdet.CopyPaste": _copy_paste,
    **always(MIX, "CachedMixUp"),
    **always(Effect("warp", unknown=("size", "dtype"), moves=True), "GeomTransform"),
    **always(Effect(may_set=ANNOTATION_KEYS), "LoadEmptyAnnotations"),
}
MMDET_1: Mapping[str, Declaration] = {**shared.MMCV, **_MMDET}
MMDET_2: Mapping[str, Declaration] = {
    **MMDET_1,
    "Resize": _single_resize,
    "Pad": _pad,
    "Collect": shared.strict_collect,
    **always(COPY_PASTE, "mmdet.CopyPaste"),  # It makes masks from the boxes unasked.
}

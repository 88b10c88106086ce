"""Transforms that don't suit the masks or pixels that reach them."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.detectors import MASK_HEADS, class_of, parts
from .pipelines import Pipeline, pipelines

REJECT_MASKS = ("mmdet.RandomAffine", "mmyolo.RandomAffine", "mmdet.RandomCenterCropPad")
MIX_ONLY_BOXES = ("mmdet.Mosaic", "mmdet.MixUp", "mmyolo.Mosaic9", "mmyolo.YOLOXMixUp")
NEED_POLYGONS = ("mmyolo.LetterResize", "mmyolo.YOLOv5CopyPaste", "mmyolo.Polygon2Mask")
KEEP_FLOATS = ("LoadImageFromFile", "LoadAnnotations", "Resize", "RandomFlip", "Mosaic", "YOLOv5RandomAffine")
RAISES = "it raises on the first sample that it changes"


@rule("augmentation-unsupported", follows=["mixing-unsupported", "pipeline-order", "pipeline-for-other-split"])
def augmentation_unsupported(job: Job) -> Iterator[Problem]:
    """A training transform can't take the masks or pixels that reach it, or lacks the masks that it needs.

    ## Why it matters

    `Mosaic`, `MixUp` and `RandomShift` move the image and the boxes, and leave the masks where they were.
    `RandomAffine` raises on any mask. `CopyPaste` needs bitmaps, and mmyolo's transforms need polygons.
    `YOLOv5HSVRandomAug` raises on an image that was loaded as floats.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline[1].with_mask = True
    _base_.train_dataloader.dataset.pipeline.insert(2, dict(type='RandomAffine'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline.insert(2, dict(type='RandomAffine'))
    ```
    """
    for pipeline in pipelines(job) if job.task == "detection" else ():
        steps = pipeline.top_steps if pipeline.is_training and pipeline.is_stock else ()
        yield from [problem for step in steps if step["prob"].value != 0 for problem in _check(job, pipeline, step)][:1]


def _check(job: Job, pipeline: Pipeline, step: Node) -> Iterator[Problem]:
    loader = pipeline.mask_loader(step)
    fault = _without_masks(job, pipeline, step) if loader is None else _with_masks(job, step, loader)
    fault = fault or _on_floats(pipeline, step)
    if fault:
        what, otherwise, advice = fault
        related = [] if loader is None else [("the masks are loaded here", loader["with_mask"])]
        summary = f"{step.type} in {pipeline.name} {what}"
        yield Problem("error", summary, step, (), otherwise, advice, about=[pipeline.node], related=related)


def _on_floats(pipeline: Pipeline, step: Node) -> tuple[str, str, str] | None:
    """Some steps change the type of the pixels, so only those that are known not to may come between."""
    loader = pipeline.first("LoadImageFromFile")
    if class_of(step) != "mmyolo.YOLOv5HSVRandomAug" or loader is None or not loader["to_float32"]:
        return None
    if all(other.is_a(*KEEP_FLOATS) for other in pipeline.before(step)):
        return "needs 8-bit pixels, and is given floats", RAISES, f"set to_float32=False in {loader.key}"
    return None


def _without_masks(job: Job, pipeline: Pipeline, step: Node) -> tuple[str, str, str] | None:
    """mmdet 2's CopyPaste makes masks from the boxes unasked."""
    loaders = [other for other in pipeline.before(step) if other.is_a("LoadAnnotations")]
    lacks_them = bool(loaders) and all(loader["with_mask"].value is False for loader in loaders)
    if job.framework.era == 3 and class_of(step) == "mmdet.CopyPaste" and lacks_them and not step["paste_by_box"]:
        return "needs masks, and none are loaded", RAISES, "set paste_by_box=True, or with_mask=True in LoadAnnotations"
    return None


def _with_masks(job: Job, step: Node, loader: Node) -> tuple[str, str, str] | None:
    kind, are_learned, are_bitmaps = class_of(step), bool(parts(job, *MASK_HEADS)), loader["poly2mask"].value
    advice = "take the step out" if are_learned else "set with_mask=False: no head learns from the masks"
    if kind in REJECT_MASKS:
        return "supports only boxes, and is given masks", RAISES, advice
    if kind in MIX_ONLY_BOXES and (are_learned or job.framework.era == 3):
        if are_learned and job.framework.era == 3 and kind in MIX_ONLY_BOXES[:2]:
            advice = f"use Cached{step.type}, which mixes masks too"
        return (
            "mixes the boxes and not the masks",
            "training stops with an IndexError, as boxes outnumber masks",
            advice,
        )
    if kind == "mmdet.RandomShift" and are_learned:
        return "moves the image and not the masks", "the mask head learns from masks that miss their objects", advice
    if kind == "mmdet.CopyPaste" and are_bitmaps is False:
        return "needs bitmap masks, and is given polygons", RAISES, f"set poly2mask=True in {loader.key}"
    if kind in NEED_POLYGONS and are_bitmaps is True:
        return "needs polygons, and is given bitmap masks", RAISES, f"set poly2mask=False in {loader.key}"
    return None

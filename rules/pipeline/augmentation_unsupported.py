"""Transforms that don't suit the masks or pixels that reach them."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Job, Node, Problem, Step, Trace, rule

from .pipelines import conventions_of, known_traces, mask_heads, name_of

RAISES = "it raises on the first sample that it changes"


class Fault(NamedTuple):
    what: str
    otherwise: str
    advice: str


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
    for trace in known_traces(job):
        problem = _first_problem(job, trace) if trace.is_training else None
        if problem is not None:
            yield problem


def _first_problem(job: Job, trace: Trace) -> Problem | None:
    for step in trace.steps:
        if step.is_nested or not step.effect.is_on:
            continue
        loader = step.before.keys.get("gt_masks")
        fault = _without_masks(trace, step) if loader is None else _with_masks(job, step, loader)
        fault = fault or _on_floats(trace, step)
        if fault is not None:
            return Problem(
                "error",
                f"{step.name} in {name_of(trace)} {fault.what}",
                at=step.node,
                otherwise=fault.otherwise,
                help=fault.advice,
                about=[trace.node],
                related=[] if loader is None else [("the masks are loaded here", loader["with_mask"])],
            )
    return None


def _on_floats(trace: Trace, step: Step) -> Fault | None:
    if step.effect.needs_dtype != "uint8" or step.before.dtype != "float":
        return None
    source = next(earlier for earlier in trace.steps if earlier.effect.dtype == "float")
    is_loader = source.effect.role == "load image"
    advice = f"set to_float32=False in {source.node.key}" if is_loader else f"move it before {source.name}"
    return Fault("needs 8-bit pixels, and is given floats", RAISES, advice)


def _without_masks(trace: Trace, step: Step) -> Fault | None:
    if "gt_masks" not in step.effect.needs or not step.before.lacks("gt_masks"):
        return None
    if not any(earlier.effect.role == "load annotations" for earlier in trace.before(step)):
        return None
    advice = "with_mask=True in LoadAnnotations"
    if step.node["paste_by_box"].value is False:
        advice = f"paste_by_box=True, or {advice}"
    return Fault("needs masks, and none are loaded", RAISES, f"set {advice}")


def _with_masks(job: Job, step: Step, loader: Node) -> Fault | None:
    limit, conventions = step.effect.mask_limit, conventions_of(job)
    if limit is None:
        return None
    are_learned = bool(mask_heads(job))
    advice = "take the step out" if are_learned else "set with_mask=False: no head learns from the masks"
    if limit == "raises":
        return Fault("supports only boxes, and is given masks", RAISES, advice)
    if limit == "not mixed" and (are_learned or conventions.packs_every_target):
        if are_learned and f"Cached{step.name}" in conventions.transforms:
            advice = f"use Cached{step.name}, which mixes masks too"
        harm = "training stops with an IndexError, as boxes outnumber masks"
        return Fault("mixes the boxes and not the masks", harm, advice)
    if limit == "not moved" and are_learned:
        harm = "the mask head learns from masks that miss their objects"
        return Fault("moves the image and not the masks", harm, advice)
    if limit == "needs bitmaps" and step.before.masks == "polygon":
        return Fault("needs bitmap masks, and is given polygons", RAISES, f"set poly2mask=True in {loader.key}")
    if limit == "needs polygons" and step.before.masks == "bitmap":
        return Fault("needs polygons, and is given bitmap masks", RAISES, f"set poly2mask=False in {loader.key}")
    return None

from __future__ import annotations

from itertools import islice
from typing import Iterator

import numpy as np

from cfglint.plugin import Job, Problem, Shapes, Step, Trace, rule, traces

from ..common import split_word
from ..shared.shapes import final_shapes, spelled
from .mask_size_mismatch import SHAPES_DIFFER, is_compared
from .pipelines import conventions_of

WRONG_PIXELS = "the labels lie on the wrong pixels"


@rule("mask-misaligned", follows=["pipeline-order"])
def mask_misaligned(job: Job) -> Iterator[Problem]:
    """The order of a pipeline moves an image without its mask, or a mask away from the prediction.

    ## Why it matters

    A transform moves only what is already loaded. In training, `LoadAnnotations` must come before every flip, crop
    and resize, and `GenerateEdge` after them. In mmseg 1's evaluation it must come after them: the prediction is
    brought back to the original image, and the mask is not.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.val_dataloader.dataset.pipeline.insert(2, dict(type='Resize', scale=(96, 96)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.val_dataloader.dataset.pipeline.insert(1, dict(type='Resize', scale=(96, 96)))
    ```
    """
    if job.task != "segmentation":
        return
    for trace in traces(job):
        if trace.is_training:
            yield from islice(_in_training(job, trace), 1)
        elif is_compared(job, trace.dataset):
            yield from islice(_in_evaluation(job, trace), 1)


def _last_setter(trace: Trace, key: str | None) -> Step | None:
    """Returns the last step that sets the key, if there is one."""
    return next((step for step in reversed(trace.steps) if key in step.effect.sets), None)


def _active(steps: tuple[Step, ...]) -> list[Step]:
    return [step for step in steps if step.is_known and step.effect.is_on]


def _changes(step: Step, end: Shapes | None) -> bool | None:
    """Returns whether the step moves any pixel; None if that depends on sizes that can't be followed to the end."""
    if step.effect.role not in ("resize", "crop", "pad"):
        return step.effect.moves
    return None if end is None or step.after.shapes is None else bool(step.after.shapes.changed.any())


def _in_training(job: Job, trace: Trace) -> Iterator[Problem]:
    end = final_shapes(job, trace)
    loader, edges = _last_setter(trace, conventions_of(job).mask_key), _last_setter(trace, "gt_edge_map")
    if loader is not None:
        # The loss resizes the prediction to the mask, which makes up for a plain resize of the image.
        is_uneven = end is not None and (end.misaligned.any() or len(np.unique(end.mask - end.image, axis=0)) > 1)
        for step in _active(trace.before(loader)):
            changes = _changes(step, end)
            if changes is None or (changes and (is_uneven or step.effect.role != "resize")):
                summary = f"{step.name} comes before {loader.name}, so it moves the training image and not its mask"
                yield _problem(trace, step, summary, WRONG_PIXELS, f"put {loader.name} before it", bool(changes))
    if edges is not None:
        for step in _active(trace.after(edges)):
            changes = _changes(step, end)
            if changes is not False:
                summary = f"{step.name} comes after {edges.name}, and doesn't move the edge map"
                yield _problem(trace, step, summary, WRONG_PIXELS, f"put {edges.name} after it", bool(changes))


def _in_evaluation(job: Job, trace: Trace) -> Iterator[Problem]:
    """Where the masks are loaded outside the pipeline, every step up to `Collect` changes only the image."""
    conventions, end, split = conventions_of(job), final_shapes(job, trace), split_word(trace.dataset)
    loader = trace.first("collect") or _last_setter(trace, conventions.mask_key)
    if loader is None:
        return
    for step in _active(trace.after(loader)):
        summary = f"{step.name} comes after LoadAnnotations, so it changes the {split} masks"
        advice = f"put LoadAnnotations after {step.name}" if step.effect.role == "resize" else f"take {step.name} out"
        if step.effect.role == "flip":
            yield _problem(trace, step, summary, "the prediction is flipped back, and the mask is not", advice)
        elif end is not None and not step.effect.keeps_size and _changes(step, end):
            example = _resized_mask(trace, end)
            if example is not None:
                yield _problem(trace, step, summary, SHAPES_DIFFER, advice, details=(example,))
    for step in _active(trace.before(loader)):
        if step.effect.role not in conventions.undone and _changes(step, end):
            is_pad = step.effect.role == "pad"
            advice = "pad with model.data_preprocessor.test_cfg" if is_pad else f"take {step.name} out"
            summary = f"{step.name} changes the {split} images, and nothing undoes it in the prediction"
            yield _problem(trace, step, summary, "the scores are too low", advice, is_certain=not is_pad)


def _resized_mask(trace: Trace, end: Shapes) -> str | None:
    """Returns the words for one mask that the pipeline gives another size than its prediction's, or None."""
    moved = (end.mask != end.loaded).any(axis=1) & (end.mask != end.stored).any(axis=1)
    if not moved.any():
        return None
    row = int(moved.argmax())
    file = trace.dataset.sample_file(end.first_sample(row))
    return f"{file} becomes {spelled(end.mask[row])}, but its prediction is {spelled(end.loaded[row])}"


def _problem(
    trace: Trace,
    step: Step,
    summary: str,
    otherwise: str,
    advice: str,
    is_certain: bool = True,
    details: tuple[str, ...] = (),
) -> Problem:
    return Problem(
        "error" if is_certain else "warning",
        summary,
        at=step.node["type"],
        details=details,
        otherwise=otherwise,
        help=advice,
        about=[trace.dataset.node],
        silent=True,
    )

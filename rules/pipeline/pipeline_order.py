"""Steps in the wrong place of a pipeline, or in the wrong split's."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, islice
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, Step, Trace, rule, traces

from .pipelines import array_steps_after_tensor, conventions_of, known_traces, moves_at_random, name_of


@rule("pipeline-order", follows=["pipeline-for-other-split", "mixing-unsupported"])
def pipeline_order(job: Job) -> Iterator[Problem]:
    """A step stands on the wrong side of the one that loads the image or the annotations, or that packs them.

    ## Why it matters

    A transform moves only the boxes that are already loaded. In training, boxes loaded after a resize or a flip no
    longer lie on their objects. In mmdet 3's validation it is the other way round: predictions are put back on the
    original image, so `VOCMetric` needs boxes that were loaded after the resize. A second resize there hides the first
    one's `scale_factor`. None of these mistakes raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(pipeline=[
        dict(type='LoadImageFromFile'), dict(type='Resize', scale=(128, 128)), dict(type='LoadAnnotations'),
        dict(type='PackDetInputs')]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(pipeline=[
        dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='Resize', scale=(128, 128)),
        dict(type='PackDetInputs')]))
    ```
    """
    for trace in known_traces(job):
        checks = [_outside_the_ends(trace)]
        if job.task == "detection":  # `mask-misaligned` asks the same of a segmenter.
            checks += [_boxes_left_behind(trace), _scored_boxes_resized(job, trace), _second_resize(job, trace)]
        if job.task != "classification":  # `collected-input-invalid` asks the same of a classifier.
            checks.append(_after_tensor(trace))
        yield from islice(chain(*checks, _refused(trace)), 1)


def _misplaced(trace: Trace, step: Step, side: str, other: Node, harm: str, is_certain: bool = True) -> Problem:
    return Problem(
        "error" if is_certain else "warning",
        f"{step.name} comes {side} {other.type} in {name_of(trace)}",
        at=step.node,
        otherwise=harm,
        help=f"move it {'before' if side == 'after' else 'after'} {other.type}",
        about=[trace.node],
        related=[(f"{other.type} is here", other)],
        silent=True,
    )


def _outside_the_ends(trace: Trace) -> Iterator[Problem]:
    loader, packer = trace.first("load image"), trace.first("pack")
    for step in trace.steps:
        if step.is_nested:
            continue
        if loader is not None and "img" in step.effect.needs and step.before.lacks("img"):
            yield _misplaced(trace, step, "before", loader.node, "it raises or is skipped: there is no image yet")
        if packer is not None and not packer.is_nested and step.before.packed_by == packer.node:
            yield _misplaced(
                trace, step, "after", packer.node, "it raises or has no effect, since the sample is packed"
            )


def _boxes_left_behind(trace: Trace) -> Iterator[Problem]:
    loader = trace.first("load annotations")
    if loader is None or not trace.is_training:
        return
    harm = "the image moves and its boxes don't, so the model learns from wrong boxes"
    for step in trace.before(loader):
        if (moves_at_random(step) or step.effect.role == "resize") and step.moves is not False:
            yield _misplaced(trace, loader, "after", step.node, harm, is_certain=bool(step.moves))


def _scored_boxes_resized(job: Job, trace: Trace) -> Iterator[Problem]:
    loader = trace.first("load annotations")
    kinds = [kind for target in conventions_of(job).targets for kind in target.metrics]
    metrics = [part.node for part in job.evaluators if part.split == trace.dataset.split and part.node.is_a(*kinds)]
    if loader is None or not metrics:
        return
    harm = f"{metrics[0].type} compares resized boxes with predictions on the original image, so mAP collapses"
    for step in trace.after(loader):
        if step.effect.role == "resize" and step.moves is not False:
            yield _misplaced(trace, loader, "before", step.node, harm, is_certain=bool(step.moves))


def _second_resize(job: Job, trace: Trace) -> Iterator[Problem]:
    resizes = [step for step in trace.with_role("resize") if not step.is_nested]
    if trace.is_training or len(resizes) < 2 or not conventions_of(job).undoes_only_last_resize:
        return
    first, last = resizes[0], resizes[-1]
    rescales = _rescales(first)
    if "scale_factor" in last.effect.sets and rescales is not False:
        harm = "only the last resize is undone, so the predictions are scored at the wrong scale"
        problem = _misplaced(trace, last, "after", first.node, harm, is_certain=bool(rescales))
        yield replace(problem, help="resize once in this pipeline")


def _rescales(step: Step) -> bool | None:
    """Returns whether a resize scales any image; None if unknown. A letterbox only pads an image that just fits."""
    shapes, size = step.before.shapes, step.effect.size
    if "pad_param" not in step.effect.sets or shapes is None or size is None:
        return step.moves
    just_fits = (shapes.image <= size).all(axis=1) & (shapes.image == size).any(axis=1)
    return not just_fits.all()


def _after_tensor(trace: Trace) -> Iterator[Problem]:
    harm = "it raises, since the image is no longer an array"
    for step, converter in array_steps_after_tensor(trace):
        yield _misplaced(trace, step, "after", converter, harm)


def _refused(trace: Trace) -> Iterator[Problem]:
    for step in trace.with_role("resize"):
        earlier = step.before.keys.get("scale_factor")
        if earlier is not None and "scale_factor" in step.effect.refuses and not step.is_nested:
            problem = _misplaced(trace, step, "after", earlier, '"scale and scale_factor cannot be both set" is raised')
            yield replace(problem, help="set override=True in the later one")


@rule("pipeline-for-other-split")
def pipeline_for_other_split(job: Job) -> Iterator[Problem]:
    """A detector's validation has a training pipeline, or its training has a test pipeline.

    ## Why it matters

    mmdet 3 doesn't undo a random flip or crop before it scores, so the scores are wrong. mmdet 2 gives a test
    pipeline no annotations and expects `MultiScaleFlipAug`'s lists from it, so the first validation raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(pipeline=_base_.train_dataloader.dataset.pipeline))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    if job.task != "detection":
        return
    conventions = conventions_of(job)
    if conventions.test_wrapper is not None:
        for trace in known_traces(job):
            yield from _against_test_mode(trace, conventions.test_wrapper)
    elif conventions.undoes_only_last_resize:
        for trace in traces(job):
            yield from _augmented_in_evaluation(trace)


def _for_other_split(trace: Trace, what: str, otherwise: str) -> Problem:
    advice = f"give this split the {'training' if trace.is_training else 'test'} pipeline"
    return Problem("error", f"{name_of(trace)} {what}", at=trace.node, otherwise=otherwise, help=advice, silent=True)


def _augmented_in_evaluation(trace: Trace) -> Iterator[Problem]:
    step = next(filter(moves_at_random, trace.steps), None)
    if step is not None and not trace.is_training and trace.first("test-time copies") is None:
        harm = "predictions on moved images are scored against the originals"
        yield _for_other_split(trace, f"has {step.name}, which is for training", harm)


def _against_test_mode(trace: Trace, wrapper: str) -> Iterator[Problem]:
    has_wrapper = trace.first("test-time copies") is not None
    if trace.is_training:
        if has_wrapper:
            yield _for_other_split(trace, f"has {wrapper}, which is for testing", "the first batch raises")
        return
    definition = trace.dataset.node.definition
    supplier = definition.owner("prepare_test_img") if definition else None
    if trace.first("load annotations") and supplier and supplier.name == "CustomDataset":
        harm = "evaluation stops with KeyError: 'ann_info'"
        yield _for_other_split(trace, "has LoadAnnotations, but test mode supplies none", harm)
    elif not has_wrapper:
        yield _for_other_split(trace, f"has no {wrapper}", 'evaluation stops with "imgs must be a list"')

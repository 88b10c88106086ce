"""Steps in the wrong place of a pipeline, or in the wrong split's."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.detectors import class_of
from .pipelines import RESIZES, Pipeline, is_random_move, pipelines, resizes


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
    for pipeline in pipelines(job) if job.task != "other" else ():
        checks = [_ends, *([_annotations, _tensors, _second_resize, _scale_taken] if job.task == "detection" else [])]
        yield from [problem for check in checks if pipeline.is_stock for problem in check(job, pipeline)][:1]


def _misplaced(pipeline: Pipeline, step: Node, side: str, other: Node, harm: str, is_certain: bool = True) -> Problem:
    return Problem(
        "error" if is_certain else "warning",
        f"{step.type} comes {side} {other.type} in {pipeline.name}",
        at=step,
        otherwise=harm,
        help=f"move it {'before' if side == 'after' else 'after'} {other.type}",
        about=[pipeline.node],
        related=[(f"{other.type} is here", other)],
    )


def _ends(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    top = pipeline.top_steps
    loader = next((step for step in top if step.is_a("LoadImageFromFile")), None)
    packer = next((step for step in top if step.is_a("PackDetInputs", "PackSegInputs", "PackInputs")), None)
    for position, step in enumerate(top):
        needs_image = step.is_a(*RESIZES, "RandomFlip", "RandomCrop", "Pad", "Normalize", "RandomResizedCrop")
        needs_image |= job.task == "detection" and step.is_a("LoadAnnotations") and _needs_shape(job, step)
        if loader is not None and needs_image and position < top.index(loader):
            yield _misplaced(pipeline, step, "before", loader, "it raises, since there is no image yet")
        if packer is not None and position > top.index(packer):
            yield _misplaced(pipeline, step, "after", packer, "it raises or has no effect, since the sample is packed")


def _needs_shape(job: Job, loader: Node) -> bool:
    return job.framework.era == 3 and bool(loader["with_mask"])


def _annotations(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    loader = pipeline.first("LoadAnnotations")
    if loader is None or "pre_transform" in loader.path:
        return
    earlier = pipeline.before(loader)
    if pipeline.is_training:
        for step in earlier:
            moves = is_random_move(step) or (step.is_a(*RESIZES) and resizes(pipeline.dataset, step))
            if moves is not False:
                harm = "the image moves and its boxes don't, so the model learns from wrong boxes"
                yield _misplaced(pipeline, loader, "after", step, harm, moves is True)
    elif any(part.split == pipeline.dataset.split and part.node.is_a("VOCMetric") for part in job.evaluators):
        for step in (step for step in pipeline.steps if step not in earlier and step.is_a(*RESIZES)):
            moves = resizes(pipeline.dataset, step)
            if moves is not False:
                harm = "VOCMetric compares resized boxes with predictions on the original image, so mAP collapses"
                yield _misplaced(pipeline, loader, "before", step, harm, moves is True)


def _second_resize(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """Only LetterResize multiplies its `scale_factor` by the one before."""
    steps = [step for step in pipeline.top_steps if step.is_a(*RESIZES)]
    if job.framework.era < 3 or pipeline.is_training or len(steps) < 2 or steps[-1].is_a("LetterResize"):
        return
    moves = resizes(pipeline.dataset, steps[0])
    if moves is not False:
        harm = "only the last resize is undone, so the predictions are scored at the wrong scale"
        problem = _misplaced(pipeline, steps[-1], "after", steps[0], harm, moves is True)
        yield replace(problem, help="resize once in this pipeline")


def _scale_taken(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """mmdet 2's Resize asserts that no other has run, unless it is told to override that one."""
    steps = [step for step in pipeline.top_steps if class_of(step) == "mmdet.Resize"] if job.framework.era == 2 else []
    for step in (step for step in steps[1:] if step["override"].value is False):
        problem = _misplaced(pipeline, step, "after", steps[0], '"scale and scale_factor cannot be both set" is raised')
        yield replace(problem, help="set override=True in the later one")


def _tensors(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """In mmdet 2, the image is no array any more once it is bundled or collected."""
    last = pipeline.first("DefaultFormatBundle", "ImageToTensor", "Collect") if job.framework.era == 2 else None
    for step in pipeline.steps[pipeline.steps.index(last) :] if last is not None else ():
        if last is not None and (step.is_a("Resize", "Normalize", "Pad") or is_random_move(step)):
            yield _misplaced(pipeline, step, "after", last, "it raises, since the image is no longer an array")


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
    for pipeline in pipelines(job) if job.task == "detection" else ():
        fault = _mmengine_fault(pipeline) if job.framework.era == 3 else _mmcv_fault(job, pipeline)
        if fault:
            yield Problem(
                "error",
                f"{pipeline.name} {fault[0]}",
                at=pipeline.node,
                otherwise=fault[1],
                help=f"give this split the {'training' if pipeline.is_training else 'test'} pipeline",
            )


def _mmengine_fault(pipeline: Pipeline) -> tuple[str, str] | None:
    step = next((step for step in pipeline.steps if is_random_move(step)), None)
    if step is None or pipeline.is_training or pipeline.first("TestTimeAug", "MultiScaleFlipAug"):
        return None
    return f"has {step.type}, which is for training", "predictions on moved images are scored against the originals"


def _mmcv_fault(job: Job, pipeline: Pipeline) -> tuple[str, str] | None:
    node, has_lists = pipeline.dataset.node, pipeline.first("MultiScaleFlipAug", "WrapFieldsToLists") is not None
    if job.framework.era == 1 or not pipeline.is_stock or not node.definition:
        return None
    if pipeline.is_training:
        return ("has MultiScaleFlipAug, which is for testing", "the first batch raises") if has_lists else None
    supplier = node.definition.owner("prepare_test_img")
    if pipeline.first("LoadAnnotations") and supplier and supplier.name == "CustomDataset":
        return "has LoadAnnotations, but test mode supplies none", "evaluation stops with KeyError: 'ann_info'"
    return None if has_lists else ("has no MultiScaleFlipAug", 'evaluation stops with "imgs must be a list"')

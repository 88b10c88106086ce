"""Transforms that mix several images, and the parts that must go with them."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, Step, Trace, rule, traces

from .pipelines import conventions_of, name_of


@rule("mixing-unsupported")
def mixing_unsupported(job: Job) -> Iterator[Problem]:
    """A mosaic or mix-up has no way to get its other images.

    ## Why it matters

    Those of mmdet and mmseg get them from `MultiImageMixDataset`, and only in that wrapper's own pipeline. Those of
    mmyolo get them from one of its `YOLOv5*` datasets, and load them with `pre_transform`. `YOLOXModeSwitchHook`
    needs the wrapper too, and raises only when the last epochs begin.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline.insert(2, dict(type='Mosaic', img_scale=(64, 64)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline.insert(2, dict(type='CachedMosaic', img_scale=(64, 64)))
    ```
    """
    for trace in traces(job):
        for step in trace.steps:
            fault = _fault(trace, step) if step.is_known and step.effect.is_on else None
            if fault is not None:
                what, advice = fault
                yield Problem(
                    "error",
                    f"{step.name} in {name_of(trace)} {what}",
                    at=step.node,
                    otherwise="it raises on the first sample that it mixes",
                    help=advice,
                    about=[trace.node],
                )
                break
    yield from _mode_switches(job)


def _fault(trace: Trace, step: Step) -> tuple[str, str] | None:
    """Returns why the step can't get its other images, and the advice. None if it can."""
    dataset, wrapper, supplier = trace.dataset, step.effect.needs_wrapper, step.effect.needs_dataset
    if wrapper is not None and dataset.node.is_upstream:
        mixers = [node for node in dataset.wrappers if node.is_a(wrapper) or not node.is_upstream]
        if not any(step.node.is_within(mixer["pipeline"]) for mixer in mixers):
            advice = "move it to the wrapper's pipeline" if mixers else f"wrap the dataset in a {wrapper} that runs it"
            return f"works only in the pipeline of a {wrapper}", advice
    if supplier is None or not trace.is_training:
        return None
    if dataset.node.is_upstream and dataset.source and not dataset.node.is_a(supplier):
        return f"can't draw images from a {dataset.node.type}", "use YOLOv5CocoDataset or YOLOv5VOCDataset"
    if step.node["pre_transform"].value is None:
        return "has no pre_transform to load its other images", "give it the steps that load image and annotations"
    if step.side_steps and all(side.is_known and side.effect.role == "load image" for side in step.side_steps):
        return "loads its other images without their annotations", "add LoadAnnotations to its pre_transform"
    return None


def _mode_switches(job: Job) -> Iterator[Problem]:
    train = job.split("train")
    outermost = None if train is None else (*train.datasets[0].wrappers, train.datasets[0].node)[0]
    for hook, pipeline, wrapper in conventions_of(job).switches(job.config):
        if not hook.is_upstream:
            continue
        if pipeline is not None and pipeline.value is None:
            yield Problem(
                "error",
                f"{hook.type} turns mixing off by switching to its {pipeline.path[-1]}, which isn't set",
                at=hook,
                otherwise="training stops when its last epochs begin",
                help="give it the training pipeline without the mixing steps",
            )
        if wrapper is not None and outermost is not None and outermost.is_upstream and not outermost.is_a(wrapper):
            yield Problem(
                "error",
                f"{hook.type} turns mixing off through a {wrapper}, but the training dataset is a {outermost.type}",
                at=hook,
                otherwise="training stops with an AttributeError when its last epochs begin",
                help=f"make {wrapper} the outermost dataset, or remove the hook",
            )

"""Transforms that mix several images, and the parts that must go with them."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.detectors import class_of
from .pipelines import Pipeline, pipelines, switches

WRAPPER = "MultiImageMixDataset"
NEED_WRAPPER = ("mmdet.Mosaic", "mmdet.MixUp", "mmdet.CopyPaste", "mmseg.RandomMosaic")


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
    for pipeline in pipelines(job):
        for step in pipeline.steps:
            fault = _fault(pipeline, step) if step.is_stock and step["prob"].value != 0 else None
            if fault:
                yield Problem(
                    "error",
                    f"{step.type} in {pipeline.name} {fault[0]}",
                    at=step,
                    otherwise="it raises on the first sample that it mixes",
                    help=fault[1],
                    about=[pipeline.node],
                )
                break
    yield from _mode_switches(job)


def _mode_switches(job: Job) -> Iterator[Problem]:
    hooks = [hook for hook in job.config["custom_hooks"].each() if switches(job, hook)]
    for hook in hooks:
        if class_of(hook) == "mmyolo.YOLOXModeSwitchHook" and hook["new_train_pipeline"].value is None:
            yield Problem(
                "error",
                f"{hook.type} turns mixing off by switching to its new_train_pipeline, which isn't set",
                at=hook,
                otherwise="training stops when its last epochs begin",
                help="give it the training pipeline without the mixing steps",
            )
    outermost = job.config["train_dataloader"]["dataset"] if job.framework.era == 3 else job.config["data"]["train"]
    for hook in hooks if outermost.is_stock and not outermost.is_a(WRAPPER) else ():
        if hook.is_stock and hook.is_a("mmdet.YOLOXModeSwitchHook"):
            yield Problem(
                "error",
                f"{hook.type} turns mixing off through a {WRAPPER}, but the training dataset is a {outermost.type}",
                at=hook,
                otherwise="training stops with an AttributeError when its last epochs begin",
                help=f"make {WRAPPER} the outermost dataset, or remove the hook",
            )


def _fault(pipeline: Pipeline, step: Node) -> tuple[str, str] | None:
    dataset = pipeline.dataset
    if step.is_a(*NEED_WRAPPER) and not step.is_a("CachedMosaic"):
        mixers = [wrapper for wrapper in dataset.wrappers if wrapper.is_a(WRAPPER) or not wrapper.is_stock]
        if dataset.node.is_stock and not any(step.is_within(wrapper["pipeline"]) for wrapper in mixers):
            advice = "move it to the wrapper's pipeline" if mixers else f"wrap the dataset in a {WRAPPER} that runs it"
            return f"works only in the pipeline of a {WRAPPER}", advice
    elif step.is_a("mmyolo.BaseMixImageTransform") and not step["use_cached"] and pipeline.is_training:
        if dataset.node.is_stock and dataset.source and not dataset.node.is_a("BatchShapePolicyDataset"):
            return f"can't draw images from a {dataset.node.type}", "use YOLOv5CocoDataset or YOLOv5VOCDataset"
        if step["pre_transform"].value is None:
            return "has no pre_transform to load its other images", "give it the steps that load image and annotations"
        loaders = step["pre_transform"].each()
        if loaders and all(class_of(loader).endswith(".LoadImageFromFile") for loader in loaders):
            return "loads its other images without their annotations", "add LoadAnnotations to its pre_transform"
    return None

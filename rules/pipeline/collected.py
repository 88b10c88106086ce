from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, rule

from ..common import split_word
from ..shared.classifiers import scorer

TAKES_ANY_KEY = "CSRAClsHead"
NEED_ARRAYS = ("Resize", "RandomResizedCrop", "Normalize")
KEEP_THE_BYTES = (
    *("LoadImageFromFile", "Resize", "RandomResizedCrop", "RandomCrop", "CenterCrop", "RandomFlip"),
    *("ImageToTensor", "ToTensor", "Collect"),
)


@rule("collected-input-invalid", follows=["value-mistyped", "pipeline-order"])
def collected_input_invalid(job: Job) -> Iterator[Problem]:
    """An mmcls pipeline doesn't hand the model a float tensor, with `gt_label` in training and only then.

    ## Why it matters

    The collected keys become the model's arguments. Training needs the label, and a head's `simple_test` rejects it,
    so a training pipeline that is reused for validation stops the job after its first epoch. mmcls has no data
    preprocessor, so `Normalize` and then `ImageToTensor` must be in the pipeline.

    ## Given

    ```python base.py
    model = dict(
        type='ImageClassifier', backbone=dict(type='ResNet', depth=18), neck=dict(type='GlobalAveragePooling'),
        head=dict(type='LinearClsHead', num_classes=3, in_channels=512))
    steps = [dict(type='LoadImageFromFile', to_float32=True), dict(type='ImageToTensor', keys=['img'])]
    data = dict(train=dict(
        type='CustomDataset', data_prefix='sample_configs/data/coco/images',
        ann_file='sample_configs/data/lists/train.txt', pipeline=[*steps, dict(type='Collect', keys=['img'])]))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    data = dict(train=dict(pipeline=[
        dict(type='LoadImageFromFile', to_float32=True), dict(type='ImageToTensor', keys=['img']),
        dict(type='Collect', keys=['img', 'gt_label'])]))
    ```
    """
    if job.framework.era == 3 or not scorer(job) or not job.config["model"].is_stock:
        return
    for dataset in job.datasets:
        last = dataset.pipeline[-1] if dataset.pipeline else None
        if last is not None and last.is_stock and last.is_a("Collect") and list(last["keys"]):
            yield from _label(job, dataset, last["keys"])
            if all(part.is_stock for part in (dataset.node, *dataset.wrappers, *dataset.pipeline)):
                yield from _image(dataset)


def _label(job: Job, dataset: Dataset, collected: Node) -> Iterator[Problem]:
    head, keys = job.config["model"]["head"], [key.value for key in collected]
    if dataset.split == "train" and "gt_label" not in keys:
        right, what = [*keys, "gt_label"], "doesn't collect gt_label, which the loss needs"
        advice = f"give it keys={right!r}"
    elif dataset.split != "train" and "gt_label" in keys and head.is_stock and not head.is_a(TAKES_ANY_KEY):
        right, what = [key for key in keys if key != "gt_label"], "collects gt_label, which the head rejects"
        advice = f"give it a pipeline of its own, with keys={right!r}"
    else:
        return
    yield _problem(dataset, what, collected, advice, Fix({collected.path: right}))


def _image(dataset: Dataset) -> Iterator[Problem]:
    """The model takes floats with the channels first, and the steps that change an image take arrays."""
    steps, pipeline = [step.type for step in dataset.pipeline], dataset.node["pipeline"]
    if steps[0] != "LoadImageFromFile" or "Transpose" in steps:
        return
    if "ImageToTensor" not in steps:
        advice = "add dict(type='ImageToTensor', keys=['img']) before Collect"
        yield _problem(dataset, "never puts the image's channels first", pipeline, advice)
    elif late := [step for step in dataset.pipeline[steps.index("ImageToTensor") :] if step.type in NEED_ARRAYS]:
        yield _problem(dataset, f"has {late[0].type} after ImageToTensor", late[0], "move it before ImageToTensor")
    elif not dataset.pipeline[0]["to_float32"] and all(step in KEEP_THE_BYTES for step in steps):
        advice = "add a Normalize step before ImageToTensor"
        yield _problem(dataset, "leaves the image as bytes, where the backbone needs floats", pipeline, advice)


def _problem(dataset: Dataset, what: str, at: Node, advice: str, fix: Fix | None = None) -> Problem:
    split = split_word(dataset)
    return Problem("error", f"the {split} pipeline {what}", at, (), f"the first {split} batch raises", advice, fix=fix)

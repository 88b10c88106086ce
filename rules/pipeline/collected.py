from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Trace, rule, traces

from ..common import split_word
from ..shared.classifiers import classifier_head
from .pipelines import array_steps_after_tensor, conventions_of, name_of, values_of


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
    if not classifier_head(job) or not job.config["model"].is_upstream:
        return
    for trace in traces(job):
        collect = trace.first("collect")
        if collect is None or collect is not trace.steps[-1] or not collect.is_known:
            continue
        if values_of(collect.node["keys"]):
            yield from _label(job, trace, collect.node["keys"])
            yield from _image(trace)


def _label(job: Job, trace: Trace, collected: Node) -> Iterator[Problem]:
    head, keys = job.config["model"]["head"], values_of(collected)
    rejects_label = head.is_upstream and not head.is_a(*conventions_of(job).inputs.label_tolerant_heads)
    if trace.is_training and "gt_label" not in keys:
        right, what = [*keys, "gt_label"], "doesn't collect gt_label, which the loss needs"
        advice = f"give it keys={right!r}"
    elif not trace.is_training and "gt_label" in keys and rejects_label:
        right, what = [key for key in keys if key != "gt_label"], "collects gt_label, which the head rejects"
        advice = f"give it a pipeline of its own, with keys={right!r}"
    else:
        return
    yield _problem(trace, what, collected, advice, Fix({collected.path: right}))


def _image(trace: Trace) -> Iterator[Problem]:
    """The model takes floats with the channels first, and the steps that change an image take arrays."""
    if not trace.is_known or trace.steps[0].effect.role != "load image":
        return
    converter, late = trace.first("to tensor"), array_steps_after_tensor(trace)
    if converter is None:
        advice = "add dict(type='ImageToTensor', keys=['img']) before Collect"
        yield _problem(trace, "never puts the image's channels first", trace.node, advice)
    elif late:
        step, _ = late[0]
        yield _problem(trace, f"has {step.name} after {converter.name}", step.node, f"move it before {converter.name}")
    elif trace.end.dtype == "uint8":
        advice = f"add a Normalize step before {converter.name}"
        yield _problem(trace, "leaves the image as bytes, where the backbone needs floats", trace.node, advice)


def _problem(trace: Trace, what: str, at: Node, advice: str, fix: Fix | None = None) -> Problem:
    otherwise = f"the first {split_word(trace.dataset)} batch raises"
    return Problem("error", f"{name_of(trace)} {what}", at=at, otherwise=otherwise, help=advice, fix=fix)

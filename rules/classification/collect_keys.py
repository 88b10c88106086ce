from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, rule

from ..common import split_word
from .model import scorer


@rule("collect-keys-mismatch", follows=["value-mistyped"])
def collect_keys_mismatch(job: Job) -> Iterator[Problem]:
    """An mmcls pipeline collects `gt_label` for evaluation, or doesn't for training.

    ## Why it matters

    The collected keys become the model's arguments. Training needs the label, and a head's `simple_test` rejects it,
    so a training pipeline that is reused for validation stops the job after its first epoch.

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
    model = job.config["model"]
    if job.framework.era == 3 or not scorer(job) or not model.is_stock:
        return
    # The CSRA head alone among the stock ones takes any argument.
    rejects_labels = model["head"].is_stock and not model["head"].is_a("CSRAClsHead")
    for dataset in job.datasets:
        last = dataset.pipeline[-1] if dataset.pipeline else None
        if last is None or not (last.is_stock and last.is_a("Collect") and last["keys"].get(str) is None):
            continue
        keys, is_trained = [key.value for key in last["keys"]], dataset.split == "train"
        if keys and ("gt_label" in keys) != is_trained and (is_trained or rejects_labels):
            right = [*keys, "gt_label"] if is_trained else [key for key in keys if key != "gt_label"]
            what = (
                "doesn't collect gt_label, which the loss needs"
                if is_trained
                else "collects gt_label, which the head rejects"
            )
            yield Problem(
                "error",
                f"the {split_word(dataset)} pipeline {what}",
                at=last["keys"],
                otherwise=f"the first {split_word(dataset)} batch raises TypeError",
                help=f"give it keys={right!r}" + ("" if is_trained else ", in a pipeline of its own"),
                fix=Fix({last["keys"].path: right}),
            )

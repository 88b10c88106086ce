from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, Job, Node, Problem, count, listing, near_match, quoted, rule

from ..common import found_in, severity_of_loss, source_of
from .head_counts import TORCH_IGNORE_INDEX


@rule("multi-task-mismatch")
def multi_task_mismatch(job: Job) -> Iterator[Problem]:
    """A task of a `MultiTaskHead` has another name in the data or the metrics, or too few classes for them.

    ## Why it matters

    A head learns from the images whose `gt_label` has its task's name. If none has, its loss is 0 and nothing is
    raised. Each task has a class count of its own, which its labels and its `topk` must fit.

    ## Given

    ```json sample_configs/data/tasks.json
    {"data_list": [{"img_path": "coco/images/001.jpg", "gt_label": {"shape": 2, "tone": 1}}]}
    ```

    ```python base.py
    _base_ = 'sample_configs/classifier.py'
    metainfo = None
    model = dict(head=dict(_delete_=True, type='MultiTaskHead', in_channels=64))
    train_dataloader = dict(dataset=dict(
        _delete_=True, type='MultiTaskDataset', data_root='sample_configs/data', ann_file='tasks.json',
        pipeline=[*_base_.pipeline[:2], dict(type='PackMultiTaskInputs', multi_task_fields=['gt_label'])]))
    val_dataloader = val_evaluator = val_cfg = None
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    model = dict(head=dict(task_heads=dict(shapes=dict(type='LinearClsHead', num_classes=3))))
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    model = dict(head=dict(task_heads=dict(shape=dict(type='LinearClsHead', num_classes=3))))
    ```
    """
    model, conventions = job.config["model"], job.framework.description.labels.multi_label
    head = model["head"]
    if not (model.is_upstream and head.is_upstream and head.is_a(conventions.task_head)):
        return
    tasks = {str(task.path[-1]): task for task in head["task_heads"]}
    yield from _unlabelled(job, tasks)
    for name, task in tasks.items():
        if _classes(task) is None:
            job.skip(f"the range of the labels of the task {name!r}", "cfglint can't tell which labels its head takes")
        yield from [problem for dataset in job.datasets for problem in _out_of_range(dataset, name, task)][:1]
    for evaluator in job.evaluators:
        if evaluator.node.is_upstream and evaluator.node.is_a(conventions.task_metric):
            for metrics in evaluator.node["task_metrics"]:
                yield from _scored(job, metrics, tasks)


def _classes(task: Node) -> int | None:
    """A task's count, if its head and loss are the framework's. `MultiTaskHead` hands its own keys down."""
    shared = task.parent.parent if task.parent is not None else None
    assert shared is not None
    number, loss = (task[key] if task[key].written else shared[key] for key in ("num_classes", "loss"))
    return number.get(int) if task.is_upstream and (loss.is_upstream or not loss.written) else None


def _rename(name: str, known: list[str]) -> str:
    meant = near_match(name, known)
    return f"did you mean {meant!r}?" if meant else f"name one of {quoted(known, limit=8)}"


def _unlabelled(job: Job, tasks: dict[str, Node]) -> Iterator[Problem]:
    training = [dataset for dataset in job.datasets if dataset.split == "train"]
    named = [dataset.facts.tasks if dataset.facts else None for dataset in training]
    known = list(dict.fromkeys(name for names in named for name in names or ()))
    if not known or None in named:
        return
    for name in tasks:
        if name not in known:
            spare = [other for other in known if other not in tasks]
            yield Problem(
                "error" if spare else "warning",
                f"no training image has a label for the task {name!r}",
                at=tasks[name],
                details=[f"the tasks in {listing([source_of(dataset) for dataset in training])} are {quoted(known)}"],
                otherwise="its head is never trained",
                help=_rename(name, spare) if spare else "label some images for it, or remove its head",
            )


def _out_of_range(dataset: Dataset, name: str, task: Node) -> Iterator[Problem]:
    facts, limit = dataset.facts, _classes(task)
    if not limit or not facts or not facts.tasks or name not in facts.tasks:
        return
    labels = np.array([value if isinstance(value, int) else 0 for value in facts.values], np.int64)[facts.value]
    is_stray = (labels >= limit) | ((labels < 0) & (labels != TORCH_IGNORE_INDEX))
    rows = is_stray & (facts.task == facts.tasks.index(name))
    if rows.any():
        strays, is_trained = np.unique(labels[rows]).tolist(), dataset.split == "train"
        yield Problem(
            "error" if is_trained else severity_of_loss(facts.total(rows), len(facts.images)),
            f"the task {name!r} has {count(limit, 'class')} (0 to {limit - 1}), but gets label {listing(strays)}",
            at=task["num_classes"],
            details=[f"found in {found_in(dataset, rows)}"],
            otherwise="training stops at the first such label" if is_trained else "its scores are wrong",
            help="correct those labels"
            + (f", or set num_classes={strays[-1] + 1}" if strays[0] > 0 else "; leave a task out where it is unknown"),
            about=[dataset.node],
        )


def _scored(job: Job, metrics: Node, tasks: dict[str, Node]) -> Iterator[Problem]:
    name, otherwise = str(metrics.path[-1]), "the first validation raises"
    if name not in tasks:
        summary = f"task_metrics scores the task {name!r}, which has no head"
        yield Problem("error", summary, at=metrics, otherwise=otherwise, help=_rename(name, list(tasks)))
        return
    limit, ranking = _classes(tasks[name]), job.framework.description.labels.multi_label.topk_metrics
    for topk in (metric["topk"] for metric in metrics.each() if metric.is_upstream and metric.is_a(*ranking)):
        highest = max(k.get(int) or 0 for k in [topk, *topk])
        if limit and highest > limit:
            summary = f"topk={topk.value!r} asks for the top {highest}, but {name!r} has {count(limit, 'class')}"
            yield Problem("error", summary, at=topk, otherwise=otherwise, help=f"keep each k at {limit} or less")

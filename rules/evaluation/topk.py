from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, count, rule

from ..common import AGAINST_A_COUNT, is_left_over
from ..labels.head_counts import reference_names
from ..shared.classifiers import old_scorer, outputs, stock_head

MMCLS_DEFAULT = (1, 5)


@rule("topk-invalid", contested_by=AGAINST_A_COUNT, follows=["num-classes-mismatch"])
def topk_invalid(job: Job) -> Iterator[Problem]:
    """A metric or a head takes the top k of fewer than k classes, or has its `topk` in a form that it rejects.

    ## Why it matters

    The stock configs report top-5 accuracy, which raises at the first validation of a model with fewer than five
    classes. In mmcls that is the default, written nowhere in the config. A head's own `topk` matters only with
    `cal_acc=True`, or in a multi-label head without `thr`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_evaluator = dict(topk=(1, 5))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_evaluator = dict(topk=(1, 2))
    ```
    """
    limit = outputs(job)
    too_large = []
    for key, form in _uses(job):
        given = MMCLS_DEFAULT if key.value is None else key.value
        ks = list(given) if isinstance(given, (list, tuple)) else [given]
        if not all(isinstance(k, int) for k in ks):
            continue
        if not isinstance(given, form):
            right = tuple(ks) if tuple in form else 1
            summary = f"{key.key} must be {'a tuple' if tuple in form else 'one integer'}, not {given!r}"
            advice = f"write {right}" if tuple in form else "write one number, or None to predict by a threshold"
            yield Problem("error", summary, key, otherwise="the job raises when it uses it", help=advice)
        elif limit and max(ks, default=0) > limit:
            too_large.append((key, given, max(ks)))
    if limit and too_large:
        yield _too_large(job, limit, too_large)


def _uses(job: Job) -> Iterator[tuple[Node, tuple[type, ...]]]:
    """Each `topk` that is really used, and the types that it may have."""
    head, is_old = stock_head(job), job.framework.era < 3
    for evaluator in job.evaluators if job.task == "classification" else ():
        node = evaluator.node
        if is_old and _reports_accuracy(job, node):
            yield node["metric_options"]["topk"], (int, tuple)
        elif node.is_stock and node.is_a("Accuracy") and node["topk"]:
            yield node["topk"], (int, tuple, list)
        elif node.is_a("MultiLabelMetric") and node["thr"].value is None and node["topk"]:
            yield node["topk"], (int,)
    if head is None or not head["topk"]:
        return
    if head.is_a("ClsHead") and head["cal_acc"] and job.split("train"):
        yield head["topk"], (int, tuple) if is_old else (tuple, list)
    elif head.is_a("MultiLabelClsHead") and not is_old and head["thr"].value is None and job.evaluators:
        yield head["topk"], (int,)


def _reports_accuracy(job: Job, evaluation: Node) -> bool:
    """Whether mmcls's own single-label `evaluate` is asked for it."""
    metric = evaluation["metric"].value or "accuracy"
    asked = metric if isinstance(metric, (list, tuple)) else [metric]
    return old_scorer(job) == "BaseDataset" and "accuracy" in asked


def _too_large(job: Job, limit: int, found: list[tuple[Node, object, int]]) -> Problem:
    key, given, k = found[0]
    kept = {
        node.path: tuple(k for k in ks if k <= limit) or (1,) if isinstance(ks, (list, tuple)) else 1
        for node, ks, _ in found
    }
    is_head_at_fault = len(reference_names(job) or ()) >= k
    is_count_checked = bool(reference_names(job)) or any(job.labelled())
    is_safe = not is_head_at_fault and (is_count_checked or is_left_over(key, job.heads[0].count))
    return Problem(
        "error",
        f"topk={given!r} asks for the top {k}, but the model has {count(limit, 'class')}",
        at=key,
        details=[
            *([] if key.written else [f"that is the default of {key.key}"]),
            *(f"so does {other.key}" for other, _, _ in found[1:]),
        ],
        otherwise="the first batch raises" if key.path[0] == "model" else "the first validation raises",
        help=f"set {key.key}={kept[key.path]!r}" + ("" if is_safe else f", or correct {job.heads[0].count.key}"),
        about=[job.heads[0].node] if is_head_at_fault else [node for node, _, _ in found],
        fix=Fix(dict(kept), safe=is_safe),
    )

"""The `topk` of a classifier's metrics and head."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, TopK, count, rule, scorers_of

from ..common import AGAINST_A_COUNT, is_left_over
from ..labels.head_counts import reference_names
from ..shared.classifiers import outputs, stock_head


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
    for use in [*_of_metrics(job), *_of_head(job)]:
        key, form = use.key, use.types
        given = use.default if key.value is None else key.value
        ks = list(given) if isinstance(given, (list, tuple)) else [given]
        if not all(isinstance(k, int) for k in ks):
            continue
        if not isinstance(given, form):
            right = tuple(ks) if tuple in form else 1
            summary = f"{key.key} must be {'a tuple' if tuple in form else 'one integer'}, not {given!r}"
            advice = f"write {right}" if tuple in form else "write one number, or None to predict by a threshold"
            yield Problem("error", summary, at=key, otherwise="the job raises when it uses it", help=advice)
        elif limit and max(ks, default=0) > limit:
            too_large.append((key, given, max(ks)))
    if limit and too_large:
        yield _too_large(job, limit, too_large)


def _of_metrics(job: Job) -> list[TopK]:
    uses = [scorer.metric.topk(scorer.settings) for scorer in scorers_of(job) if scorer.has_stock_settings]
    return [use for use in uses if use is not None]


def _of_head(job: Job) -> Iterator[TopK]:
    """The head's `topk`, if it uses it: for its accuracy in training, or to predict several labels."""
    head, kinds = stock_head(job), job.framework.description.network.class_losses
    if head is None or kinds is None or not head["topk"]:
        return
    conventions = job.framework.description.evaluation
    predicts_by_rank = head.is_a(*kinds.multi_label_heads) and head["thr"].value is None
    if head.is_a(*kinds.single_label_heads) and head["cal_acc"] and job.split("train"):
        yield TopK(head["topk"], conventions.accuracy_topk_types)
    elif predicts_by_rank and conventions.multi_label_topk_types and job.evaluators:
        yield TopK(head["topk"], conventions.multi_label_topk_types)


def _at_most(topk: object, limit: int) -> tuple[int, ...] | int:
    """What is left of a `topk` without the numbers above the limit, in the same form."""
    if not isinstance(topk, (list, tuple)):
        return 1
    return tuple(k for k in topk if k <= limit) or (1,)


def _too_large(job: Job, limit: int, found: list[tuple[Node, object, int]]) -> Problem:
    key, given, k = found[0]
    kept = {node.path: _at_most(topk, limit) for node, topk, _ in found}
    is_head_at_fault = len(reference_names(job) or ()) >= k
    is_count_checked = bool(reference_names(job)) or any(job.labelled())
    is_safe = not is_head_at_fault and (is_count_checked or is_left_over(key, job.heads[0].count))
    details = [f"so does {other.key}" for other, _, _ in found[1:]]
    if not key.written:
        details.insert(0, f"that is the default of {key.key}")
    return Problem(
        "error",
        f"topk={given!r} asks for the top {k}, but the model has {count(limit, 'class')}",
        at=key,
        details=details,
        otherwise="the first batch raises" if key.path[0] == "model" else "the first validation raises",
        help=f"set {key.key}={kept[key.path]!r}" + ("" if is_safe else f", or correct {job.heads[0].count.key}"),
        about=[job.heads[0].node] if is_head_at_fault else [node for node, _, _ in found],
        fix=Fix(dict(kept), safe=is_safe),
    )

"""Figures that a classifier's evaluation can't give."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, near_match, quoted, rule, scorers_of

from .settings import one_or_many


@rule("cls-metric-unknown", explains=["topk-invalid"])
def cls_metric_unknown(job: Job) -> Iterator[Problem]:
    """A classifier's evaluation asks for a figure that its metric, dataset or model doesn't give.

    ## Why it matters

    mmcls spells it `f1_score` and mmpretrain `f1-score`. mmcls raises only after the first validation has run, and
    has other names for multi-label data. It takes options such as `topk` only inside `metric_options`. A
    self-supervised model gives no figure at all.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_evaluator = dict(_delete_=True, type='SingleLabelMetric', items=['f1_score'])
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_evaluator = dict(_delete_=True, type='SingleLabelMetric', items=['f1-score'])
    ```
    """
    yield from _without_predictions(job)
    for scorer in scorers_of(job):
        metric = scorer.metric
        if metric.compares == "labels" and metric.names and scorer.has_stock_settings:
            yield from _unknown(scorer.settings[metric.names_key], metric.names)
            yield from _misplaced(scorer.settings, metric.nested_options)


def _without_predictions(job: Job) -> Iterator[Problem]:
    model, loop = job.config["model"], job.config["val_cfg"]
    owner = model.definition.owner("forward") if model.definition else None
    is_validated = job.split("val") is not None and loop.get(dict) is not None and loop.type in (None, "ValLoop")
    unpredicting = job.framework.description.evaluation.unpredicting_models
    if is_validated and model.is_upstream and owner and owner.name in unpredicting:
        yield Problem(
            "error",
            f"{model.type} is self-supervised, and makes no predictions to validate",
            at=job.config["val_dataloader"],
            otherwise="the first validation raises 'Invalid mode \"predict\"'",
            help="set val_dataloader, val_evaluator and val_cfg to None",
        )


def _misplaced(evaluation: Node, options: tuple[str, ...]) -> Iterator[Problem]:
    for name in options:
        key = evaluation[name]
        if not key.written:
            continue
        yield Problem(
            "error",
            f"{name} belongs in evaluation.metric_options, and evaluate() doesn't take it directly",
            at=key,
            otherwise="the first validation raises TypeError",
            help=f"write metric_options=dict({name}={key.value!r})",
            about=[evaluation],
        )


def _unknown(key: Node, known: tuple[str, ...]) -> Iterator[Problem]:
    for name in one_or_many(key):
        if isinstance(name.value, str) and name.value not in known:
            meant = near_match(name.value, known)
            yield Problem(
                "error",
                f"{key.key} asks for {name.value!r}, which this evaluation doesn't give",
                at=name,
                otherwise="the job raises, at the latest at its first validation",
                help=f"write {meant!r}" if meant else f"choose from {quoted(known, limit=len(known))}",
            )

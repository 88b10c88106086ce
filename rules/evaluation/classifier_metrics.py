from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, near_match, quoted, rule

from ..shared.classifiers import old_scorer

ITEMS = ("precision", "recall", "f1-score", "support")
OLD_OPTIONS = ("topk", "thrs", "thr", "average_mode")
OLD_METRICS = {
    "BaseDataset": ("accuracy", "precision", "recall", "f1_score", "support"),
    "MultiLabelDataset": ("mAP", "CP", "CR", "CF1", "OP", "OR", "OF1"),
}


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
    for evaluator in job.evaluators if job.task == "classification" else ():
        if evaluator.node.is_stock and evaluator.node.is_a("SingleLabelMetric", "MultiLabelMetric"):
            yield from _unknown(evaluator.node["items"], ITEMS)
        elif (owner := old_scorer(job)) in OLD_METRICS:
            yield from _unknown(evaluator.node["metric"], OLD_METRICS[str(owner)])
            yield from _misplaced(evaluator.node)


def _without_predictions(job: Job) -> Iterator[Problem]:
    model, loop = job.config["model"], job.config["val_cfg"]
    owner = model.definition.owner("forward") if model.definition else None
    is_validated = job.split("val") is not None and loop.get(dict) is not None and loop.type in (None, "ValLoop")
    if is_validated and model.is_stock and owner and owner.name == "BaseSelfSupervisor":
        yield Problem(
            "error",
            f"{model.type} is self-supervised, and makes no predictions to validate",
            at=job.config["val_dataloader"],
            otherwise="the first validation raises 'Invalid mode \"predict\"'",
            help="set val_dataloader, val_evaluator and val_cfg to None",
        )


def _misplaced(evaluation: Node) -> Iterator[Problem]:
    for key in (evaluation[name] for name in OLD_OPTIONS if evaluation[name].written):
        name = key.path[-1]
        yield Problem(
            "error",
            f"{name} belongs in evaluation.metric_options, and evaluate() doesn't take it directly",
            at=key,
            otherwise="the first validation raises TypeError",
            help=f"write metric_options=dict({name}={key.value!r})",
            about=[evaluation],
        )


def _unknown(key: Node, known: tuple[str, ...]) -> Iterator[Problem]:
    for name in [key] if key.get(str) else key:
        if isinstance(name.value, str) and name.value not in known:
            meant = near_match(name.value, known)
            yield Problem(
                "error",
                f"{key.key} asks for {name.value!r}, which this evaluation doesn't give",
                at=name,
                otherwise="the job raises, at the latest at its first validation",
                help=f"write {meant!r}" if meant else f"choose from {quoted(known, limit=len(known))}",
            )

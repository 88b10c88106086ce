from __future__ import annotations

from itertools import islice
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Target, Trace, rule

from ..shared.detectors import has_stock_heads, parts, scoring_class
from .pipelines import conventions_of, first_batch_stops, known_traces, mask_folder, name_of, values_of


@rule(
    "targets-not-loaded",
    contested_by=["segmentation-missing", "metric-unavailable"],
    follows=["pipeline-for-other-split"],
)
def targets_not_loaded(job: Job) -> Iterator[Problem]:
    """A head or a metric needs boxes, masks or semantic maps that its pipeline doesn't deliver.

    ## Why it matters

    The model and the pipeline usually come from different base files, and nothing compares them. A mask head on a
    box pipeline stops at the first batch, `VOCMetric` without annotations at the first validation, and the pipeline
    that a hook switches to only in the last epochs.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    del _base_.val_dataloader.dataset.pipeline[2]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    if not conventions_of(job).targets:
        return
    for trace in known_traces(job):
        if trace.dataset.source is None:
            continue
        yield from islice(_undelivered(job, trace), 1)
        if trace.is_training:
            yield from _surplus_masks(job, trace)
        else:
            yield from _instances(job, trace)


def _metrics(job: Job, trace: Trace, kinds: tuple[str, ...]) -> list[Node]:
    """Returns the evaluators of the pipeline's split that score as one of these classes does."""
    own = [evaluator.node for evaluator in job.evaluators if evaluator.split == trace.dataset.split]
    return [metric for metric in own if scoring_class(job, metric) in kinds]


def _users(job: Job, trace: Trace, target: Target) -> list[Node]:
    """Returns the heads or metrics that need the target from this pipeline, with the one to name first."""
    if not trace.is_training:
        return _metrics(job, trace, target.metrics)
    heads = [head for head in parts(job, *target.heads) if not head.is_a(*target.other_heads)]
    if not heads or not has_stock_heads(job):
        return []
    return heads[::-1] if target.metrics else heads  # A detector's last box head is the one that it predicts with.


def _undelivered(job: Job, trace: Trace) -> Iterator[Problem]:
    for target in conventions_of(job).targets:
        fault = _fault(job, trace, target)
        if fault is None:
            continue
        at, what, advice, fix = fault
        for user in _users(job, trace, target)[:1]:
            yield Problem(
                "error",
                f"{user.type} needs {target.noun}, but {name_of(trace)} {what}",
                at=at,
                otherwise=first_batch_stops(trace),
                help=advice,
                about=[trace.node],
                related=[(f"{user.type} is here", user)],
                fix=fix,
            )


def _fault(job: Job, trace: Trace, target: Target) -> tuple[Node, str, str, Fix | None] | None:
    """Returns the key at fault, what is wrong, the advice and the fix; None if the target arrives."""
    loaders, collect, folder = trace.with_role("load annotations"), trace.first("collect"), mask_folder(job, trace)
    if not loaders and trace.end.lacks(target.key):
        return trace.node, "has no LoadAnnotations", "add that step", None
    if loaders and all(step.after.lacks(target.key) for step in trace.steps):
        switch = loaders[0].node[target.switch]
        return switch, "doesn't load them", f"set {target.switch}=True", Fix({switch.path: True})
    if loaders and not folder and loaders[0].node.is_a(*target.folder_loaders):
        return folder, "is given no folder to load them from", f"set {folder.key}", None
    if collect is not None and target.key not in values_of(collect.node["keys"]):
        keys = collect.node["keys"]
        fix = Fix({keys.path: [*values_of(keys), target.key]}, safe=True)
        return keys, "doesn't collect them", f"add {target.key!r} to Collect's keys", fix
    return None


def _surplus_masks(job: Job, trace: Trace) -> Iterator[Problem]:
    """Every collected key is passed to the model by name."""
    model, collect = job.config["model"], trace.first("collect")
    if collect is None or not model.is_upstream or model.definition is None:
        return
    trainer, keys = model.definition.owner("forward_train"), collect.node["keys"]
    if trainer and trainer.name in conventions_of(job).inputs.box_only_models and "gt_masks" in values_of(keys):
        yield Problem(
            "error",
            f"{name_of(trace)} collects 'gt_masks', which {model.type} doesn't take",
            at=keys,
            otherwise="training stops at its first batch with a TypeError",
            help="take it out of Collect's keys, or use a model that predicts masks",
            fix=Fix({keys.path: [key for key in values_of(keys) if key != "gt_masks"]}, safe=True),
        )


def _instances(job: Job, trace: Trace) -> Iterator[Problem]:
    packer = trace.first("pack")
    if packer is None or "instances" in values_of(packer.node["meta_keys"]):
        return
    for metric in _metrics(job, trace, conventions_of(job).inputs.instance_metrics):
        if metric["ann_file"].value is None:
            yield Problem(
                "error",
                f"{metric.type} has no ann_file, and {name_of(trace)} doesn't pack 'instances' in its place",
                at=metric["ann_file"],
                otherwise="evaluation stops at its first batch",
                help=f"give the evaluator an ann_file, or add 'instances' to the meta_keys of {packer.name}",
            )

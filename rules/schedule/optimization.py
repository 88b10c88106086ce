"""The optimizer and its schedule, whose classes are not the framework's own or are not named by a `type`."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, count, quoted, rule

from ..shared.built import has_stock_runner, is_job

OF_SGD, OF_ADAM = ("momentum", "dampening", "nesterov"), ("betas", "eps", "amsgrad")
# What torch's optimizers are apt to inherit from one another, and don't take.
NOT_TAKEN = {
    "SGD": OF_ADAM,
    "RMSprop": ("betas", "amsgrad", "dampening", "nesterov"),
    **dict.fromkeys(["Adam", "AdamW", "Adamax", "NAdam", "RAdam", "Adagrad", "Adadelta"], OF_SGD),
}


def foreign_arguments(job: Job) -> Iterator[Problem]:
    """For `argument-unknown`."""
    if job.framework.era == 3:
        yield from _optimizer_arguments(job.config["optim_wrapper"]["optimizer"], job.config["optim_wrapper"])
    else:
        yield from _optimizer_arguments(job.config["optimizer"], job.config["optimizer"])
        yield from _policy_arguments(job.config["lr_config"])


def _optimizer_arguments(optimizer: Node, owner: Node) -> Iterator[Problem]:
    if optimizer.type in NOT_TAKEN and optimizer.definition is None and _has_stock_constructor(owner):
        keys = [key for key in optimizer.value if key in NOT_TAKEN[optimizer.type]]
        yield from _not_taken(optimizer, optimizer.type, keys)


def _policy_arguments(schedule: Node) -> Iterator[Problem]:
    policy = schedule["policy"].get(str) or ""
    name = f"{policy.title() if policy.islower() else policy}LrUpdaterHook"
    hook = schedule.installation.find(name, schedule.scope) if policy else None
    if hook and hook.location.file and not hook.signature.open:
        keys = [key for key in schedule.value if key not in ("policy", "type", *hook.signature.accepted)]
        yield from _not_taken(schedule, f"the policy {policy!r}", keys)


def _has_stock_constructor(owner: Node) -> bool:
    name = owner["constructor"].get(str)
    constructor = owner.installation.find(name, owner.scope) if name else None
    return name is None or (constructor is not None and constructor.is_stock)


def _not_taken(node: Node, taker: str, keys: list[str]) -> Iterator[Problem]:
    if keys:
        is_inherited = node[keys[0]].inheritance_depth > min(entry.inheritance_depth for entry in node)
        yield Problem(
            "error",
            f"{taker} takes no argument {quoted(keys).replace(' and ', ' or ')}",
            at=node[keys[0]],
            otherwise=f'the job stops with "got an unexpected keyword argument {keys[0]!r}"',
            help=f"it is inherited: add _delete_=True to {node.key}" if is_inherited else "take it out",
            about=[node],
            fix=Fix(remove=tuple(node[key].path for key in keys)),
        )


@rule("schedule-mismatch", follows=["loop-invalid", "version-mismatch"])
def schedule_mismatch(job: Job) -> Iterator[Problem]:
    """A learning-rate schedule counts in another unit than the training loop, or runs out before it.

    ## Why it matters

    A scheduler counts epochs unless it has `by_epoch=False`. A warm-up of 500 steps then takes 500 epochs, and under
    a loop that counts iterations the rate never changes. mmyolo's hook has its own `max_epochs`, past which a linear
    rate turns negative. Nothing raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500)]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500, by_epoch=False)]
    ```
    """
    loop = job.config["train_cfg"]
    is_plain = has_stock_runner(job) and loop.type in (None, "EpochBasedTrainLoop", "IterBasedTrainLoop")
    if job.framework.era == 3 and is_job(job) and job.split("train") and is_plain:
        for scheduler in job.config["param_scheduler"].each():
            yield from _counts_epochs(scheduler, loop)
        yield from _yolo_hook(job.config["default_hooks"]["param_scheduler"], loop["max_epochs"])


def _counts_epochs(scheduler: Node, loop: Node) -> Iterator[Problem]:
    unit, epochs = scheduler["by_epoch"], loop["max_epochs"].get(int)
    end = scheduler["end"].get(int) if scheduler["end"].written else None
    if unit.value is not True or scheduler["convert_to_iter_based"] or scheduler.is_a("ReduceOnPlateauParamScheduler"):
        return
    if loop["max_iters"].get(int):
        summary, harm = f"{scheduler.type} counts epochs, but training counts iterations", "it never takes a step"
    elif scheduler.type == "LinearLR" and not unit.written and end and epochs and end > epochs:
        summary, harm = f"LinearLR lasts {end} epochs, but training ends after {epochs}", "the warm-up never ends"
    else:
        return
    yield Problem("warning", summary, unit, (), harm, "set by_epoch=False, with `begin` and `end` in iterations")


def _yolo_hook(hook: Node, epochs: Node) -> Iterator[Problem]:
    own = hook["max_epochs"]
    if hook.is_a("YOLOv5ParamSchedulerHook") and 0 < (own.get(int) or 0) < (epochs.get(int) or 0):
        yield Problem(
            "warning",
            f"the learning-rate schedule ends after {count(own.value, 'epoch')}, but training has {epochs.value}",
            at=own,
            otherwise="after that a linear rate turns negative, and a cosine one rises again",
            help=f"set {own.key}={epochs.value}",
            related=[("training's length is here", epochs)],
            fix=Fix({own.path: epochs.value}),
        )

"""The unknown arguments of torch's optimizers, whose source isn't read, and of a policy, which has no `type`."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, quoted

from ..shared.built import optimizer_of

OF_SGD, OF_ADAM = ("momentum", "dampening", "nesterov"), ("betas", "eps", "amsgrad")
# torch's optimizers, each with the arguments that it is apt to inherit from another, and doesn't take.
TORCH_OPTIMIZERS = {
    "SGD": OF_ADAM,
    "RMSprop": ("betas", "amsgrad", "dampening", "nesterov"),
    **dict.fromkeys(["Adam", "AdamW", "Adamax", "NAdam", "RAdam", "Adagrad", "Adadelta"], OF_SGD),
}


def optimizer_arguments(job: Job) -> Iterator[Problem]:
    """The problems that `argument-unknown` reports for the optimizer and the learning-rate policy."""
    yield from _of_optimizer(job)
    yield from _of_policy(job)


def _of_optimizer(job: Job) -> Iterator[Problem]:
    optimizer = optimizer_of(job)
    if optimizer.type not in TORCH_OPTIMIZERS or optimizer.definition or not _has_stock_constructor(job):
        return
    keys = [key for key in optimizer.value if key in TORCH_OPTIMIZERS[optimizer.type]]
    if keys:
        yield _not_taken(optimizer, optimizer.type, keys)


def _has_stock_constructor(job: Job) -> bool:
    setting = job.config.at(job.framework.description.config.schedule.constructor)
    name = setting.get(str)
    if name is None:
        return True
    constructor = job.config.installation.find(name, setting.scope)
    return constructor is not None and constructor.is_upstream


def _of_policy(job: Job) -> Iterator[Problem]:
    schedule = job.framework.description.config.schedule
    if schedule.policy is None:
        return
    settings = job.config.at(schedule.policy)
    policy = settings["policy"].get(str)
    if not policy:
        return
    name = schedule.policy_hook.format(policy.title() if policy.islower() else policy)
    hook = job.config.installation.find(name, settings.scope)
    if hook is None or not hook.location.file or hook.signature.open:
        return
    keys = [key for key in settings.value if key not in ("policy", "type", *hook.signature.accepted)]
    if keys:
        yield _not_taken(settings, f"the policy {policy!r}", keys)


def _not_taken(node: Node, taker: str, keys: list[str]) -> Problem:
    is_inherited = node[keys[0]].inheritance_depth > min(entry.inheritance_depth for entry in node)
    return Problem(
        "error",
        f"{taker} takes no argument {quoted(keys).replace(' and ', ' or ')}",
        at=node[keys[0]],
        otherwise=f'the job stops with "got an unexpected keyword argument {keys[0]!r}"',
        help=f"it is inherited: add _delete_=True to {node.key}" if is_inherited else "take it out",
        about=[node],
        fix=Fix(remove=tuple(node[key].path for key in keys)),
    )

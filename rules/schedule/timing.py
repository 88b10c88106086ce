"""What a config says of the job's length, of its warm-up, and of when its rate decays."""

from __future__ import annotations

from typing import NamedTuple

from cfglint.plugin import Job, Node, count

from ..shared.built import has_stock_runner, is_job

SMOKE_TEST = 10  # With fewer iterations, a job is not meant to learn.
STEPS = ("MultiStepLR", "StepLR")
CURVES = ("CosineAnnealingLR", "PolyLR", "LinearLR")
WARM_UPS = {"LinearLR": "start_factor", "ConstantLR": "factor", "QuadraticWarmupLR": None}
POLICIES_WITH_A_FLOOR = ("step", "poly", "cosineannealing", "flatcosineannealing", "linearannealing")
HOOK_WARM_UPS = ("warmup_epochs", "warmup_mim_iter", "warmup_min_iter")


class Length(NamedTuple):
    """How long the job is, and the key that says so."""

    node: Node
    value: int
    by_epoch: bool

    def amount(self, number: float) -> str:
        """As in "12 epochs"."""
        return count(round(number), self.unit)

    @property
    def unit(self) -> str:
        return "epoch" if self.by_epoch else "iteration"


class Decay(NamedTuple):
    """The last fall of the rate, in the unit of its scheduler.

    Attributes:
        part: the scheduler's dict.
        mark: the key that says when the rate falls.
        steps: when it is cut. They are empty for a curve.
        begin, finish: when a curve starts and would get to its bottom; for steps, the first and the last.
        end: when the scheduler stops; None if it never does.
    """

    part: Node
    mark: Node
    steps: tuple[float, ...]
    begin: float
    finish: float
    end: float | None = None


class WarmUp(NamedTuple):
    """A key that gives the length of the warm-up, and whether it counts epochs."""

    node: Node
    by_epoch: bool


def number(node: Node) -> float | None:
    """The value if it is an int or a float."""
    return node.get(float) if node.get(int) is None else node.get(int)


def bound(scheduler: Node, key: str) -> float | None:
    """A number that the config itself gives the scheduler."""
    return number(scheduler[key]) if scheduler[key].written else None


def length_of(job: Job) -> Length | None:
    """None unless a stock loop trains the job, for a length that is known."""
    schedule, config = job.framework.description.config.schedule, job.config
    if not is_job(job) or not job.split("train") or not has_stock_runner(job):
        return None
    loop = config.at(schedule.runner or "train_cfg")
    if schedule.loops and loop.type not in (None, *schedule.loops.counts_epochs):
        return None
    limits = [(loop["max_epochs"], True), (loop["max_iters"], False)]
    if schedule.runner and not loop.written:
        limits = [(config["total_epochs"], True), (config["total_iters"], False)]
    return next((Length(node, node.value, by_epoch) for node, by_epoch in limits if (node.get(int) or 0) > 0), None)


def schedulers_of(job: Job) -> list[Node]:
    """mmengine's, in order. None of them steps under a hook that has a schedule of its own."""
    if job.framework.description.config.schedule.loops is None or hook_length(job) is not None:
        return []
    return [scheduler for scheduler in job.config["param_scheduler"].each() if scheduler.type]


def rate_schedulers(job: Job) -> list[Node]:
    return [scheduler for scheduler in schedulers_of(job) if not str(scheduler.type).endswith("Momentum")]


def counts_epochs(scheduler: Node) -> bool:
    return scheduler["by_epoch"].value is not False


def hook_length(job: Job) -> Node | None:
    """The epochs that the scheduler hook is set for, if it has a length of its own."""
    loops, hook = job.framework.description.config.schedule.loops, job.config["default_hooks"]["param_scheduler"]
    if loops is None:
        return None
    return next((hook[key] for name, key in loops.hooks_with_a_length.items() if hook.is_a(name)), None)


def policy_settings(job: Job) -> Node | None:
    """mmcv's `lr_config`, if it has a policy."""
    key = job.framework.description.config.schedule.policy
    return job.config.at(key) if key and job.config.at(key)["policy"].get(str) else None


def _is_warm_up(scheduler: Node) -> bool:
    if scheduler.type not in WARM_UPS:
        return False
    key = WARM_UPS[scheduler.type]
    last = bound(scheduler, "end_factor")
    return key is None or (bound(scheduler, key) or 0) < (1 if last is None else last)


def warm_ups(job: Job) -> list[WarmUp]:
    """The longest of them is in force."""
    policy, own_length = policy_settings(job), hook_length(job)
    if policy is not None:
        found = [WarmUp(policy["warmup_iters"], bool(policy["warmup_by_epoch"]))] * bool(policy["warmup"])
    elif own_length is not None and own_length.parent is not None:
        found = [WarmUp(own_length.parent[key], key == "warmup_epochs") for key in HOOK_WARM_UPS]
    else:
        first = [one for one in rate_schedulers(job) if _is_warm_up(one) and not one["begin"]]
        found = [WarmUp(one["end"], counts_epochs(one)) for one in first if one["end"].written]
    return [warm_up for warm_up in found if number(warm_up.node)]


def last_decay(job: Job, length: Length) -> Decay | None:
    """None if there is none in the length's unit, or if a scheduler is cyclic or unknown."""
    policy, own_length = policy_settings(job), hook_length(job)
    if policy is not None:
        loop = length_of(job)
        by_epoch = policy["by_epoch"].value if policy["by_epoch"].written else loop and loop.by_epoch
        is_step = policy["policy"].value.lower() == "step" and by_epoch == length.by_epoch
        return _steps(policy, policy["step"], 0, None, length) if is_step else None
    if own_length is not None and own_length.parent is not None:
        epochs = number(own_length)
        return Decay(own_length.parent, own_length, (), 0, epochs) if epochs and length.by_epoch else None
    schedulers = rate_schedulers(job)
    if not all(one.type in (*STEPS, *CURVES, *WARM_UPS) and one.is_upstream for one in schedulers):
        return None
    falling = [one for one in schedulers if one.type in (*STEPS, *CURVES) and not _is_warm_up(one)]
    if not falling or counts_epochs(falling[-1]) != length.by_epoch:
        return None
    last = falling[-1]
    begin, end = bound(last, "begin") or 0, bound(last, "end")
    if last.type in STEPS:
        return _steps(last, last["milestones" if last.type == "MultiStepLR" else "step_size"], begin, end, length)
    return _curve(last, begin, end, length)


def _steps(part: Node, mark: Node, begin: float, end: float | None, length: Length) -> Decay | None:
    """A single number is a period, which fits any job that is longer."""
    period = number(mark)
    offsets = [period] if period and period >= length.value else [number(step) for step in mark]
    steps = tuple(sorted(begin + offset for offset in offsets if offset is not None))
    if not steps or steps[-1] <= 0 or (number(part["gamma"]) or 0) >= 1:
        return None
    return Decay(part, mark, steps, steps[0], steps[-1], end)


def _curve(part: Node, begin: float, end: float | None, length: Length) -> Decay | None:
    period = bound(part, "T_max")
    if not period:
        return Decay(part, part["end"], (), begin, end, end) if end and end > begin else None
    stop = min(end or length.value, length.value)
    is_meant_to_cycle = begin + 2 * period <= stop and part["T_max"].inheritance_depth <= length.node.inheritance_depth
    return None if is_meant_to_cycle else Decay(part, part["T_max"], (), begin, begin + period, end)


def floor_of(job: Job) -> Node | None:
    """The rate that the last scheduler ends on, if the config gives it as a number."""
    policy, schedulers = policy_settings(job), rate_schedulers(job)
    if policy is not None and policy["policy"].value.lower() in POLICIES_WITH_A_FLOOR:
        return policy["min_lr"] if bound(policy, "min_lr") else None
    curves = [one for one in schedulers if one.type not in WARM_UPS]
    if curves and curves[-1].type in CURVES and bound(curves[-1], "eta_min"):
        return curves[-1]["eta_min"]
    return None

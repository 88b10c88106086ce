"""The settings that don't fit the job's length, or its rate."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Fix, Job, Node, Problem, listing

from ..shared.built import optimizer_of
from .timing import Decay, Length, floor_of, hook_length

LEAST_OF_A_CURVE = 0.75  # Both how much of it the job must run, and how much of the job it must last.
USUAL_FLOOR = 0.01


class Misfit(NamedTuple):
    node: Node
    summary: str
    harm: str


def decay_misfit(job: Job, decay: Decay, length: Length) -> Misfit | None:
    name, total = decay.mark.path[-1], length.amount(length.value)
    stop = min(decay.end or length.value, length.value)
    ending = f"training ends after {total}" if stop == length.value else f"{decay.part.type} has end={stop:.0f}"
    idle = f"{length.value - decay.finish:,.0f} of its {total}"
    if decay.steps:
        missed = [f"{step:.0f}" for step in decay.steps if step >= stop]
        is_left_behind = stop < length.value or decay.mark.inheritance_depth > length.node.inheritance_depth
        if len(missed) == len(decay.steps) or (decay.finish > stop and is_left_behind):
            harm = "the rate never decays" if len(missed) == len(decay.steps) else "the rate never gets to its lowest"
            return Misfit(decay.mark, f"the rate is cut at {length.unit} {listing(missed)}, but {ending}", harm)
        if decay.finish < length.value / 2:
            summary = f"the last milestone is at {length.unit} {decay.finish:,.0f}, but training has {total}"
            return Misfit(decay.mark, summary, f"the job spends {idle} at its lowest rate")
        return None
    if stop - decay.begin < LEAST_OF_A_CURVE * (decay.finish - decay.begin):
        summary = f"the rate decays from {length.unit} {decay.begin:,.0f} to {decay.finish:,.0f}, but {ending}"
        return Misfit(decay.mark, summary, "the rate never decays" if decay.begin >= stop else "the rate stays high")
    summary = f"the learning-rate schedule ends after {length.amount(decay.finish)}, but training has {length.value:,}"
    if decay.mark == hook_length(job) and decay.finish < length.value:
        return Misfit(decay.mark, summary, "after that a linear rate turns negative, and a cosine one rises again")
    if decay.finish < LEAST_OF_A_CURVE * length.value:
        rises_again = name == "T_max" and decay.finish < stop
        harm = "after that the rate rises again" if rises_again else f"the job spends {idle} at its lowest rate"
        return Misfit(decay.mark, summary, harm)
    return None


def switches(job: Job) -> list[Node]:
    """The keys that give the epoch, counted from the start, at which a hook changes the job."""
    hooks = job.config["custom_hooks"].each()
    found = [hook["switch_epoch"] for hook in hooks if hook.is_a("PipelineSwitchHook")]
    recipes = [recipe for hook in hooks if hook.is_a("SwitchRecipeHook") for recipe in hook["schedule"].each()]
    return [node for node in [*found, *(recipe["action_epoch"] for recipe in recipes)] if node.get(int)]


def last_stages(job: Job) -> list[Node]:
    """The keys that give the length of YOLOX's last stage. That of its switch is first."""
    hooks = job.config["custom_hooks"].each()
    switching = [hook for hook in hooks if hook.is_a("YOLOXModeSwitchHook")]
    if not switching:
        return []
    parts = [*switching, *(hook for hook in hooks if hook.is_a("SyncNormHook")), job.config["lr_config"]]
    return [part["num_last_epochs"] for part in parts if part["num_last_epochs"].get(int)]


def validation_starts(job: Job, length: Length) -> list[Node]:
    """The keys before whose time nothing is validated. mmengine validates at the end, whatever its interval."""
    if not job.split("val"):
        return []
    if job.framework.description.config.schedule.loops:
        starts = [job.config["train_cfg"]["val_begin"]]
    elif job.config["evaluation"]["by_epoch"].value in (None, length.by_epoch):
        start = job.config["evaluation"]["start"]
        starts = [start if start.written and start.value is not None else job.config["evaluation"]["interval"]]
    else:
        starts = []
    return [start for start in starts if start.get(int) and not _turns_validation_off(start, length)]


def _turns_validation_off(start: Node, length: Length) -> bool:
    """As stock configs do, whose validation data has no labels."""
    return bool(start.path[-1] == "val_begin" and start.value == length.value + 1)


def is_missed(switch: Node, length: Length) -> bool:
    """`switch_epoch` counts from 0, and `action_epoch` from 1."""
    return bool(switch.value - (switch.path[-1] == "action_epoch") >= length.value)


def event_misfits(job: Job, length: Length) -> Iterator[Misfit]:
    """A switch or a validation that never comes."""
    ending = f"training ends after {length.amount(length.value)}"
    if length.by_epoch:
        for switch in switches(job):
            if is_missed(switch, length):
                yield Misfit(switch, f"{switch.path[-1]} is {switch.value}, but {ending}", "the switch never comes")
        for stage in last_stages(job)[:1]:
            if stage.value >= length.value:
                summary = f"num_last_epochs is {stage.value}, but {ending}"
                yield Misfit(stage, summary, "the whole job runs as one stage")
    for start in validation_starts(job, length):
        if start.value > length.value:
            summary = f"the first validation is at {length.unit} {start.value}, but {ending}"
            yield Misfit(start, summary, "the model is never validated")


def high_floor(job: Job, rate: float, has_fix: bool) -> Problem | None:
    """A problem if the schedule ends on no less than this rate, which is the optimiser's."""
    floor, setting = floor_of(job), optimizer_of(job)["lr"]
    if floor is None or rate <= 0 or floor.value < rate:
        return None
    if floor.value == rate and floor.inheritance_depth <= setting.inheritance_depth:
        return None
    lower, name = float(f"{rate * USUAL_FLOOR:.2g}"), floor.path[-1]
    relation = "above" if floor.value > rate else "the same as"
    return Problem(
        "warning",
        f"{name} is {floor.value:g}, which is {relation} the learning rate of {rate:g}",
        at=floor,
        otherwise="the rate rises where it should decay" if floor.value > rate else "the rate never decays",
        help=f"set {floor.key}={lower:g}",
        related=[("the rate is set here", setting)],
        fix=Fix({floor.path: lower}) if has_fix else None,
    )

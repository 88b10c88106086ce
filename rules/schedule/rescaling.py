"""Fits all that depends on the job's length to a length that has changed."""

from __future__ import annotations

from typing import Iterator, Tuple

from cfglint.plugin import Fix, Job, Node

from .misfits import LEAST_OF_A_CURVE, is_missed, last_stages, switches, validation_starts
from .timing import Decay, Length, bound, counts_epochs, hook_length, number, schedulers_of, warm_ups

Change = Tuple[Node, object]

# As shares of the job, in the detectors' own schedules.
USUAL_LAST_STEP = 11 / 12
USUAL_SWITCH = 280 / 300
SHORTEST_WARM_UP = 2  # A LinearLR of one step stays at its `start_factor` for good.


def rescaled(job: Job, length: Length, stale: Decay | None) -> Fix:
    """`stale` is the decay, if that doesn't fit the length. Without it, only what never comes is moved."""
    scale = _Scale(length, stale, _written_for(job, stale, length) if stale else length.value)
    changes = [*_decay(job, scale), *_warm_up(job, scale), *_events(job, scale)]
    return Fix({node.path: value for node, value in dict(changes).items() if value != node.value})


def _written_for(job: Job, decay: Decay, length: Length) -> float:
    """The length that the schedule was made for."""
    if decay.steps:
        if decay.end and decay.finish < decay.end <= 2 * decay.finish:
            return decay.end
        if length.value / 2 <= decay.finish < length.value:  # The steps fit, and only the scheduler's end doesn't.
            return length.value
        return decay.finish / USUAL_LAST_STEP
    ends = [bound(one, "end") or 0 for one in schedulers_of(job) if counts_epochs(one) == length.by_epoch]
    return max([decay.finish, *(end for end in ends if end * LEAST_OF_A_CURVE <= decay.finish)])


class _Scale:
    def __init__(self, length: Length, stale: Decay | None, old: float) -> None:
        self.length, self.stale, self.old, self.ratio = length, stale, old, length.value / old

    def is_adapted(self, node: Node) -> bool:
        """Whether the value was set after the stale schedule was, and so for the new length."""
        return self.stale is None or node.inheritance_depth < self.stale.mark.inheritance_depth

    def time(self, node: Node, least: int = 1) -> int:
        """The new value of a key that gives a time in the loop's unit."""
        if self.is_adapted(node) and node.value <= self.length.value:
            return int(node.value)
        return int(min(max(round(node.value * self.ratio), min(node.value, least)), self.length.value))

    def late_time(self, node: Node) -> int:
        """The same for the start of a last stage, which has to come before the end."""
        is_for_new_length = self.is_adapted(node) or node.value < self.old / 2 or node.value >= self.old
        if is_for_new_length and node.value < self.length.value:
            return int(node.value)
        share = node.value / self.old if node.value < self.old else USUAL_SWITCH
        return int(max(min(round(share * self.length.value), self.length.value - 1), 1))


def _decay(job: Job, scale: _Scale) -> Iterator[Change]:
    stale, length = scale.stale, scale.length
    if stale is None:
        return
    if stale.mark == hook_length(job):
        yield stale.mark, length.value
    elif stale.part not in schedulers_of(job):
        yield stale.mark, _steps(stale.mark, scale, length.value)
    for scheduler in schedulers_of(job):
        if counts_epochs(scheduler) == length.by_epoch:
            yield from _scheduler(scheduler, scale)


def _scheduler(scheduler: Node, scale: _Scale) -> Iterator[Change]:
    begin, end = 0, scale.length.value
    if bound(scheduler, "begin"):
        begin = min(scale.time(scheduler["begin"], SHORTEST_WARM_UP), end - 1)
        yield scheduler["begin"], begin
    if bound(scheduler, "end"):
        is_last = scale.stale is not None and scheduler == scale.stale.part and not _is_followed(scheduler)
        end = end if is_last else max(scale.time(scheduler["end"], SHORTEST_WARM_UP), begin + 1)
        yield scheduler["end"], end
    if bound(scheduler, "T_max"):
        yield scheduler["T_max"], end - begin
    for key in "milestones", "step_size":
        if scheduler[key].written:
            yield scheduler[key], _steps(scheduler[key], scale, end - begin)


def _is_followed(scheduler: Node) -> bool:
    """Whether another begins where this one ends."""
    assert scheduler.parent is not None
    return any(other["begin"].value == scheduler["end"].value for other in scheduler.parent)


def _steps(mark: Node, scale: _Scale, span: int) -> object:
    """Milestones that are distinct and come before the end, or a period."""
    if number(mark):
        return max(min(round(mark.value * scale.ratio), span - 1), 1)
    steps: list[int] = []
    for old in sorted(filter(None, map(number, mark)), reverse=True):
        steps.insert(0, min(round(old * scale.ratio), min(steps, default=span) - 1))
    return [step for step in steps if step > 0] or [1]


def _warm_up(job: Job, scale: _Scale) -> Iterator[Change]:
    """One that isn't a scheduler in the loop's unit. It shrinks with the job, and gains nothing by growing."""
    if scale.stale is None or scale.ratio >= 1:
        return
    for node, by_epoch in warm_ups(job):
        is_rescaled = node.parent in schedulers_of(job) and by_epoch == scale.length.by_epoch
        if node.written and not is_rescaled and not scale.is_adapted(node):
            yield node, max(round(node.value * scale.ratio), min(node.value, SHORTEST_WARM_UP))


def _events(job: Job, scale: _Scale) -> Iterator[Change]:
    config, length = job.config, scale.length
    if length.by_epoch:
        for switch in switches(job):
            if scale.stale or is_missed(switch, length):
                yield switch, scale.late_time(switch)
        for stage in last_stages(job):
            if stage.value >= length.value or not scale.is_adapted(stage):
                share = stage.value / scale.old if stage.value < scale.old and scale.stale else 1 - USUAL_SWITCH
                yield stage, max(round(share * length.value), 1)
    for intervals in config["train_cfg"]["dynamic_intervals"], config["evaluation"]["dynamic_intervals"]:
        pairs = [pair for pair in intervals if pair[0].get(int)]
        if pairs:
            moved = [type(pair.value)([scale.late_time(pair[0]), *pair.value[1:]]) for pair in pairs]
            yield intervals, type(intervals.value)(moved)
    periods = [config["train_cfg"]["val_interval"], *validation_starts(job, length)]
    for saving in config["default_hooks"]["checkpoint"], config["checkpoint_config"]:
        if counts_epochs(saving) == length.by_epoch:
            periods.append(saving["interval"])
    for period in periods:
        if period.written and (period.get(int) or 0) > length.value:
            yield period, scale.time(period)

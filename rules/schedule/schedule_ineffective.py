from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Job, MovingAverage, Node, Problem, Rates, Schedule, count, rule

from ..shared.built import node_at, policy_of
from .misfits import decay_misfit, high_floor
from .rescaling import SHORTEST_WARM_UP
from .timing import SMOKE_TEST, Length, floor_of, last_decay, length_of, policy_settings, rate_schedulers, warm_ups

SHORT_JOB = 100  # With fewer, it gets one finding about its schedule.
USUAL_WARM_UP = 0.1
MOST_OF_START = 0.2
TIME_CONSTANTS = 10  # Of a moving average, in a job that it suits.
CYCLIC = re.compile("cycl|restart", re.IGNORECASE)


@rule("schedule-ineffective", follows=["schedule-mismatch"], observes=True)
def schedule_ineffective(job: Job) -> Iterator[Problem]:
    """With its data and its GPUs, the job has too few or too many steps for its warm-up, decay or moving average.

    ## Why it matters

    A stock warm-up of 500 iterations is nothing on COCO, and is the whole job on 80 images. The model then never trains
    at the rate that was set. A moving average that is too slow for the job stays near the weights that it started with,
    and it is the average that is validated and saved. Nothing raises. The dry run steps the real schedulers to find it.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    train_cfg = dict(max_epochs=12)
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500, by_epoch=False)]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    train_cfg = dict(max_epochs=12)
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=4, by_epoch=False)]
    ```
    """
    length = length_of(job)
    if length is None or not job.observed(Schedule):
        return
    schedule = job.observed(Schedule)[-1]
    if schedule.iterations < SMOKE_TEST:
        return
    problems: list[Problem] = []
    if rates := schedule.main or schedule.logged:
        problems += _scaled_below_floor(job, rates)
        problems += _long_warm_up(job, schedule, rates)
        problems += _decay_in_iterations(job, schedule, length)
        problems += _own_scheduler(job, schedule, rates)
    problems += _slow_averages(job, schedule)
    if schedule.iterations >= SHORT_JOB:
        yield from problems
    elif problems:
        others = [node for node in [floor_of(job)] if node is not None]
        yield replace(problems[0], about=[length.node, *others])


def _size(schedule: Schedule) -> str:
    """How the job's iterations come about."""
    size = f"the job has {count(schedule.iterations, 'iteration')}"
    if schedule.epoch_length is None:
        return size
    epochs = count(schedule.iterations // schedule.epoch_length, "epoch")
    return f"{size}: {epochs} of {schedule.epoch_length:,}, on {count(schedule.gpus, 'GPU')}"


def _scaled_below_floor(job: Job, rates: Rates) -> Iterator[Problem]:
    problem = high_floor(job, rates.initial, has_fix=False)
    if problem and job.config["auto_scale_lr"]["enable"]:
        yield replace(problem, details=["that is the rate after auto_scale_lr, which doesn't scale the floor"])


def _long_warm_up(job: Job, schedule: Schedule, rates: Rates) -> Iterator[Problem]:
    units = {False: 1, True: schedule.epoch_length or 0}
    lengths = {node: node.value * units[by_epoch] for node, by_epoch in warm_ups(job)}
    too_long = [warm_up for warm_up in warm_ups(job) if lengths[warm_up.node] > schedule.iterations / 2]
    if not too_long or rates.curve[0][1] >= rates.initial:
        return
    longest = max(lengths, key=lengths.__getitem__)
    shorter = [
        f"{node.key}={max(round(USUAL_WARM_UP * schedule.iterations / units[by_epoch]), SHORTEST_WARM_UP)}"
        for node, by_epoch in too_long
    ]
    if rates.peak < 0.9 * rates.initial:
        harm = f"the rate peaks at {rates.peak:.2g}, which is {rates.peak / rates.initial:.0%} of {rates.initial:g}"
    else:
        harm = f"the rate gets to its peak only at iteration {rates.peak_at + 1:,}"
    yield Problem(
        "warning",
        f"the warm-up takes {count(round(lengths[longest]), 'iteration')}, and the whole job {schedule.iterations:,}",
        at=longest,
        details=[_size(schedule)] if schedule.epoch_length else [],
        otherwise=harm,
        help=f"set {' and '.join(shorter)}, or train for longer",
    )


def _decay_in_iterations(job: Job, schedule: Schedule, length: Length) -> Iterator[Problem]:
    """A decay that counts iterations, in a job that counts epochs."""
    if not length.by_epoch:
        return
    in_iterations = Length(length.node, schedule.iterations, by_epoch=False)
    decay = last_decay(job, in_iterations)
    if misfit := decay and decay_misfit(job, decay, in_iterations):
        advice = f"fit {misfit.node.key} to {schedule.iterations:,} iterations, or have the scheduler count epochs"
        yield Problem("warning", misfit.summary, misfit.node, [_size(schedule)], otherwise=misfit.harm, help=advice)


def _own_scheduler(job: Job, schedule: Schedule, rates: Rates) -> Iterator[Problem]:
    """What the rates alone show of a scheduler that the project defines."""
    own = [part for part in rate_schedulers(job) if not part.is_upstream and not CYCLIC.search(str(part.type))]
    policy = policy_settings(job)
    if policy is not None and not _is_stock_policy(job, policy) and not CYCLIC.search(policy["policy"].value):
        own = [policy]
    if not own or schedule.follows_metric or rates.peak <= 0:
        return
    total = f"of {schedule.iterations:,}"
    if rates.peak_at > schedule.iterations / 2 and rates.curve[0][1] < rates.peak / 2 and not warm_ups(job):
        summary, harm = f"the rate rises until iteration {rates.peak_at + 1:,} {total}", "most of the job is a warm-up"
    elif rates.settled_at < schedule.iterations / 2 and rates.final <= rates.peak / 5:
        summary = f"the rate decays for the last time at iteration {rates.settled_at + 1:,} {total}"
        harm = f"most of the job runs at {rates.final:.2g}, down from {rates.peak:.2g}"
    else:
        return
    yield Problem("warning", summary, own[-1], [_size(schedule)], otherwise=harm, help="fit it to the job's length")


def _is_stock_policy(job: Job, settings: Node) -> bool:
    policy = policy_of(job)
    definition = policy and job.config.installation.find(policy[1], settings.scope)
    return bool(definition and definition.is_upstream)


def _slow_averages(job: Job, schedule: Schedule) -> Iterator[Problem]:
    for average in job.observed(MovingAverage):
        if average.share_of_start <= MOST_OF_START:
            continue
        momentum = node_at(job, average.key)["momentum"]
        yield Problem(
            "warning",
            f"the EMA is too slow for {count(schedule.iterations, 'iteration')}",
            at=momentum,
            otherwise=f"the model that is saved is still {average.share_of_start:.0%} its starting weights",
            help=f"set {momentum.key}={min(TIME_CONSTANTS / schedule.iterations, 0.5):.1g}, or remove the hook",
        )

"""Describes what the job's optimisers train, and the moving averages that its hooks keep of that."""

from __future__ import annotations

import contextlib
import copy
import functools
import operator
from collections import defaultdict
from dataclasses import replace
from typing import Any, Callable

import torch

from ..observations.schedule import MovingAverage, Optimiser, ParameterGroup, Schedule
from . import provenance
from .excuses import first_line
from .reporter import Reporter
from .schedule import initial_rate
from .trainer import Trainer

SAMPLED_STEPS = 60


def send_optimiser(trainer: Trainer, schedule: Schedule | None, reporter: Reporter) -> Optimiser | None:
    """Returns what it sent. Call it after the first steps. No failure here is the job's."""
    stand_in, seen = trainer.stand_in, None
    if stand_in is None:
        return None
    try:
        scale = schedule.gpus if schedule and schedule.scales_rate else 1
        seen = describe(stand_in.optimisers(), trainer.model, scale)
        reporter.send(seen)
        if schedule:
            for average in moving_averages(stand_in.runner, schedule.iterations):
                reporter.send(average)
    except Exception as error:
        reporter.skip("the optimiser's groups", f"cfglint could not read them: {first_line(error)}")
    return seen


def send_left_out_later(trainer: Trainer, seen: Optimiser | None, reporter: Reporter) -> None:
    """Sends the optimiser again if a later stage has unfrozen parameters that it lacks."""
    if seen is None or trainer.stand_in is None:
        return
    with contextlib.suppress(Exception):
        left_out = describe(trainer.stand_in.optimisers(), trainer.model, 1).left_out
        if set(left_out) - set(seen.left_out):
            reporter.send(replace(seen, left_out=left_out))


def describe(optimisers: list[Any], model: Any, scale: float) -> Optimiser:
    """An optimiser clears the gradients of its own parameters, so one that is left out still has its gradient."""
    settings = {}
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        decay = group.get("initial_weight_decay", group.get("weight_decay"))
        pair = initial_rate(group) * scale, None if decay is None else float(decay)
        settings.update(dict.fromkeys(map(id, group["params"]), pair))
    weights = dict(model.named_parameters())
    members = defaultdict(list)
    for name, weight in weights.items():
        if weight.requires_grad and id(weight) in settings:
            members[settings[id(weight)]].append(name)
    groups = [
        ParameterGroup(rate, decay, names, sum(weights[name].numel() for name in names))
        for (rate, decay), names in members.items()
    ]
    outside = [name for name, weight in weights.items() if weight.requires_grad and id(weight) not in settings]
    holds_copies = not members  # As a sharded optimiser does.
    left_out = [name for name in outside if weights[name].grad is not None and not holds_copies]
    return Optimiser(
        groups,
        frozen=[name for name, weight in weights.items() if not weight.requires_grad],
        left_out=left_out,
        idle=sorted(set(outside) - set(left_out), key=outside.index),
    )


def moving_averages(runner: Any, iterations: int) -> list[MovingAverage]:
    """Those that begin at the first step, of the hooks whose momentum can be asked for."""
    found = []
    for hook in runner.hooks:
        built, momentum = provenance.built_as(hook), _momentum_of(hook, runner)
        if built and momentum:
            interval = getattr(getattr(hook, "ema_model", hook), "interval", 1)
            found.append(MovingAverage(built.key, _share_of_start(momentum, iterations, interval)))
    return found


def _momentum_of(hook: Any, runner: Any) -> Callable[[int], float] | None:
    """A function that gives the weight of the model's values in the average's update at an iteration."""
    if hasattr(getattr(hook, "ema_model", None), "avg_func") and hasattr(hook, "begin_iter"):
        if hook.begin_iter or hook.begin_epoch:
            return None
        average = copy.copy(hook.ema_model)
        average._buffers = dict(average._buffers)

        def ask_mmengine(iteration: int) -> float:
            average.steps, averaged = torch.tensor(iteration), torch.zeros((), dtype=torch.float64)
            average.avg_func(averaged, torch.ones_like(averaged), average.steps)
            return float(averaged)

        return ask_mmengine
    if hasattr(hook, "param_ema_buffer") and hasattr(hook, "momentum_fun"):  # mmdet 2's
        return hook.momentum_fun or (lambda iteration: hook.momentum)
    if hasattr(hook, "param_ema_buffer") and hasattr(hook, "warm_up"):  # mmcv's
        return lambda iteration: min(hook.momentum, (1 + iteration) / (hook.warm_up + iteration))
    return None


def _share_of_start(momentum: Callable[[int], float], iterations: int, interval: int) -> float:
    """A momentum changes quickly only at first, so it is sampled at ever longer gaps."""
    points = sorted({round(iterations ** (step / SAMPLED_STEPS)) for step in range(SAMPLED_STEPS + 1)})
    kept = (max(1 - momentum(start), 0.0) ** ((stop - start) / interval) for start, stop in zip(points, points[1:]))
    return functools.reduce(operator.mul, kept, 1.0)

"""The learning rate over the whole job, and the optimiser's groups. Iterations are counted from 0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..wire import Message
from . import Observation


@dataclass(frozen=True)
class Rates(Message):
    """The learning rate of one of the optimiser's groups.

    Attributes:
        initial: what the optimiser gives the group, after `auto_scale_lr` and before any scheduler.
        peak, final: the highest rate that an iteration uses, and that of the last iteration.
        peak_at: the first iteration at the peak.
        settled_at: the first iteration from which the rate stays at `final`.
        curve: up to 300 pairs of an iteration and its rate, in order. The first, the peak and the last are among them.
    """

    initial: float
    peak: float
    final: float
    peak_at: int
    settled_at: int
    curve: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Schedule(Observation):
    """The job from its first iteration to its last. There is none for a loop of an unknown kind.

    Attributes:
        gpus: how many the figures are for. It is 1 if the job's own number is unknown.
        iterations: how many batches each GPU trains on.
        epoch_length: the iterations of one epoch; None for a job that counts only iterations.
        accumulation: the iterations of one optimiser step.
        steps: the optimiser's steps in the whole job.
        batch_size: the samples of one iteration, on all GPUs together.
        base_batch_size: the one that `auto_scale_lr` says the rate was set for; None if it doesn't say.
        scales_rate: whether `auto_scale_lr` is on, so that the rates are scaled from that size to `batch_size`.
        logged: the rate that the log calls `lr`, which is the first group's. None if the schedulers can't be stepped.
        main: the rate of a group that has the optimiser's own `lr`, where the first one has a multiple of it.
        follows_metric: whether a scheduler also lowers the rate when a score stalls. The rates here leave that out.
    """

    gpus: int
    iterations: int
    epoch_length: int | None
    accumulation: int
    steps: int
    batch_size: int
    base_batch_size: int | None = None
    scales_rate: bool = False
    logged: Rates | None = None
    main: Rates | None = None
    follows_metric: bool = False


@dataclass(frozen=True)
class ParameterGroup(Message):
    """The trainable parameters that share a rate and a weight decay.

    Attributes:
        lr, weight_decay: as the optimiser was built with them.
        names: the parameters' dotted names in the model.
        values: how many numbers they hold.
    """

    lr: float
    weight_decay: float | None
    names: Sequence[str]
    values: int


@dataclass(frozen=True)
class Optimiser(Observation):
    """What the job's optimisers train. Each list has the dotted names of parameters, in the model's order.

    Attributes:
        groups: those of all its optimisers.
        frozen: the parameters that take no gradient at the first step.
        left_out: those that got a gradient in any stage of the dry run, and are in no group.
        idle: the others that are in no group, and aren't frozen.
    """

    groups: Sequence[ParameterGroup]
    frozen: Sequence[str] = ()
    left_out: Sequence[str] = ()
    idle: Sequence[str] = ()


@dataclass(frozen=True)
class MovingAverage(Observation):
    """An average of the weights that a hook keeps from the first step, and that the job validates and saves.

    Attributes:
        key: where the config has the hook.
        share_of_start: how much of the average is still the weights that the job started with, when it ends.
    """

    key: Sequence[str | int]
    share_of_start: float

"""Steps the job's real schedulers over its whole length, on a stand-in optimiser."""

from __future__ import annotations

import bisect
import math
import time
from dataclasses import replace
from typing import Any, Iterator

from ..observations.schedule import Rates, Schedule
from .batches import batch_size
from .excuses import first_line
from .reporter import Reporter
from .schedule_length import epoch_length
from .schedule_runners import Loader, StandIn, stand_in_optimiser
from .trainer import Trainer

CURVE_POINTS = 296
MOST_SECONDS = 20
FEW_UPDATES = 50_000  # Of a group's rate. A job with more gets a stand-in with only the groups that are reported.
LEAST_VISITED = 20_000  # Iterations of a long job, where the rate depends on the clock alone.
STRETCH = 5_000  # Iterations between two looks at the time.


def send_schedule(trainer: Trainer, gpus: int, reporter: Reporter) -> Schedule | None:
    """Returns what it sent. No failure here is the job's."""
    stand_in, loader, schedule = trainer.stand_in, trainer.train_loader, None
    if stand_in is None:
        return None
    try:
        schedule = count_steps(stand_in, loader, gpus)
        if schedule:
            schedule = with_rates(schedule, stand_in, loader)
    except Exception as error:
        reporter.skip("the learning rate over time", f"cfglint could not step the schedulers: {first_line(error)}")
    if schedule:
        reporter.send(schedule)
    return schedule


def count_steps(stand_in: StandIn, loader: Any, gpus: int) -> Schedule | None:
    """The schedule without its rates. None for a loop of an unknown kind, or a job with no iteration."""
    length, by_epoch = stand_in.length() or (0, False)
    per_epoch = epoch_length(loader, gpus) if by_epoch else None
    iterations = int(length if per_epoch is None else length * per_epoch)
    if iterations < 1:
        return None
    accumulation = stand_in.accumulation()
    steps = math.ceil(iterations / accumulation)
    return Schedule(gpus, iterations, per_epoch, accumulation, steps, batch_size(loader) * gpus, *stand_in.scaling())


def initial_rate(group: Any) -> float:
    return float(group.get("initial_lr", group["lr"]))


def with_rates(schedule: Schedule, stand_in: StandIn, loader: Any) -> Schedule:
    optimisers = stand_in.optimisers()
    own_rate = stand_in.own_rate(optimisers[0], batch_size(loader))
    groups = optimisers[0].param_groups
    main = next((at for at, group in enumerate(groups) if math.isclose(initial_rate(group), own_rate)), 0)
    reported = sorted({0, main})
    sized = Loader(loader, schedule.epoch_length or epoch_length(loader, schedule.gpus))
    scale = schedule.gpus if schedule.scales_rate else 1
    deadline = time.monotonic() + MOST_SECONDS

    def step(first_groups: list[Any], watched: list[int]) -> Schedule:
        twins = [stand_in_optimiser(optimisers[0], first_groups, scale)]
        twins += [stand_in_optimiser(other, other.param_groups, scale) for other in optimisers[1:]]
        log = _Log([twins[0].param_groups[at] for at in watched])
        stand_in.start(twins, sized, schedule.iterations)
        _run(stand_in, schedule, log, deadline)
        logged, *others = log.rates()
        return replace(schedule, logged=logged, main=next(iter(others), None), follows_metric=stand_in.follows_metric())

    if len(groups) > len(reported) and len(groups) * schedule.iterations > FEW_UPDATES:
        try:
            return step([groups[at] for at in reported], list(range(len(reported))))
        except (LookupError, ValueError, AssertionError):  # A scheduler has a setting for each group.
            pass
    return step(groups, reported)


class _Log:
    """The rates of some groups, at each iteration that is visited."""

    def __init__(self, groups: list[Any]) -> None:
        self._initial = [float(group["lr"]) for group in groups]
        self._columns: list[tuple[Any, list[float]]] = [(group, []) for group in groups]
        self._iterations: list[int] = []

    def note(self, iteration: int) -> None:
        self._iterations.append(iteration)
        for group, rates in self._columns:
            rates.append(group["lr"])

    def is_falling_or_flat(self) -> bool:
        rates = self._columns[0][1]
        return len(rates) > 1 and rates[-1] <= rates[-2]

    def rates(self) -> list[Rates]:
        return [_summary(initial, self._iterations, rates) for initial, (_, rates) in zip(self._initial, self._columns)]


def _run(stand_in: StandIn, schedule: Schedule, log: _Log, deadline: float) -> None:
    length = schedule.epoch_length or schedule.iterations
    stride = max(schedule.iterations // LEAST_VISITED, 1)

    def visited(start: int, stop: int) -> Iterator[int]:
        """The first and the last, and every one while the rate rises, so that the peak is exact."""
        while start < stop:
            yield start
            start += 1
            later = min(start + stride - 1, stop - 1)
            if later > start and log.is_falling_or_flat() and stand_in.pass_over(start, later):
                start = later

    for epoch, first in enumerate(range(0, schedule.iterations, length)):
        stand_in.set_epoch(epoch)
        stand_in.call("before_train_epoch")
        for start in range(first, first + length, STRETCH):
            stop = min(start + STRETCH, first + length)
            is_dense = stride == 1 or stand_in.counts_all(start, stop)
            stand_in.iterate(range(start, stop) if is_dense else visited(start, stop), first, log.note)
            if time.monotonic() > deadline:
                raise TimeoutError(f"{stop:,} of {schedule.iterations:,} iterations took {MOST_SECONDS} s")
        if first + length < schedule.iterations:
            stand_in.call("after_train_epoch")


def _summary(initial: float, iterations: list[int], rates: list[float]) -> Rates:
    peak, last = rates.index(max(rates)), len(rates) - 1
    settled = next((at + 1 for at in range(last, -1, -1) if rates[at] != rates[last]), 0)
    evenly = (bisect.bisect_left(iterations, iterations[last] * point / CURVE_POINTS) for point in range(CURVE_POINTS))
    curve = [(iterations[at], float(rates[at])) for at in sorted({*evenly, peak, settled, last})]
    return Rates(initial, float(rates[peak]), float(rates[last]), iterations[peak], iterations[settled], curve)

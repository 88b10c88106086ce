"""The geometry of a plan's plot: the rate over time, with its stages, validations and checkpoints."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Sequence

from ...results import Plan
from ..plan_words import STAGES_LISTED, rate

WIDTH, LEFT, RIGHT = 840, 90, 810
TOP, BOTTOM = 24, 184
AXIS_HEIGHT, LANE_HEIGHT = 28, 18
MOST_TICKS = 8


@dataclass(frozen=True)
class Lane:
    """A row of marks under the axis."""

    name: str
    y: int
    marks: list[int]


@dataclass(frozen=True)
class Plot:
    """`line` is an SVG path of numbers alone. `levels` pair a y with its label, and `ticks` and `stages` an x."""

    line: str
    unit: str
    levels: list[tuple[float, str]]
    ticks: list[tuple[float, str]]
    stages: list[tuple[float, int]]
    lanes: list[Lane]
    height: int
    width: int = WIDTH
    left: int = LEFT
    right: int = RIGHT
    top: int = TOP
    bottom: int = BOTTOM


def plot(plan: Plan) -> Plot | None:
    """None if the rate isn't known, or is never above 0."""
    iterations, peak = plan.iterations, plan.peak_lr
    if not iterations or not peak or peak < 0:
        return None

    def x(time: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(time / iterations, 1), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * max(value / peak, 0), 1)

    lanes: list[Lane] = []
    for name, times in (("validation", plan.validations), ("checkpoints", plan.checkpoints)):
        if times:
            marks = sorted({round(x(time)) for time in times})
            lanes.append(Lane(name, BOTTOM + AXIS_HEIGHT + LANE_HEIGHT * len(lanes), marks))
    length = plan.epoch_length or 1
    return Plot(
        line="M" + "L".join(f"{x(time)} {y(value)}" for time, value in _corners(plan.lr_curve)),
        unit="epoch" if plan.epoch_length else "iteration",
        levels=[(y(value), rate(value)) for value in (0, peak / 2, peak)],
        ticks=[(x(tick * length), f"{tick:,}") for tick in _ticks(iterations // length)],
        stages=[(x(stage.iteration), number) for number, stage in enumerate((plan.stages or ())[:STAGES_LISTED], 2)],
        lanes=lanes,
        height=BOTTOM + AXIS_HEIGHT + LANE_HEIGHT * len(lanes),
    )


def _corners(curve: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """Each rate holds for its own iteration, which shows in a short job."""
    return [(time + end, value) for time, value in curve for end in (0, 1)]


def _ticks(last: int) -> range:
    """Round numbers from 0 up to `last`."""
    steps = (first * 10**power for power in itertools.count() for first in (1, 2, 5))
    return range(0, last + 1, next(step for step in steps if last <= step * MOST_TICKS))

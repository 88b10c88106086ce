"""Each race prints its times, and returns its ratios beside their targets."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

from measure import Run, median


class Track(NamedTuple):
    """The options of race.py, and `python`, which is the training interpreter."""

    data: Path
    rounds: int
    python: str
    hotcoco: str
    release: Sequence[str]
    models: int
    seed: int


class Ratio(NamedTuple):
    name: str
    value: float
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def is_met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        target = f"at least {self.at_least:.3g}" if self.at_least else f"at most {self.at_most:.3g}"
        return f"{self.name}: {self.value:.2f}x ({target}){'' if self.is_met else ' MISSED'}"


def typical(name: str, runs: Sequence[Run], statuses: Sequence[int] = (0,)) -> Run:
    """The median run, which it prints."""
    for run in runs:
        if run.status not in statuses:
            raise SystemExit(f"{name} failed, with exit {run.status}")
    run = median(runs)
    print(f"  {name}: {run.seconds:.2f} s, {run.megabytes} MB", flush=True)
    return run

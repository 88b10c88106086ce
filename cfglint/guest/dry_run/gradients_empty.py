"""Finds out how often a training batch has no objects, and loads such a batch."""

from __future__ import annotations

import copy
import itertools
import random
import time
from typing import Any, NamedTuple

from .choosing import Chosen
from .datasets import labels_in, record_at

RAREST = 1e-7
MOST_RECORDS = 2000
SECONDS_FOR_RECORDS = 0.1
MOST_LOADS = 100
SECONDS_FOR_LOADS = 0.5
ENOUGH_EMPTY = 4


class EmptyBatch(NamedTuple):
    """`chance` is that of a batch of the job's being empty. `samples` have been through the pipeline."""

    chance: float
    samples: list[Any]


class EmptyImages:
    """The images of a detector's dataset that have no objects. The chosen samples hold one, if there is any."""

    def __init__(self, dataset: Any, chosen: list[Chosen]) -> None:
        self._total = len(dataset)
        self._positions = [one.position for one in chosen if _is_empty(dataset, one.position)]
        self._count = self._estimate_count(dataset) if self._positions else 0

    def _estimate_count(self, dataset: Any) -> int:
        deadline, verdicts = time.monotonic() + SECONDS_FOR_RECORDS, []
        for position in random.Random(0).sample(range(self._total), min(self._total, MOST_RECORDS)):
            verdicts.append(_is_empty(dataset, position))
            if len(verdicts) >= MOST_LOADS and time.monotonic() > deadline:
                break
        return max(round(self._total * sum(verdicts) / len(verdicts)), 1)

    def _chance(self, batch_size: int, stays_empty: float) -> float:
        """A sampler draws without putting back, so a batch needs as many such images as it holds."""
        chance = 1.0
        for drawn in range(min(batch_size, self._total)):
            chance *= stays_empty * max(self._count - drawn, 0) / (self._total - drawn)
        return chance

    def batch(self, dataset: Any, batch_size: int, wanted: int) -> EmptyBatch | None:
        """It holds `wanted` samples. None if the job as good as never has an empty batch of `batch_size`.

        A pipeline may mix other images in, as Mosaic does, or take another in place of an empty one.
        """
        if len(dataset) != self._total or self._chance(batch_size, 1.0) < RAREST:
            return None
        deadline, empty, loads = time.monotonic() + SECONDS_FOR_LOADS, [], 0
        for position in itertools.islice(itertools.cycle(self._positions), MOST_LOADS):
            sample = dataset[position]
            loads += 1
            if not labels_in(sample):
                empty.append(sample)
            if len(empty) == ENOUGH_EMPTY or time.monotonic() > deadline:
                break
        chance = self._chance(batch_size, len(empty) / loads)
        if chance < RAREST:
            return None
        return EmptyBatch(chance, [copy.deepcopy(one) for one in itertools.islice(itertools.cycle(empty), wanted)])


def _is_empty(dataset: Any, position: int) -> bool:
    fields = record_at(dataset, position, with_annotations=True).fields
    return ("instances" in fields or "bboxes" in fields) and not labels_in(fields)

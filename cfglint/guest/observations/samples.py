"""Samples as the model gets them, for the HTML report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..shown import ShownSample
from . import Observation

# Collecting them may take this share of the dry run's time limit, which is raised by as much.
SHARE_OF_TIME = 0.1


@dataclass(frozen=True)
class SeenSamples(Observation):
    """
    Attributes:
        time: the iterations that are done when their stage begins; 0 for the first.
        failure: why there are fewer than were wanted, in words.
    """

    split: str
    time: int
    samples: Sequence[ShownSample]
    failure: str | None = None

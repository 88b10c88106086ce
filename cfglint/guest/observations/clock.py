"""What happens over the whole length of a job, as its hooks show when the clock is moved without training.

A time is the number of iterations that are done by then, on the job's own number of GPUs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..wire import Message
from . import Observation


@dataclass(frozen=True)
class StageChange(Message):
    """A hook has changed the job, so a new stage begins.

    Attributes:
        time: when it begins.
        changes: what differs, in words: "the pipeline", "the frozen parts", "model.bbox_head.use_l1".
        hook: the class of the hook that did it; empty if that isn't known.
        key: where the config has that hook; empty if that isn't known.
        unheeded: why the change doesn't reach the training, in words; None if it does.
    """

    time: int
    changes: Sequence[str]
    hook: str
    key: Sequence[str | int]
    unheeded: str | None = None


@dataclass(frozen=True)
class Timeline(Observation):
    """The whole job, from its first iteration. There is none if it crashed, or if its loop is of an unknown kind.

    Attributes:
        iterations: how many batches each GPU trains on.
        epoch_length: the iterations of one epoch; None for a job that counts only iterations.
        stages: those after the first.
        validations: the time of each.
        checkpoints: the time of each, without those that are saved for a best score.
        kept: how many of those are on the disk at the end.
        checkpoint_bytes: the size of one; None if the job saves none.
        best_bytes: the size of one that is saved for a best score; None if none was saved.
        is_complete: False if a hook was left out or ended the job early, so that there may be other stages.
    """

    iterations: int
    epoch_length: int | None
    stages: Sequence[StageChange]
    validations: Sequence[int]
    checkpoints: Sequence[int]
    kept: int
    checkpoint_bytes: int | None
    best_bytes: int | None
    is_complete: bool

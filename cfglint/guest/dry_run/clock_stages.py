"""Turns the changes that hooks make into the job's stages, and says which of them need a real step."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any, Iterable, Iterator, NoReturn

from ..observations.clock import StageChange
from . import provenance
from .clock_hooks import Listener
from .clock_loops import Loop
from .clock_state import Change, JobState, Path
from .reporter import CannotRun

MOST_CHANGES_OF_A_SETTING = 2
MOST_STEPS = 8


class _Workers:
    """Stands in for the processes that a loader keeps from one epoch to the next, each with a copy of the dataset."""

    is_running = True

    def _shutdown_workers(self) -> None:
        self.is_running = False

    def _reset(self, loader: Any) -> NoReturn:
        raise CannotRun("it goes through the training data")


class Stages:
    """
    Attributes:
        is_untried: the job has changed since its last real step, in a way that got no step of its own.
        trained: the names of the model's attributes that a step changes by itself.
    """

    def __init__(self, model: Any, loop: Loop) -> None:
        self._model, self._loop = model, loop
        self._counts: Counter[Path] = Counter()
        self._found: list[tuple[int, list[Change], Listener | None, str | None]] = []
        self._steps = 0
        self._state = JobState(model, loop.loader())
        self.is_untried = False
        self.trained = {name.rpartition(".")[2] for name, _ in model.named_buffers()}
        self._start_workers()

    def _start_workers(self) -> None:
        loader = self._loop.loader()
        if getattr(loader, "persistent_workers", False):
            loader._iterator = _Workers()

    def look(self, time: int, called: Iterable[Listener]) -> bool:
        """Whether the hooks that were called have so changed the job that it needs a real step now."""
        changes = self._state.changes(self._loop.loader())
        if not changes:
            return False
        for change in changes:
            is_the_time = type(change.value) is int and change.value - self._loop.runner.epoch in (0, 1)
            is_counter = is_the_time and "epoch" in change.path[-1]
            self._counts[change.path] += MOST_CHANGES_OF_A_SETTING + 1 if is_counter else 1
        self.is_untried = True
        changes = list(filter(self._is_rare, changes))
        if not changes:
            return False
        self._found.append((time, changes, _author(changes, called), self._unheeded(changes)))
        self._start_workers()
        self._steps += 1
        return self._steps <= MOST_STEPS

    @property
    def has_schedules(self) -> bool:
        """Whether some setting has taken values that no step has seen."""
        return any(count > MOST_CHANGES_OF_A_SETTING for count in self._counts.values())

    @property
    def are_heeded(self) -> bool:
        """Whether every change so far reaches the training, so that the loader here gives what the job's would."""
        return not any(unheeded for *_, unheeded in self._found)

    @property
    def steps_left_out(self) -> int:
        return max(self._steps - MOST_STEPS, 0)

    def _is_rare(self, change: Change) -> bool:
        """A setting that changes all the time follows a schedule. It makes no stages, and its last value is tried."""
        return self._counts[change.path] <= MOST_CHANGES_OF_A_SETTING

    def _unheeded(self, changes: list[Change]) -> str | None:
        for change in changes:
            is_wrapper = hasattr(change.owner, "dataset") or hasattr(change.owner, "datasets")
            if change.is_new and change.path[-1] == "pipeline" and is_wrapper:
                return f"it is set on a {type(change.owner).__name__}, which never reads it"
        workers = getattr(self._loop.loader(), "_iterator", None)
        if isinstance(workers, _Workers) and workers.is_running and any(map(_is_of_pipeline, changes)):
            return "with persistent_workers, the loader's processes keep their own copies of the dataset"
        return None

    @contextlib.contextmanager
    def stepping(self) -> Iterator[None]:
        """What a real step changes is no new stage."""
        self._state, self.is_untried = JobState(self._model, self._loop.loader()), False
        yield
        self.trained |= {change.path[-1] for change in self._state.changes(self._loop.loader())}

    def found(self) -> list[StageChange]:
        stages = []
        for time, changes, author, unheeded in self._found:
            words = list(dict.fromkeys(change.words for change in changes if self._is_rare(change)))
            built = provenance.built_as(author.hook) if author else None
            if words:
                stages.append(
                    StageChange(time, words, author.name if author else "", built.key if built else (), unheeded)
                )
        return stages


def _is_of_pipeline(change: Change) -> bool:
    return change.words == "the pipeline"


def _author(changes: list[Change], called: Iterable[Listener]) -> Listener | None:
    """The one hook that names the most of what changed."""
    names = {name for change in changes for name in change.path[1:] or change.path}
    names |= {"dataloader", "requires_grad_"} if {"loader", "requires_grad"} & names else set()
    scores = {id(one.hook): (len(one.words & names), one) for one in called if not one.is_known}
    best = max((score for score, _ in scores.values()), default=0)
    authors = [listener for score, listener in scores.values() if score == best]
    return authors[0] if len(authors) == 1 else None

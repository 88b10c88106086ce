"""Calls the job's hooks for the clock, and keeps each within its share of the time."""

from __future__ import annotations

import contextlib
import re
import signal
import time
import traceback
from typing import Any, Collection, Iterator

from . import clock_hooks
from .clock_hooks import END, EPOCH, ITERATION, RESULTS, VALIDATION, Failure, Listener, TooSlow
from .clock_loops import Loop, is_evaluation
from .reporter import Reporter

EVERY_TICK_SECONDS = 0.6
MOST_SECONDS = 2.0
ALARM_SECONDS = 0.25
BUILDERS = ("build_dataloader", "build_dataset")  # They take as long as they did at the start, and are let finish.
GROUP_WORDS = {ITERATION: "iterations", EPOCH: "epochs", VALIDATION: "validations", END: "the end"}


class Calls:
    """
    Attributes:
        moments: the iterations at which some hook is likely to act, or the job validates.
        wants_every_tick: some hook is called at each iteration.
        is_complete: no hook has missed a call at which it might have changed the job.
    """

    def __init__(self, loop: Loop, changed: Collection[str], reporter: Reporter) -> None:
        self._loop, self._reporter = loop, reporter
        self.listeners = [listener for hook in loop.runner.hooks for listener in _listeners_of(hook, loop, changed)]
        self._by_event = {(id(one.hook), event): one for one in self.listeners for event in one.events}
        self._ticking = [listener for listener in self.listeners if listener.events is ITERATION]
        self._reads_batch = any(one.words & {"data_batch", "outputs"} for one in self._ticking if not one.is_known)
        self.moments = {moment for listener in self._ticking for moment in listener.moments}
        if any(listener.events is VALIDATION and not listener.is_known for listener in self.listeners):
            self.moments.update(time - 1 for time in loop.validations)
        self.wants_every_tick = any(listener.pace == "always" for listener in self._ticking)
        self.is_complete = True
        self._failures: list[Failure] = []
        self._called: set[Listener] = set()
        self._cut_short: Listener | None = None
        self._lacks_checkpoints = False

    def landmarks(self) -> list[int]:
        """The iterations that can't be passed over, in order. They end with the job's last, and the one after."""
        return sorted({*self.moments, self._loop.iterations - 1, self._loop.iterations})

    def watch_results(self) -> bool:
        """Whether any hook that is called during the job reads its losses or scores."""
        return any(one.words & RESULTS for one in self.listeners if not one.is_known and one.events is not END)

    def stock_savers(self) -> list[Any]:
        return [one.hook for one in self.listeners if one.is_known and one.name == "CheckpointHook"]

    @contextlib.contextmanager
    def in_charge(self) -> Iterator[None]:
        """The runner's own calls come here too, and an alarm looks for a call that takes too long."""
        self._loop.runner.call_hook = self._call_hook
        before = signal.signal(signal.SIGALRM, self._on_alarm)
        signal.setitimer(signal.ITIMER_REAL, ALARM_SECONDS, ALARM_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before or signal.SIG_DFL)

    def _on_alarm(self, number: int, frame: Any) -> None:
        for listener in self.listeners:
            if listener.started is None or listener.is_known:
                continue
            names = [caller.f_code.co_name for caller, _ in traceback.walk_stack(frame)]
            if self._loop.checkpoints.is_writing or any(name in BUILDERS for name in names):
                listener.started += ALARM_SECONDS
                listener.seconds -= ALARM_SECONDS
            elif time.perf_counter() - listener.started > MOST_SECONDS and frame.f_code is not Listener.call.__code__:
                raise TooSlow

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[Failure]]:
        """Yields a list that gets the failures of the hooks that real work calls."""
        self._failures = []
        yield self._failures
        self._failures = []

    def _call_hook(self, event: str, **arguments: Any) -> None:
        runner = self._loop.runner
        for hook in list(runner.hooks):
            listener = self._by_event.get((id(hook), event))
            if listener is None and hasattr(hook, event):
                getattr(hook, event)(runner, **arguments)
            elif listener is not None and listener.pace != "never":
                self.call(listener, event, arguments)

    def call(self, listener: Listener, event: str, arguments: Any) -> None:
        failure = listener.call(event, self._loop.runner, arguments)
        if failure:
            self._failures.append(failure)
        if not listener.is_known:
            self._called.add(listener)

    def tick(self, iteration: int) -> list[Failure]:
        """Calls the hooks before and after an iteration that isn't run."""
        loop = self._loop
        due = [listener for listener in self._ticking if listener.is_due(iteration)]
        kept = loop.batch, loop.outputs
        if self._reads_batch:  # A hook may change them in place.
            loop.batch, loop.outputs = _fresh(loop.batch), _fresh(loop.outputs)
            loop.runner.data_batch, loop.runner.outputs = loop.batch, loop.outputs
        for event in ITERATION:
            arguments = loop.arguments(event)
            for listener in due:
                self.call(listener, event, arguments)
        loop.batch, loop.outputs = kept
        return self._conclude(due)

    def fire(self, event: str, iteration: int) -> list[Failure]:
        """Calls the hooks for any other event. `iteration` is the nearest within its epoch."""
        due = [listener for listener in self.listeners if event in listener.events and listener.is_due(iteration)]
        for listener in due:
            self.call(listener, event, self._loop.arguments(event))
        return self._conclude(due) if event.startswith("after") else self._conclude([])

    def _conclude(self, called: list[Listener]) -> list[Failure]:
        """A pace changes only here, so that a hook's calls before and after something stay in pairs."""
        self._loop.after_event()
        for listener in called:
            if listener.seconds > EVERY_TICK_SECONDS and not self._failures:
                self._slow_down(listener)
        failures, self._failures = self._failures, []
        return failures

    def _slow_down(self, listener: Listener) -> None:
        if listener.is_known:
            if listener.seconds - self._loop.checkpoints.seconds > EVERY_TICK_SECONDS:
                listener.moments, self._lacks_checkpoints = [self._loop.iterations - 1], True
        elif listener.pace == "always" and listener.events is not END:
            self._set_pace(listener, "moments", "it is slow, so it was called only around the times that it names")
        elif listener.seconds > MOST_SECONDS and listener.events is not END:
            self._set_pace(listener, "real", "it is too slow even for those")

    def thin_out(self, when: str) -> None:
        for listener in self._ticking:
            if listener.pace == "always":
                why = f"the job is long, so from {when[3:]} it was called only around the times that it names"
                self._set_pace(listener, "moments", why)

    def drop(self, listener: Listener, when: str, why: str, is_cut_short: bool = False) -> None:
        """A real step still calls it, since it may prepare the batch."""
        if is_cut_short:
            self._cut_short = listener
        listener.is_excused = True
        self._set_pace(listener, "never" if is_cut_short else "real", f"{when}, {why}")

    def _set_pace(self, listener: Listener, pace: str, why: str) -> None:
        listener.pace, self.is_complete = pace, False
        self.wants_every_tick = any(one.pace == "always" for one in self._ticking)
        group = GROUP_WORDS[listener.events]
        self._reporter.skip(f"{listener.name} at {group if listener.events is END else 'some ' + group}", why)

    def take_called(self) -> set[Listener]:
        """The hooks that may have changed the job since this was last asked."""
        called, self._called = self._called, set()
        return called

    def doubt(self, failed: Listener | None, error: BaseException | None) -> str:
        """Why a crash from now on may come from the calls that were left out; empty if it can't."""
        if self._cut_short:
            return f"the dry run cut a call of {self._cut_short.name} short"
        if isinstance(error, FileNotFoundError) and self._lacks_checkpoints:
            return "the dry run left out some checkpoints"
        names = set(re.findall(r"'(\w+)'", str(error))[-1:])
        for listener in self.listeners:
            has_missed = listener.pace != "always" and not listener.is_known and listener is not failed
            is_own = failed is not None and listener.hook is failed.hook
            is_needed = names & listener.words or (is_own and not isinstance(error, clock_hooks.OF_CODE))
            if has_missed and (is_needed or (error is None and listener.is_excused)):
                return f"the dry run left out some calls of {listener.name}"
        return ""


def _listeners_of(hook: Any, loop: Loop, changed: Collection[str]) -> Iterator[Listener]:
    known = loop.known_moments(hook) if clock_hooks.is_stock(hook, changed) or is_evaluation(hook) else None
    for events in GROUP_WORDS:
        if not clock_hooks.listens_to(hook, events, changed):
            continue
        if known is None:
            yield Listener(hook, events, clock_hooks.likely_moments(hook, loop.iterations, loop.epoch_length), False)
        else:
            yield Listener(hook, events, [loop.iterations - 1] if events is END else known, True)


def _fresh(value: Any) -> Any:
    """A copy of a dict and of its lists, with the same tensors and samples."""
    if type(value) is list:
        return list(value)
    if isinstance(value, dict):
        return {name: list(item) if type(item) is list else item for name, item in value.items()}
    return value

"""Moves the job's clock from its first steps to its end without training, so that its hooks fire as they would."""

from __future__ import annotations

import bisect
import errno
import logging
import os
import re
import traceback
from typing import Any, Callable, NamedTuple

from ..observations.clock import Timeline
from ..protocol import Moment
from ..request import Request
from ..stack import crash_of, failing_place
from .clock_calls import Calls
from .clock_hooks import ITERATION, RESULTS, VALIDATION, Failure, Listener, TooSlow
from .clock_loops import Loop
from .clock_stages import MOST_STEPS, Stages
from .excuses import first_line
from .reporter import Reporter
from .schedule_length import epoch_length

MOST_TICKS = 100_000
MOST_LOOKS = 200
OF_OUR_OBJECTS = re.compile(r"pickle local object '(?:Trial|MM\w+Trainer)\.")
OF_SOMETHING_UNSET = re.compile(r"^(?:AttributeError|KeyError|ZeroDivisionError)|NoneType|empty")
TRACES = re.compile(r"/torch/(?:jit|onnx|fx)/")


class RealWork(NamedTuple):
    """What the clock has done for it.

    Attributes:
        step: takes a real step on a batch of this loader.
        validate: validates for real.
        excuse: returns why an error comes from the way that the dry run works, or else None.
        show: collects samples of this loader and split, for the stage that begins at this time.
    """

    step: Callable[[Any], object]
    validate: Callable[[], None]
    excuse: Callable[[BaseException], BaseException | None]
    show: Callable[[Any, str, int], None]


class _Ended(Exception):
    """A hook has ended the job on purpose."""


class Clock:
    def __init__(self, loop: Loop, model: Any, work: RealWork, request: Request, reporter: Reporter) -> None:
        self._loop, self._model, self._work, self._request, self._reporter = loop, model, work, request, reporter
        self._epoch = self._iteration = self._ticks = self._last_step = self._steps_due = 0
        self._when = ""
        self._is_blamed = False

    def run(self) -> None:
        """Raises what the job would meet too."""
        logging.disable(logging.INFO)
        try:
            self._run()
        except Exception as error:
            excuse = None if self._is_blamed else self._excuse(error)
            if excuse is None:
                raise
            self._reporter.skip("the rest of the job", f"{excuse}, {self._moment_in_words()}")
        self._reporter.moment = None

    def _run(self) -> None:
        loop = self._loop
        self._reporter.enter("hook", split="train")
        done = loop.runner.iter
        loop.measure(lambda loader: epoch_length(loader, self._request.gpus or 1))
        self._calls = Calls(loop, self._request.changed_hooks, self._reporter)
        self._stages = Stages(self._model, loop)
        self._landmarks = self._calls.landmarks()
        self._look_every = max(loop.iterations // MOST_LOOKS, 1)
        length = loop.iterations
        with self._calls.in_charge():
            try:
                for self._epoch in range(loop.epochs):
                    self._run_epoch(min(done, loop.epoch_length))
            except _Ended:
                length = self._iteration + 1
                self._reporter.note(f"a hook ends the job {self._moment_in_words()}")
            self._finish(length)
        self._report(length)

    def _run_epoch(self, done: int) -> None:
        """The job's first `done` iterations have been real steps."""
        loop = self._loop
        start, stop = self._epoch * loop.epoch_length, (self._epoch + 1) * loop.epoch_length
        if self._epoch:
            self._iteration = start
            self._fire(["before_train_epoch"], self._epoch, start)
        iteration = self._next_tick(max(start, done))
        while iteration < stop:
            self._tick(iteration)
            iteration = self._next_tick(iteration + 1)
        self._iteration = stop - 1
        if loop.by_epoch:
            self._fire(["after_train_epoch"], self._epoch, stop)
            self._validate(self._epoch + 1, stop)
            self._end_if_asked(self._epoch + 1, stop)

    def _next_tick(self, iteration: int) -> int:
        if self._steps_due or self._calls.wants_every_tick:
            return iteration
        return self._landmarks[bisect.bisect_left(self._landmarks, iteration)]

    def _tick(self, iteration: int) -> None:
        loop, calls = self._loop, self._calls
        self._iteration, loop.checkpoints.now = iteration, iteration + 1
        if self._steps_due or (iteration == loop.iterations - 1 and self._wants_last_step()):
            self._steps_due = max(self._steps_due - 1, 0)
            failures = self._step()
        else:
            loop.set_time(self._epoch, iteration)
            failures = calls.tick(iteration)
        for failure in failures:
            self._settle(failure)
        self._ticks += 1
        if self._ticks == MOST_TICKS:
            calls.thin_out(self._moment_in_words())
        if iteration in calls.moments or iteration % self._look_every == 0 or loop.checkpoints.to_resume:
            self._after_hooks(iteration + 1)
            if not loop.by_epoch:
                self._validate(0, iteration + 1)
                self._end_if_asked(0, iteration + 1)

    def _wants_last_step(self) -> bool:
        """A model that reads the time may have stages of its own, and its last is the likeliest to be new."""
        is_long_ago = self._last_step < 0.9 * self._loop.iterations
        return self._stages.is_untried or (self._loop.is_read_by_model and is_long_ago)

    def _fire(self, events: Any, epoch: int, time: int) -> None:
        """`epoch` and `time` are what the runner counts as done at these events."""
        for event in events:
            self._loop.set_time(epoch, time)
            self._loop.checkpoints.now = self._iteration + 1
            for failure in self._calls.fire(event, self._iteration):
                self._settle(failure, (epoch, time))
        self._after_hooks(time)

    def _after_hooks(self, time: int) -> None:
        called = self._calls.take_called()
        if called and time < self._loop.iterations and self._stages.look(time, called):
            self._steps_due = 2 if self._request.has_launcher else 1  # A wrapper finds a fault in the next step.
            if self._stages.are_heeded:
                self._work.show(self._loop.loader(), "train", time)
        if self._loop.checkpoints.to_resume:
            self._resume()

    def _validate(self, epoch: int, time: int) -> None:
        if time in self._loop.validations:
            self._fire(self._loop.validation_events, epoch, time)

    def _end_if_asked(self, epoch: int, time: int) -> None:
        """A hook that watches results would stop any job that doesn't train, so then the clock goes on."""
        self._loop.set_time(epoch, time)
        if not self._loop.is_ending():
            return
        if not self._calls.watch_results():
            raise _Ended
        self._loop.keep_going()

    def _finish(self, length: int) -> None:
        self._when = "after its last step"
        for event in self._loop.last_events:
            epoch = 0 if event == "after_train_epoch" or not self._loop.by_epoch else self._epoch + 1
            try:
                self._fire([event], epoch, length)
            except _Ended:
                return

    def _step(self) -> list[Failure]:
        """A real one, at the present iteration."""
        self._reporter.moment = self._moment()
        self._loop.set_time(self._epoch, self._iteration)
        with self._stages.stepping(), self._calls.collecting() as failures:
            try:
                self._work.step(self._loop.loader())
            except Exception as error:
                self._doubt_if_unprepared(error)
                raise
        self._last_step, self._reporter.moment = self._iteration, None
        self._reporter.enter("hook", split="train")
        return failures

    def _doubt_if_unprepared(self, error: Exception) -> None:
        """A model that knows the time may make, in a step that was left out, what it needs in this one."""
        stage, knows_time = self._reporter.stage, self._loop.is_read_by_model or self._stages.has_schedules
        if stage.name == "train" and knows_time and OF_SOMETHING_UNSET.search(first_line(error)):
            doubt = "the model knows the time, and may prepare for this step in one that the dry run left out"
            self._reporter.moment = Moment(self._moment_in_words(), doubt=doubt)
            self._reporter.enter(stage.name, stage.split, stage.samples)

    def _settle(self, failure: Failure, time: tuple[int, int] | None = None) -> None:
        """Raises a hook's error if the job would meet it, and otherwise leaves the hook out from here on."""
        listener, error, when = failure.listener, failure.error, self._moment_in_words()
        watches = bool(listener.words & RESULTS)
        if isinstance(error, TooSlow):
            self._calls.drop(listener, when, "one call of it takes too long", is_cut_short=True)
        elif isinstance(error, SystemExit) and not error.code and not watches:
            raise _Ended
        elif self._excuse(error):
            self._calls.drop(listener, when, str(self._excuse(error)))
        elif not _is_same(error, self._again(failure, time)):
            self._calls.drop(listener, when, f"it needs real training (without, {first_line(error)})")
        elif self._may_lack_training(listener, error):
            self._calls.drop(listener, when, f"it may need real training (without, {first_line(error)})")
        else:
            self._reporter.moment, self._is_blamed = self._moment(listener, error), True
            self._reporter.enter("hook", split="train")
            raise error

    def _may_lack_training(self, listener: Listener, error: BaseException) -> bool:
        if listener.is_known:
            return False
        has_scores = bool(self._loop.scores) or not self._loop.validations
        return listener.may_lack_training(error, self._stages.trained, has_scores)

    def _again(self, failure: Failure, time: tuple[int, int] | None) -> BaseException | None:
        """The hook's error when it is called again, with real work just before or around it."""
        listener = failure.listener

        def rewind() -> None:
            vars(listener.hook).clear()
            vars(listener.hook).update(failure.attributes)

        rewind()
        if listener.is_known:
            return failure.error
        if failure.event in VALIDATION:
            with self._calls.collecting() as failures:
                self._work.validate()
        elif failure.event in ITERATION:
            self._step()
            rewind()
            failures = self._step()
        else:
            assert time
            self._step()
            self._loop.set_time(*time)
            with self._calls.collecting() as failures:
                self._calls.call(listener, failure.event, self._loop.arguments(failure.event))
        return next((one.error for one in failures if one.listener is listener), None)

    def _excuse(self, error: BaseException) -> str | None:
        """Why the job is not to blame, if it isn't."""
        excuse = self._work.excuse(error)
        if excuse:
            return str(excuse)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "the dry run's scratch folder is full"
        if OF_OUR_OBJECTS.search(str(error)) or any(map(TRACES.search, _files_of(error))):
            return f"it exports a model that the dry run is watching ({first_line(error)})"
        return None if failing_place(error) else f"cfglint's own code failed ({first_line(error)})"

    def _resume(self) -> None:
        """Only a job that is interrupted meets a crash here, so the clock goes on."""
        loop, reporter = self._loop, self._reporter
        file, loop.checkpoints.to_resume = loop.checkpoints.to_resume, None
        reporter.enter("resume", split="train")
        try:
            with loop.checkpoints.resuming():
                loop.resume(str(file))
        except Exception as error:
            if self._excuse(error):
                reporter.skip("resuming from the job's checkpoint", str(self._excuse(error)))
            else:
                reporter.send(crash_of(error, reporter.stage, self._model))
        reporter.enter("hook", split="train")

    def _moment_in_words(self) -> str:
        loop = self._loop
        if self._when:
            return self._when
        if loop.by_epoch:
            return f"at epoch {self._epoch + 1:,} of {loop.epochs:,}"
        return f"at iteration {self._iteration + 1:,} of {loop.iterations:,}"

    def _moment(self, listener: Listener | None = None, error: BaseException | None = None) -> Moment:
        doubt = self._calls.doubt(listener, error)
        if self._loop.own_class:
            doubt = f"the dry run called the hooks as a stock loop would, and not through {self._loop.own_class}"
        return Moment(self._moment_in_words(), listener.name if listener else "", doubt)

    def _report(self, length: int) -> None:
        loop, saved = self._loop, self._loop.checkpoints
        times, kept = set(saved.files), len({path for path in saved.files.values() if os.path.lexists(path)})
        for hook in self._calls.stock_savers():
            own = {moment + 1 for moment in loop.known_moments(hook) or () if moment < length}
            times |= own
            kept = max(kept, min(len(own), hook.max_keep_ckpts) if hook.max_keep_ckpts > 0 else len(own))
        for phase in dict.fromkeys(loop.other_phases):
            self._reporter.skip(f"the workflow's {phase} phase", "the dry run follows its training and its evaluation")
        if self._stages.steps_left_out:
            self._reporter.skip(
                "a step in each of the job's stages", f"only the first {MOST_STEPS} and the last got one"
            )
        if saved.unsaved:
            self._reporter.skip("saving and resuming a checkpoint", saved.unsaved)
        timeline = Timeline(
            iterations=length,
            epoch_length=loop.epoch_length if loop.by_epoch else None,
            stages=self._stages.found(),
            validations=sorted(time for time in loop.validations if time <= length),
            checkpoints=sorted(times),
            kept=kept,
            checkpoint_bytes=saved.sizes.get(False),
            best_bytes=saved.sizes.get(True),
            is_complete=length == loop.iterations and self._calls.is_complete,
        )
        self._reporter.send(timeline)


def _files_of(error: BaseException) -> list[str]:
    return [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]


def _is_same(first: BaseException, second: BaseException | None) -> bool:
    if second is None or type(first) is not type(second):
        return False
    places = [failing_place(error) for error in (first, second)]
    return len({place and (place[0].f_code, place[1]) for place in places}) == 1

"""What the clock needs from either generation's training loop: its length, its time, and its hooks' arguments."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import sys
from abc import ABC, abstractmethod
from typing import Any, Callable, Collection, Iterator

from .checkpoints import Checkpoints
from .clock_hooks import END, VALIDATION
from .reporter import CannotRun

Arguments = Any


class Loop(ABC):
    """
    Attributes:
        by_epoch: whether the job's length is given in epochs.
        epochs, epoch_length, iterations: its length, once `measure` has been called. Without `by_epoch`, one epoch.
        validations: how many iterations are done at each.
        batch, outputs, scores: those of the last real step and validation, which hooks get in place of new ones.
        is_read_by_model: the model asks for the epoch or the iteration.
        other_phases: those of an mmcv workflow that don't train.
        last_events: those that follow the last iteration, or with `by_epoch` the last epoch.
    """

    by_epoch: bool
    epochs = epoch_length = iterations = 1
    validations: Collection[int] = ()
    batch: Any = None
    outputs: Any = None
    scores: Any = None
    is_read_by_model = False
    other_phases: Collection[str] = ()
    last_events: tuple[str, ...]
    validation_events: tuple[str, ...] = ()

    def __init__(self, runner: Any, driver: Any) -> None:
        """`driver` is the object that has the loop's code and its limits."""
        self.runner, self._driver = runner, driver
        self.checkpoints = Checkpoints()

    @property
    def own_class(self) -> str | None:
        """The name of the loop's class, if the project has replaced the part of it that the clock stands in for."""
        kind = type(self._driver)
        methods = [getattr(kind, name) for name in ("run", "run_epoch", "train") if hasattr(kind, name)]
        return None if all(re.match(r"mm(cv|engine)\.", method.__module__) for method in methods) else kind.__name__

    def measure(self, batches_in_epoch: Callable[[Any], int]) -> None:
        """Gives the loop the length that it has on the job's own GPUs."""
        driver, loader = self._driver, self.loader()
        if self.by_epoch:
            self.epochs, self.epoch_length = driver._max_epochs, batches_in_epoch(loader)
            driver._max_iters = self.epochs * self.epoch_length
            if self.epoch_length != len(loader):
                loader.__class__ = type(
                    type(loader).__name__, (type(loader),), {"__len__": lambda _: self.epoch_length}
                )
        else:
            self.epoch_length = driver._max_iters
        self.iterations = driver._max_iters
        self.validations = dict.fromkeys(self._validation_times())
        self.keep_going()

    def is_ending(self) -> bool:
        """Whether a hook has asked for training to end now."""
        if getattr(self._driver, "stop_training", False):
            return True
        if self.by_epoch:
            return bool(self._driver._max_epochs <= self.runner.epoch < self.epochs)
        return bool(self._driver._max_iters <= self.runner.iter < self.iterations)

    def keep_going(self) -> None:
        self._driver.stop_training, self._driver._max_iters = False, self.iterations
        if self.by_epoch:
            self._driver._max_epochs = self.epochs

    def known_moments(self, hook: Any) -> Collection[int] | None:
        """The iterations, from 0, after which a stock checkpoint hook saves. None for any other hook."""
        if type(hook).__name__ != "CheckpointHook":
            return None
        if hook.by_epoch and not self.by_epoch:
            is_one_epoch = "after_train_epoch" in self.last_events  # mmcv 1.x never ends an epoch of such a job.
            return [self.iterations - 1] if is_one_epoch and (hook.save_last or hook.interval == 1) else []
        unit, total = (self.epoch_length, self.epochs) if hook.by_epoch else (1, self.iterations)
        begin = getattr(hook, "save_begin", 0)
        counts: list[int] = []
        if hook.interval > 0:
            counts += range(begin or hook.interval, total + 1, hook.interval)
        if getattr(hook, "save_last", False):
            counts.append(total)
        return dict.fromkeys(count * unit - 1 for count in counts)

    def _every(self, owner: Any, interval: int, total: int, origin: int = 0, lead: int = 0) -> list[int]:
        """The counts up to `total` that are a whole number of intervals from `origin`.

        The owner's dynamic intervals each come into force `lead` before their milestone.
        """
        starts = [max(start - lead, 1) for start in getattr(owner, "dynamic_milestones", [0])]
        intervals = getattr(owner, "dynamic_intervals", [interval])
        counts: list[int] = []
        for start, end, step in zip(starts, [*starts[1:], total + 1], intervals):
            if step > 0:
                counts += range(start + (origin - start) % int(step), min(end, total + 1), int(step))
        return counts

    @abstractmethod
    def _validation_times(self) -> list[int]: ...

    @abstractmethod
    def loader(self) -> Any:
        """The one that the job trains on now."""

    @abstractmethod
    def set_time(self, epoch: int, iteration: int) -> None:
        """Both count from 0."""

    @abstractmethod
    def resume(self, file: str) -> None: ...

    def arguments(self, event: str) -> Arguments:
        """What a hook gets for this event, besides the runner."""
        return {}

    def after_event(self) -> None:  # noqa: B027
        """Does what the routine hooks, which the clock leaves out, would have done for the others."""


class MMEngineLoop(Loop):
    validation_events = VALIDATION

    def __init__(self, runner: Any, by_epoch: bool) -> None:
        super().__init__(runner, runner.train_loop)
        self.by_epoch = by_epoch
        self.last_events = END if by_epoch else ("after_train_epoch", *END)
        self._inner = 0
        runner.save_checkpoint = self._save

    def _save(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        def write() -> None:
            type(self.runner).save_checkpoint(self.runner, out_dir, filename, *args, **kwargs)

        self.checkpoints.save(os.path.join(out_dir, filename), write, self.runner.model, filename.startswith("best_"))

    @contextlib.contextmanager
    def watching_model(self) -> Iterator[None]:
        """Around the model's part of a step, to see whether it asks the message hub for the time."""
        hub = self.runner.message_hub

        def get_info(key: str, *args: Any, **kwargs: Any) -> Any:
            self.is_read_by_model |= key in ("epoch", "iter")
            return type(hub).get_info(hub, key, *args, **kwargs)

        hub.get_info = get_info
        try:
            yield
        finally:
            del hub.get_info

    def measure(self, batches_in_epoch: Callable[[Any], int]) -> None:
        """From here on a hook that validates gets the last scores, and one that tests is left out."""
        super().measure(batches_in_epoch)
        runner = self.runner
        runner.message_hub.update_info("max_iters", self.iterations)
        runner.val, runner.test = lambda: dict(self.scores or {}), _refuse_to_test
        if runner._val_loop is not None:
            runner.val_loop.run = runner.val

    def _validation_times(self) -> list[int]:
        loop = self._driver
        if self.runner._val_loop is None:
            return []
        unit, total = (self.epoch_length, self.epochs) if self.by_epoch else (1, self.iterations)
        counts = self._every(loop, loop.val_interval, total, lead=1)
        stock: Any = next(kind for kind in type(loop).__mro__ if kind.__module__.startswith("mmengine."))
        if re.search(r"== self\._max_", inspect.getsource(stock.run)):  # Later releases always validate at the end.
            counts.append(total)
        return [count * unit for count in counts if count >= loop.val_begin]

    def loader(self) -> Any:
        return self._driver.dataloader

    def set_time(self, epoch: int, iteration: int) -> None:
        self._driver._epoch, self._driver._iter = epoch, iteration
        self._inner = iteration - epoch * self.epoch_length
        known = self.runner.message_hub.runtime_info
        known["epoch"], known["iter"] = epoch, iteration

    def position_in_epoch(self) -> int:
        """Of the next batch. Before the clock runs, that is the number of steps so far."""
        return int(self._driver._iter - self._driver._epoch * self.epoch_length)

    def arguments(self, event: str) -> Arguments:
        if event == "before_train_iter":
            return {"batch_idx": self._inner, "data_batch": self.batch}
        if event == "after_train_iter":
            return {"batch_idx": self._inner, "data_batch": self.batch, "outputs": self.outputs}
        return {"metrics": dict(self.scores or {})} if event == "after_val_epoch" else {}

    def resume(self, file: str) -> None:
        runner = self.runner
        runner._resume = True
        type(runner).resume(runner, file, map_location="cpu")


class MMCVLoop(Loop):
    def __init__(self, runner: Any, loader: Any, by_epoch: bool) -> None:
        super().__init__(runner, runner)
        self.by_epoch, self._loader = by_epoch, loader
        self.last_events = ("after_run",) if by_epoch else ("after_epoch", "after_run")
        self._evaluation: Any = None
        self._evaluates_by_epoch = False
        runner.save_checkpoint = self._save

    def _save(self, *args: Any, **kwargs: Any) -> None:
        runner = self.runner
        save = type(runner).save_checkpoint
        call = inspect.signature(save).bind(runner, *args, **kwargs)
        call.apply_defaults()
        given = {**kwargs, **call.arguments}
        template = given.get("filename_tmpl", "epoch_{}.pth" if self.by_epoch else "iter_{}.pth")
        name = template.format((runner.epoch if self.by_epoch else runner.iter) + 1)
        folder = given.get("out_dir", runner.work_dir)
        latest = os.path.join(folder, "latest.pth") if given.get("create_symlink", True) else None
        path, is_best = os.path.join(folder, name), name.startswith("best_")
        self.checkpoints.save(path, lambda: save(runner, *args, **kwargs), runner.model, is_best, latest)

    def take_evaluation(self, hook: Any, by_epoch: bool) -> None:
        """Where it would evaluate, the hook will only give the last scores to the hooks after it."""
        self._evaluation, self._evaluates_by_epoch = hook, by_epoch

        def give_scores(runner: Any) -> None:
            if runner.iter + (0 if by_epoch else 1) in self.validations:
                runner.log_buffer.output.update(self.scores or {})
                runner.log_buffer.ready = True

        setattr(hook, "after_train_epoch" if by_epoch else "after_train_iter", give_scores)

    def _validation_times(self) -> list[int]:
        hook = self._evaluation
        if hook is None:
            return []
        unit, total = (self.epoch_length, self.epochs) if self._evaluates_by_epoch else (1, self.iterations)
        start = getattr(hook, "start", None) or 0
        return [count * unit for count in self._every(hook, hook.interval, total, origin=start) if count >= start]

    def known_moments(self, hook: Any) -> Collection[int] | None:
        if hook is self._evaluation:
            return {time - 1 for time in self.validations}
        return () if is_evaluation(hook) else super().known_moments(hook)

    def loader(self) -> Any:
        return self._loader

    def set_time(self, epoch: int, iteration: int) -> None:
        runner = self.runner
        runner._iter = iteration
        if self.by_epoch:
            runner._epoch, runner._inner_iter = epoch, min(iteration - epoch * self.epoch_length, self.epoch_length - 1)
        else:
            runner._epoch, runner._inner_iter = iteration // self._passes_length, 0
        runner.data_batch, runner.outputs = self.batch, self.outputs

    def measure(self, batches_in_epoch: Callable[[Any], int]) -> None:
        has_end = "Infinite" not in type(self._loader.batch_sampler).__name__ + type(self._loader.sampler).__name__
        self._passes_length = batches_in_epoch(self._loader) if has_end else sys.maxsize
        super().measure(batches_in_epoch)

    def after_event(self) -> None:
        if self.runner.log_buffer.ready:
            self.runner.log_buffer.clear_output()

    def resume(self, file: str) -> None:
        type(self.runner).resume(self.runner, file, map_location="cpu")


def is_evaluation(hook: Any) -> bool:
    """Before mmcv 1.3.2, each framework had a class of its own."""
    return hasattr(hook, "dataloader") and any(kind.__name__.endswith("EvalHook") for kind in type(hook).__mro__)


def _refuse_to_test() -> None:
    raise CannotRun("it runs the test split")

"""A stand-in for either generation's runner, with its own clock, optimiser and schedulers, and with no model."""

from __future__ import annotations

import copy
import inspect
import sys
from abc import ABC, abstractmethod
from typing import Any, Callable, Iterable

from .adapting import true_count

FRAMEWORK_MODULES = ("mmengine.", "mmcv.", "mmdet.", "mmyolo.", "mmcls.", "mmpretrain.", "mmseg.")
RATE_HOOKS = ("ParamSchedulerHook", "LrUpdaterHook")


class Loader:
    """The job's loader, with the length that it has on the job's GPUs."""

    def __init__(self, loader: Any, length: int) -> None:
        self._loader, self._length = loader, length

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return self._length


class StandIn(ABC):
    """Make it before the runner has called any hook. It changes nothing of the job's.

    Attributes:
        runner: the job's own.
        hooks, twin: fresh copies of the hooks that set rates, and the runner to call them with, after `start`.
    """

    def __init__(self, runner: Any) -> None:
        self.runner = runner
        self._unused_hooks = [_copied(hook) for hook in runner.hooks if _sets_rates(hook)]

    def start(self, optimisers: list[Any], loader: Loader, iterations: int) -> None:
        """Set the twin up on these stand-ins, and call the hooks that come before the first epoch."""
        self.hooks = [_copied(hook) for hook in self._unused_hooks]
        self._are_hooks_stock = all(map(_is_stock, self.hooks))
        self.twin = _shallow(self.runner)
        self.twin.model = None
        self._start(optimisers, loader, iterations)

    def call(self, name: str) -> None:
        for hook in self.hooks:
            getattr(hook, name)(self.twin)

    def methods(self, name: str) -> list[Callable[..., None]]:
        """The hooks' methods of this name, without the base class's, which do nothing."""
        methods = [getattr(hook, name) for hook in self.hooks]
        return [method for method in methods if method.__qualname__ != f"Hook.{name}"]

    @abstractmethod
    def _start(self, optimisers: list[Any], loader: Loader, iterations: int) -> None: ...

    @abstractmethod
    def optimisers(self) -> list[Any]:
        """The job's own."""

    @abstractmethod
    def length(self) -> tuple[int, bool] | None:
        """The job's length, and whether that counts epochs. None for a loop of an unknown kind."""

    @abstractmethod
    def accumulation(self) -> int: ...

    @abstractmethod
    def scaling(self) -> tuple[int | None, bool]:
        """The batch size that `auto_scale_lr` names, and whether the job scales its rates from it."""

    @abstractmethod
    def own_rate(self, optimiser: Any, batch_size: int) -> float:
        """The rate that a group with no multiplier has in the dry run."""

    @abstractmethod
    def set_epoch(self, epoch: int) -> None: ...

    @abstractmethod
    def iterate(self, iterations: Iterable[int], first: int, note: Callable[[int], None]) -> None:
        """Call the hooks of these iterations, in the epoch that begins at `first`, and `note` in place of a step."""

    @abstractmethod
    def pass_over(self, start: int, stop: int) -> bool:
        """Leave these iterations out, if no later rate depends on them. Returns whether it did."""

    def counts_all(self, start: int, stop: int) -> bool:
        """Whether it is certain that none of these iterations can be left out."""
        return not self._are_hooks_stock

    def follows_metric(self) -> bool:
        return False


class MMEngineStandIn(StandIn):
    def __init__(self, runner: Any) -> None:
        super().__init__(runner)
        self._settings = runner.param_schedulers

    def _wrappers(self) -> list[Any]:
        return _values(getattr(self.runner.optim_wrapper, "optim_wrappers", self.runner.optim_wrapper))

    def optimisers(self) -> list[Any]:
        return [wrapper.optimizer for wrapper in self._wrappers()]

    def length(self) -> tuple[int, bool] | None:
        loop = self.runner.train_loop
        if _is_a(loop, "EpochBasedTrainLoop"):
            return loop.max_epochs, True
        return (loop.max_iters, False) if _is_a(loop, "IterBasedTrainLoop") else None

    def accumulation(self) -> int:
        return true_count(getattr(self._wrappers()[0], "_accumulative_counts", 1))

    def scaling(self) -> tuple[int | None, bool]:
        settings = self.runner.auto_scale_lr or {}
        return settings.get("base_batch_size"), bool(settings.get("enable"))

    def own_rate(self, optimiser: Any, batch_size: int) -> float:
        base_size, is_on = self.scaling()
        return float(optimiser.defaults["lr"]) * (batch_size / base_size if is_on and base_size else 1)

    def _start(self, optimisers: list[Any], loader: Loader, iterations: int) -> None:
        twin, wrappers = self.twin, [_shallow(wrapper) for wrapper in self._wrappers()]
        for wrapper, optimiser in zip(wrappers, optimisers):
            wrapper.optimizer, wrapper.base_param_settings = optimiser, None
        twin.optim_wrapper = wrappers[0]
        if hasattr(self.runner.optim_wrapper, "optim_wrappers"):
            twin.optim_wrapper = _shallow(self.runner.optim_wrapper)
            twin.optim_wrapper.optim_wrappers = dict(zip(twin.optim_wrapper.optim_wrappers, wrappers))
        self._loop = twin._train_loop = _shallow(self.runner.train_loop)
        vars(self._loop).update(_runner=twin, dataloader=loader, _iter=0, _epoch=0, _max_iters=iterations)
        twin.param_schedulers = None
        if self._settings is not None:
            twin.param_schedulers = twin.build_param_scheduler(_unbuilt(self._settings))
        self._lists = _values(twin.param_schedulers or [])
        self._schedulers = [scheduler for schedulers in self._lists for scheduler in schedulers]
        self._counting = [scheduler for scheduler in self._schedulers if not scheduler.by_epoch]
        self._are_all_stock = self._are_hooks_stock and all(map(_is_stock, self._schedulers))
        self.call("before_run")
        self.call("before_train")

    def follows_metric(self) -> bool:
        return any(getattr(scheduler, "need_val_args", False) for scheduler in self._schedulers)

    def set_epoch(self, epoch: int) -> None:
        self._loop._epoch = epoch

    def iterate(self, iterations: Iterable[int], first: int, note: Callable[[int], None]) -> None:
        twin, loop = self.twin, self._loop
        before, after = self.methods("before_train_iter"), self.methods("after_train_iter")
        if self._are_all_stock:  # A scheduler that has ended would still take half of the time.
            for schedulers in self._lists:
                schedulers[:] = [one for one in schedulers if one.by_epoch or one.end > loop._iter]
        for iteration in iterations:
            loop._iter = iteration
            for method in before:
                method(twin, batch_idx=iteration - first, data_batch=None)
            note(iteration)
            for method in after:
                method(twin, batch_idx=iteration - first, data_batch=None, outputs={})
            loop._iter += 1

    def counts_all(self, start: int, stop: int) -> bool:
        return not self._are_all_stock or any(one.begin <= start and stop <= one.end for one in self._counting)

    def pass_over(self, start: int, stop: int) -> bool:
        if not self._are_all_stock or any(one.begin <= stop and start < one.end for one in self._counting):
            return False
        for scheduler in self._counting:
            scheduler._global_step += stop - start
        return True


class MMCVStandIn(StandIn):
    def __init__(self, runner: Any, config: Any) -> None:
        super().__init__(runner)
        self._scaling = (config or {}).get("auto_scale_lr") or {}

    def optimisers(self) -> list[Any]:
        return _values(self.runner.optimizer)

    def length(self) -> tuple[int, bool] | None:
        if _is_a(self.runner, "IterBasedRunner"):
            return self.runner.max_iters, False
        return (self.runner.max_epochs, True) if self.runner.max_epochs else None

    def accumulation(self) -> int:
        return max(true_count(getattr(hook, "cumulative_iters", 1)) for hook in self.runner.hooks)

    def scaling(self) -> tuple[int | None, bool]:
        """Only mmdet reads the setting."""
        base_size = self._scaling.get("base_batch_size")
        is_read = hasattr(sys.modules.get("mmdet.apis.train"), "auto_scale_lr")
        return base_size, bool(is_read and base_size and self._scaling.get("enable"))

    def own_rate(self, optimiser: Any, batch_size: int) -> float:
        return float(optimiser.defaults["lr"])

    def _start(self, optimisers: list[Any], loader: Loader, iterations: int) -> None:
        own = self.runner.optimizer
        self.twin.optimizer = dict(zip(own, optimisers)) if isinstance(own, dict) else optimisers[0]
        vars(self.twin).update(data_loader=loader, _iter=0, _inner_iter=0, _epoch=0, _max_iters=iterations)
        self._by_epoch, self._epoch_length = not _is_a(self.runner, "IterBasedRunner"), len(loader)
        self.call("before_run")

    def call(self, name: str) -> None:
        super().call(name if self._by_epoch else name.replace("_train_epoch", "_epoch"))

    def set_epoch(self, epoch: int) -> None:
        self.twin._epoch = epoch

    def iterate(self, iterations: Iterable[int], first: int, note: Callable[[int], None]) -> None:
        twin, before, after = self.twin, self.methods("before_train_iter"), self.methods("after_train_iter")
        for iteration in iterations:
            twin._iter, twin._inner_iter = iteration, iteration - first
            if not self._by_epoch:
                twin._epoch = max(iteration - 1, 0) // self._epoch_length
            for method in before:
                method(twin)
            note(iteration)
            for method in after:
                method(twin)
            twin._iter += 1

    def pass_over(self, start: int, stop: int) -> bool:
        """After the warm-up, a stock hook's rate depends on the clock alone."""
        return self._are_hooks_stock and all(start > (getattr(hook, "warmup_iters", 0) or 0) for hook in self.hooks)


def stand_in_optimiser(optimiser: Any, groups: list[Any], scale: float) -> Any:
    """An optimiser of the same class, with these groups as they were before any scheduler, and their rates scaled."""
    twin = _shallow(optimiser)
    twin.state, twin.param_groups = {}, []
    for group in groups:
        settings = {key: group.get(f"initial_{key}", group[key]) for key in group if not key.startswith("initial_")}
        twin.param_groups.append({**settings, "params": [], "lr": settings["lr"] * scale})
    return twin


def _shallow(thing: Any) -> Any:
    """A copy that shares its attributes' values. `copy.copy` would run the class's own code."""
    twin = object.__new__(type(thing))
    vars(twin).update(vars(thing))
    return twin


def _copied(hook: Any) -> Any:
    """A copy with containers of its own. Whatever else it holds may be large, and is shared."""
    twin = _shallow(hook)
    vars(twin).update({name: copy.copy(held) for name, held in vars(hook).items() if type(held) in (list, dict, set)})
    return twin


def _values(one_or_named: Any) -> list[Any]:
    return list(one_or_named.values()) if isinstance(one_or_named, dict) else [one_or_named]


def _is_a(thing: object, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(thing).__mro__)


def _is_stock(thing: object) -> bool:
    return type(thing).__module__.startswith(FRAMEWORK_MODULES)


def _sets_rates(hook: Any) -> bool:
    """Whether it is a scheduler's hook, or a project's own whose code names the rate of the optimiser's groups."""
    if _is_a(hook, *RATE_HOOKS):
        return True
    own_classes = [kind for kind in type(hook).__mro__ if not kind.__module__.startswith(FRAMEWORK_MODULES)]
    codes = [member.__code__ for kind in own_classes for member in vars(kind).values() if inspect.isfunction(member)]
    return any("param_groups" in code.co_names and "lr" in code.co_consts for code in codes)


def _unbuilt(settings: Any) -> Any:
    """The schedulers' dicts. A scheduler that the script has built belongs to the job's own optimiser."""
    if isinstance(settings, dict) and "type" not in settings:
        return {name: _unbuilt(part) for name, part in settings.items()}
    if not all(isinstance(one, dict) for one in (settings if isinstance(settings, (list, tuple)) else [settings])):
        raise TypeError("the script builds the schedulers itself")
    return settings

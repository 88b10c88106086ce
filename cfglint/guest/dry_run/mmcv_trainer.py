"""Drives the mmcv 1.x runner that the script has set up, step by step."""

from __future__ import annotations

import copy
from typing import Any, Callable

from mmcv.runner import IterBasedRunner, IterLoader

from .clock_hooks import EPOCH, ITERATION
from .clock_loops import MMCVLoop, is_evaluation
from .mmcv_start import nearest_config
from .predictions import Insertion
from .reporter import CannotRun
from .schedule_runners import MMCVStandIn
from .trainer import Subset, Trainer

PER_SAMPLE = ("data_infos", "img_infos", "img_ids", "proposals", "flag")


class MMCVTrainer(Trainer):
    loop: MMCVLoop | None = None

    def __init__(self, runner: Any, loaders: Any, workflow: Any, limit: int | None = None, **named_limits: Any) -> None:
        """It takes what the runner's `run` would. Old scripts give the length of the job only there."""
        modes = [mode for mode, _ in workflow]
        if "train" not in modes:
            raise CannotRun("its workflow has no training")
        self._runner, self.train_loader = runner, loaders[modes.index("train")]
        self.model = getattr(runner.model, "module", runner.model)
        runner.mode, runner.data_loader = "train", self.train_loader
        is_by_iteration = isinstance(runner, IterBasedRunner)
        self.loop = MMCVLoop(runner, self.train_loader, by_epoch=not is_by_iteration)
        self.loop.other_phases = [mode for mode in modes if mode != "train"]
        if is_by_iteration:
            runner.data_loader = _idle_iter_loader(self.train_loader)
            runner._max_iters = limit or named_limits.get("max_iters") or runner.max_iters
        else:
            runner._max_epochs = limit or named_limits.get("max_epochs") or runner.max_epochs
            runner._max_iters = runner.max_epochs * len(self.train_loader)
        self.stand_in = MMCVStandIn(runner, nearest_config())
        self.can_backpropagate = hasattr(runner.optimizer, "step") and hasattr(self.model, "train_step")
        runner.call_hook("before_run")
        for hook in filter(is_evaluation, runner.hooks):
            vars(hook).update(dict.fromkeys([*EPOCH, *ITERATION], lambda runner: None))
            start = getattr(hook, "start", None)
            first = hook.interval if start is None else start
            if first <= ((runner.max_epochs or 0) if _is_by_epoch(hook) else runner.max_iters):
                self._evaluation, self.scoring_loader = hook, hook.dataloader
                self.loop.take_evaluation(hook, _is_by_epoch(hook))
        runner.call_hook("before_epoch" if is_by_iteration else "before_train_epoch")

    def step(self, batch: Any) -> dict[str, object]:
        runner = self._runner
        runner.model.train()
        runner.data_batch = batch
        runner.call_hook("before_train_iter")
        if hasattr(runner, "run_iter"):
            runner.run_iter(batch, train_mode=True)
        else:
            runner.outputs = runner.model.train_step(batch, runner.optimizer)
            runner.log_buffer.update(runner.outputs.get("log_vars", {}), runner.outputs.get("num_samples", 1))
        runner.call_hook("after_train_iter")
        if self.loop:
            self.loop.batch, self.loop.outputs = batch, runner.outputs
        runner._iter += 1
        runner._inner_iter += 1
        return dict(runner.outputs.get("log_vars", {}))

    def backpropagate(self, batch: Any) -> None:
        self._runner.model.train_step(batch, self._runner.optimizer)["loss"].backward()

    def score(
        self,
        batches: list[list[Any]],
        load: Callable[[list[Any]], Any],
        loaded_all: Callable[[], None],
        insertion: Insertion,
    ) -> None:
        """The dataset is its own evaluator and wants a result for each sample, so it gets a smaller copy of itself."""
        batches = sorted(sorted(batch) for batch in batches)
        positions = [position for batch in batches for position in batch]
        subset: Any = Subset(self.scoring_loader, batches, load, loaded_all)
        subset.dataset = _narrowed(self.scoring_loader.dataset, positions)
        subset.batch_sampler = _Renumbered(batches)
        predict = self.model.simple_test

        def predict_widely(*args: Any, **kwargs: Any) -> Any:
            results = predict(*args, **kwargs)
            metas = args[1] if len(args) > 1 else kwargs.get("img_metas")
            if isinstance(results, list) and isinstance(metas, list) and "ori_shape" in metas[0]:
                results[0] = insertion.into_result(results[0], self.model, metas[0]["ori_shape"])
            return results

        self._evaluation.dataloader = subset
        self.model.simple_test = predict_widely
        try:
            _evaluate_now(self._evaluation, self._runner)
            if self.loop:
                self.loop.scores = dict(self._runner.log_buffer.output)
                self.loop.after_event()
        finally:
            self.model.simple_test, self._evaluation.dataloader = predict, self.scoring_loader

    def metrics(self) -> list[type]:
        dataset = self.scoring_loader.dataset
        owners = [type(part).__mro__ for part in getattr(dataset, "datasets", [dataset])]
        return [next((kind for kind in lineage if "evaluate" in vars(kind)), object) for lineage in owners]


def _idle_iter_loader(loader: Any) -> Any:
    """What an iteration-based runner gives its hooks. Its constructor would start the loader's processes."""
    idle = object.__new__(IterLoader)
    vars(idle).update(_dataloader=loader, _epoch=0, iter_loader=iter(()))
    return idle


def _is_by_epoch(hook: Any) -> bool:
    return bool(getattr(hook, "by_epoch", "after_train_iter" not in vars(type(hook))))


def _evaluate_now(hook: Any, runner: Any) -> None:
    timing = {"interval": hook.interval, "start": getattr(hook, "start", None)}
    hook.interval, hook.start = 1, None
    try:
        if hasattr(hook, "_do_evaluate"):
            hook._do_evaluate(runner)
        elif _is_by_epoch(hook):
            type(hook).after_train_epoch(hook, runner)
        else:
            type(hook).after_train_iter(hook, runner)
    finally:
        vars(hook).update(timing)


class _Renumbered:
    """The batches' indices in the narrowed dataset. It ends after the loader, which must get to its own end."""

    def __init__(self, batches: list[list[Any]]) -> None:
        self._sizes = [*map(len, batches), 0]

    def __iter__(self) -> Any:
        start = 0
        for size in self._sizes:
            yield list(range(start, start + size))
            start += size


def _narrowed(dataset: Any, positions: list[int]) -> Any:
    """A copy with only these samples, which are in order."""
    narrowed, total = copy.copy(dataset), len(dataset)
    if isinstance(getattr(dataset, "datasets", None), list):
        bounds = zip(dataset.datasets, [0, *dataset.cumulative_sizes], dataset.cumulative_sizes)
        inside = [(part, [at - start for at in positions if start <= at < end]) for part, start, end in bounds]
        narrowed.datasets = [_narrowed(part, chosen) for part, chosen in inside if chosen]
        narrowed.cumulative_sizes = narrowed.cumsum(narrowed.datasets)
    for name in PER_SAMPLE:
        values = vars(dataset).get(name)
        if values is not None and len(values) == total:
            setattr(narrowed, name, [values[position] for position in positions])
    if len(narrowed) != len(positions):
        raise CannotRun(f"cfglint can't evaluate a part of a {type(dataset).__name__}")
    return narrowed

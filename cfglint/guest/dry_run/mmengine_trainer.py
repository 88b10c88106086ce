"""Lets the script's mmengine runner set itself up, then drives it step by step."""

from __future__ import annotations

import contextlib
import copy
import inspect
from typing import Any, Callable

from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapperDict
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop

from .clock_loops import MMEngineLoop
from .predictions import Insertion
from .reporter import Reporter
from .schedule_runners import MMEngineStandIn
from .trainer import Subset, Trainer


class _AtLoop(BaseException):
    """Leaves a runner's `train` where its loop would start."""


def _stop_at_loop() -> None:
    raise _AtLoop


class MMEngineTrainer(Trainer):
    loop: MMEngineLoop | None = None

    def __init__(self, runner: Any, reporter: Reporter, must_train: bool, must_test: bool = False) -> None:
        """Unless it `must_train`, a runner that can only test is run on its test split."""
        self._runner = runner
        runner.save_checkpoint = lambda *args, **kwargs: None
        self.model = reporter.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.syncs_norms = bool(runner.cfg.get("sync_bn"))
        can_train = runner._train_loop is not None and not must_test
        self.scoring_split = "val" if can_train or (runner._val_loop is not None and not must_test) else "test"
        if can_train:
            reporter.enter("build", split="train")
            self.train_loader = runner.train_dataloader
        if getattr(runner, f"_{self.scoring_split}_loop") is not None:
            reporter.enter("build", split=self.scoring_split)
            self._scoring_loop = getattr(runner, f"{self.scoring_split}_loop")
            self.scoring_loader = self._scoring_loop.dataloader
        reporter.enter("build")
        if can_train or must_train:
            self._start_training()
        else:
            runner.call_hook("before_run")
            runner.load_or_resume()

    def _start_training(self) -> None:
        runner = self._runner
        self.stand_in = MMEngineStandIn(runner)
        if self.train_loader is not None:
            runner.train_loop.run = _stop_at_loop
        with contextlib.suppress(_AtLoop):
            type(runner).train(runner)
        loop = runner.train_loop
        if isinstance(loop, (EpochBasedTrainLoop, IterBasedTrainLoop)):
            self.loop = MMEngineLoop(runner, by_epoch=isinstance(loop, EpochBasedTrainLoop))
        self.can_backpropagate = not isinstance(runner.optim_wrapper, OptimWrapperDict)
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        if getattr(loop, "val_begin", 0) > (
            loop.max_epochs if isinstance(loop, EpochBasedTrainLoop) else loop.max_iters
        ):
            self.scoring_loader = None

    def step(self, batch: Any) -> dict[str, object]:
        loop, wrapped = self._runner.train_loop, self._runner.model
        train_step, logged = wrapped.train_step, {}

        def recorded_step(*args: Any, **kwargs: Any) -> Any:
            with self.loop.watching_model() if self.loop else contextlib.nullcontext():
                outputs = train_step(*args, **kwargs)
            if self.loop:
                self.loop.batch, self.loop.outputs = batch, outputs
            logged.update(outputs if isinstance(outputs, dict) else {})
            return outputs

        wrapped.train()
        wrapped.train_step = recorded_step
        if len(inspect.signature(loop.run_iter).parameters) > 1:  # An epoch's loop also takes the batch's position.
            loop.run_iter(self.loop.position_in_epoch() if self.loop else loop.iter, batch)
        else:
            loop.run_iter(batch)
        wrapped.train_step = train_step
        return logged

    def backpropagate(self, batch: Any) -> None:
        idle = copy.copy(self._runner.optim_wrapper)
        idle.step = idle.zero_grad = lambda **kwargs: None
        self.model.train_step(batch, idle)

    def score(
        self,
        batches: list[list[Any]],
        load: Callable[[list[Any]], Any],
        loaded_all: Callable[[], None],
        insertion: Insertion,
    ) -> None:
        name = f"{self.scoring_split}_step"
        image_ids: list[Any] = []
        predict = getattr(self.model, name)

        def predict_widely(*args: Any, **kwargs: Any) -> Any:
            samples = predict(*args, **kwargs)
            if isinstance(samples, list) and samples:
                insertion.into_sample(samples[0], self.model)
                image_ids.extend(getattr(sample, "img_id", None) for sample in samples)
            return samples

        states = [(metric, dict(vars(metric))) for metric in self._scoring_loop.evaluator.metrics]
        is_subset = sum(map(len, batches)) < len(self.scoring_loader.dataset)
        for metric, _ in states:
            metric.results.clear()
            if is_subset and getattr(metric, "_coco_api", None) is not None:
                metric.img_ids = image_ids  # It would look for a prediction of every other image too.
        self._scoring_loop.dataloader = Subset(self.scoring_loader, batches, load, loaded_all)
        setattr(self.model, name, predict_widely)
        try:
            scores = type(self._scoring_loop).run(self._scoring_loop)
            if self.loop:
                self.loop.scores = scores if isinstance(scores, dict) else None
        finally:
            setattr(self.model, name, predict)
            self._scoring_loop.dataloader = self.scoring_loader
            for metric, state in states:  # A metric may keep the ground truth that it first saw.
                vars(metric).update(state)

    def metrics(self) -> list[type]:
        return [type(metric) for metric in self._scoring_loop.evaluator.metrics]

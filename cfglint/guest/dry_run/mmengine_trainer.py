"""Drives an mmengine runner through the same set-up as `tools/train.py`, then step by step."""

from __future__ import annotations

import inspect
from typing import Any, Callable

import torch
from mmengine.config import Config
from mmengine.device import utils as devices
from mmengine.registry import RUNNERS
from mmengine.runner import EpochBasedTrainLoop, Runner

from ..load_config import parse_overrides
from ..protocol import Request
from .predictions import widen_sample
from .reporter import CannotRun, Reporter
from .trainer import RESUMING, Subset, Trainer

MOST_IMAGES_SCORED = 500


def _without_workers(build: Callable[..., Any]) -> Callable[..., Any]:
    """The loader's settings are still checked, but an iteration-based loop would start its processes at once."""

    def build_idle(*args: Any, **kwargs: Any) -> Any:
        loader = build(*args, **kwargs)
        loader.num_workers = loader.timeout = 0
        return loader

    return build_idle


class MMEngineTrainer(Trainer):
    @staticmethod
    def load_config(request: Request, framework: str, reporter: Reporter) -> Any:
        config = Config.fromfile(request.file)
        config.merge_from_dict(parse_overrides(request.overrides))
        object.__setattr__(config, "_format_python_code", False)  # The runner would spend seconds laying it out.
        if "strategy" in config:
            raise CannotRun("cfglint can't drive a runner that has a training strategy")
        if framework == "mmpretrain":  # As its tools/train.py does.
            for loader in filter(None, (config.get(f"{split}_dataloader") for split in ("train", "val", "test"))):
                loader.setdefault("collate_fn", {"type": "default_collate"})
        if config.get("resume") and config.get("load_from"):
            reporter.skip(*RESUMING)
        config.resume = False
        config.randomness = config.get("randomness") or {}
        if config.randomness.get("seed") is None:
            config.randomness["seed"] = 0
        return config

    def __init__(self, config: Any, framework: str, reporter: Reporter) -> None:
        reporter.enter("build")
        devices.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # It would take any other accelerator too.
        runner = self._runner = RUNNERS.build(config) if "runner_type" in config else Runner.from_cfg(config)
        runner.save_checkpoint = lambda *args, **kwargs: None
        runner.build_dataloader = _without_workers(runner.build_dataloader)
        self.model = runner.model
        self.scoring_split = "val" if config.get("val_dataloader") or config.get("train_dataloader") else "test"
        if config.get("train_dataloader"):
            reporter.enter("build", split="train")
            self.train_loader = runner.train_dataloader
        if config.get(f"{self.scoring_split}_dataloader"):
            reporter.enter("build", split=self.scoring_split)
            self._scoring_loop = getattr(runner, f"{self.scoring_split}_loop")
            self.scoring_loader = self._scoring_loop.dataloader
        reporter.enter("build")
        self._start()

    def _start(self) -> None:
        runner = self._runner
        if self.train_loader is None:
            runner.call_hook("before_run")
            runner.load_or_resume()
            return
        call_hook = runner.call_hook
        runner.train_loop.run = lambda: setattr(runner, "call_hook", lambda name: None)  # It is too soon for after_run.
        runner.train()
        runner.call_hook = call_hook
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        loop = runner.train_loop
        if getattr(loop, "val_begin", 0) > (
            loop.max_epochs if isinstance(loop, EpochBasedTrainLoop) else loop.max_iters
        ):
            self.scoring_loader = None

    def step(self, batch: Any) -> dict[str, object]:
        loop, train_step, logged = self._runner.train_loop, self.model.train_step, {}

        def recorded_step(*args: Any, **kwargs: Any) -> Any:
            outputs = train_step(*args, **kwargs)
            logged.update(outputs if isinstance(outputs, dict) else {})
            return outputs

        self.model.train()
        self.model.train_step = recorded_step
        if len(inspect.signature(loop.run_iter).parameters) > 1:  # An epoch's loop also takes the batch's position.
            loop.run_iter(loop.iter, batch)
        else:
            loop.run_iter(batch)
        self.model.train_step = train_step
        return logged

    def score(self, batches: list[list[Any]], load: Callable[[list[Any]], Any], loaded_all: Callable[[], None]) -> None:
        name = f"{self.scoring_split}_step"
        image_ids: list[Any] = []
        predict = getattr(self.model, name)

        def predict_widely(*args: Any, **kwargs: Any) -> Any:
            samples = predict(*args, **kwargs)
            if isinstance(samples, list) and samples:
                if not image_ids:
                    widen_sample(samples[0], self.model)
                image_ids.extend(getattr(sample, "img_id", None) for sample in samples)
            return samples

        for metric in self._scoring_loop.evaluator.metrics:
            metric.results.clear()
            if len(getattr(getattr(metric, "_coco_api", None), "imgs", ())) > MOST_IMAGES_SCORED:
                metric.img_ids = image_ids  # It would go through every other image too, to count its misses.
        self._scoring_loop.dataloader = Subset(self.scoring_loader, batches, load, loaded_all)
        setattr(self.model, name, predict_widely)
        try:
            self._scoring_loop.run()
        finally:
            setattr(self.model, name, predict)

    def metrics(self) -> list[type]:
        return [type(metric) for metric in self._scoring_loop.evaluator.metrics]

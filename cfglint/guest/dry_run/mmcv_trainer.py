"""Has the framework's own training function set up an mmcv 1.x runner, then drives that step by step."""

from __future__ import annotations

import copy
import functools
import os
from importlib import import_module
from typing import Any, Callable

import mmcv
import torch
from mmcv.cnn.utils import revert_sync_batchnorm
from mmcv.runner import RUNNERS, EvalHook, IterBasedRunner, set_random_seed

from ..load_config import parse_overrides
from ..protocol import Request
from .predictions import widen_result
from .reporter import CannotRun, Reporter
from .trainer import RESUMING, Subset, Trainer

ENTRY_POINTS = {
    "mmdet": ("build_detector", "train_detector"),
    "mmrotate": ("build_detector", "train_detector"),
    "mmseg": ("build_segmentor", "train_segmentor"),
    "mmcls": ("build_classifier", "train_model"),
}
PER_SAMPLE = ("data_infos", "img_infos", "img_ids", "proposals", "flag")


class MMCVTrainer(Trainer):
    @staticmethod
    def load_config(request: Request, framework: str, reporter: Reporter) -> Any:
        if framework not in ENTRY_POINTS:
            raise CannotRun(f"cfglint doesn't know how {framework} starts training with mmcv 1.x")
        config, tools = mmcv.Config.fromfile(request.file), import_module(f"{framework}.utils")
        config = getattr(tools, "replace_cfg_vals", lambda same: same)(config)
        getattr(tools, "update_data_root", id)(config)
        config.merge_from_dict(parse_overrides(request.overrides, "mmcv"))
        if not config.data.get("train"):
            raise CannotRun("an mmcv 1.x config is dry-run through its training split, and this has none")
        config.device = "cuda" if torch.cuda.is_available() else "cpu"
        if config.get("resume_from"):
            reporter.skip(*RESUMING)
        config.load_from = config.get("resume_from") or config.get("load_from")
        config.merge_from_dict({"gpu_ids": [0], "seed": 0, "resume_from": None, "auto_resume": False})
        return config

    def __init__(self, config: Any, framework: str, reporter: Reporter) -> None:
        build_name, train_name = ENTRY_POINTS[framework]
        reporter.enter("build")
        os.makedirs(config.work_dir, exist_ok=True)
        set_random_seed(config.seed)
        stages = {} if framework == "mmcls" else {key: config.get(key) for key in ("train_cfg", "test_cfg")}
        model = getattr(import_module(f"{framework}.models"), build_name)(config.model, **stages)
        model.init_weights()
        self.model = revert_sync_batchnorm(model)
        reporter.enter("build", split="train")
        dataset = import_module(f"{framework}.datasets").build_dataset(config.data.train)
        self.model.CLASSES = dataset.CLASSES
        reporter.enter("build")
        for runner in RUNNERS.module_dict.values():
            runner.run = functools.partialmethod(_hand_over, self._start)
        device = {"device": config.device} if framework == "mmcls" else {}
        train = getattr(import_module(f"{framework}.apis"), train_name)
        train(self.model, [dataset], config, validate=bool(config.data.get("val")), timestamp="0", meta={}, **device)

    def _start(self, runner: Any, loaders: list[Any]) -> None:
        self._runner, self.train_loader = runner, loaders[0]
        runner.save_checkpoint = lambda *args, **kwargs: None
        runner.mode, runner.data_loader = "train", self.train_loader
        is_by_iteration = isinstance(runner, IterBasedRunner)
        if not is_by_iteration:
            runner._max_iters = runner.max_epochs * len(self.train_loader)
        runner.call_hook("before_run")
        for hook in [hook for hook in runner.hooks if isinstance(hook, EvalHook)]:
            runner.hooks.remove(hook)
            first = hook.interval if hook.start is None else hook.start
            if first <= (runner.max_epochs if hook.by_epoch else runner.max_iters):
                self._evaluation, self.scoring_loader = hook, hook.dataloader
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
        runner._iter += 1
        runner._inner_iter += 1
        return dict(runner.outputs.get("log_vars", {}))

    def score(self, batches: list[list[Any]], load: Callable[[list[Any]], Any], loaded_all: Callable[[], None]) -> None:
        """The dataset is its own evaluator and wants a result for each sample, so it gets a smaller copy of itself."""
        batches = sorted(sorted(batch) for batch in batches)
        positions = [position for batch in batches for position in batch]
        subset: Any = Subset(self.scoring_loader, batches, load, loaded_all)
        subset.dataset = _narrowed(self.scoring_loader.dataset, positions)
        subset.batch_sampler = _Renumbered(batches)
        predict, is_first = self.model.simple_test, [True]

        def predict_widely(*args: Any, **kwargs: Any) -> Any:
            results = predict(*args, **kwargs)
            metas = args[1] if len(args) > 1 else kwargs.get("img_metas")
            if is_first and isinstance(results, list) and isinstance(metas, list) and "ori_shape" in metas[0]:
                results[0] = widen_result(results[0], self.model, metas[0]["ori_shape"])
                is_first.clear()
            return results

        self._evaluation.dataloader = subset
        self._evaluation._should_evaluate = lambda runner: True
        self.model.simple_test = predict_widely
        try:
            self._evaluation._do_evaluate(self._runner)
        finally:
            self.model.simple_test = predict

    def metrics(self) -> list[type]:
        dataset = self.scoring_loader.dataset
        owners = [type(part).__mro__ for part in getattr(dataset, "datasets", [dataset])]
        return [next((kind for kind in lineage if "evaluate" in vars(kind)), object) for lineage in owners]


def _hand_over(runner: Any, start: Callable[[Any, list[Any]], None], loaders: list[Any], *_: Any, **__: Any) -> None:
    start(runner, loaders)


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

"""Takes over from a script on mmcv 1.x: the config as a registry first builds from it, and the runner as it is run."""

from __future__ import annotations

import functools
import sys
import traceback
from typing import Any

import torch

from ..importing import when_imported
from ..protocol import SeenConfig
from .gradients_wrapping import imagine_wrapper
from .handover import Handover


def watch_mmcv(handover: Handover) -> None:
    when_imported("mmcv.utils.registry", _Builds(handover).install)
    when_imported("mmcv.runner.base_runner", functools.partial(_watch_runners, handover))
    if handover.request.checkpoint:
        framework = handover.request.framework
        when_imported(f"{framework}.apis.test", functools.partial(_watch_tests, handover))
        if handover.on_cpu:
            when_imported(f"{framework}.utils.util_distribution", _find_gpu_when_launched)


class _Builds:
    """Watches what the script builds, and not what those objects build in their turn.

    A script may build its dataset first and then edit the model's settings, so its edits are followed until then.
    """

    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        self._is_building = False
        self._seen: Any = None
        self._after_last_build: Any = None

    def install(self, module: Any) -> None:
        build, handover = module.build_from_cfg, self._handover

        @functools.wraps(build)
        def build_from_cfg(cfg: Any, registry: Any, default_args: Any = None) -> Any:
            if handover.config is None and self._take_config():
                return module.build_from_cfg(cfg, registry, default_args)  # From now on it records what it builds.
            if handover.config is None or self._is_building or handover.has_runner:
                return build(cfg, registry, default_args)
            self._before_build(registry, default_args or {})
            self._is_building = True
            try:
                built = build(cfg, registry, default_args)
            finally:
                self._is_building = False
            self._after_build(built)
            return built

        module.build_from_cfg = build_from_cfg

    def _take_config(self) -> bool:
        """Whether the script has the job's config in hand."""
        config = nearest_config()
        if config is None or self._handover.is_of_another_job(config):
            return False
        self._seen = self._handover.take_config(config)
        _fit_devices(config, is_launched_on_cpu=self._handover.on_cpu and torch.distributed.is_initialized())
        return True

    def _before_build(self, registry: Any, default_args: Any) -> None:
        reporter = self._handover.reporter
        if self._after_last_build is not None:
            self._seen = _with_edits(self._seen, self._after_last_build, self._handover.values())
            reporter.send(SeenConfig(self._seen))
        if getattr(registry, "name", None) == "dataset":
            split = "val" if default_args.get("test_mode") else "train"
            reporter.enter("build", split="test" if self._handover.request.checkpoint else split)

    def _after_build(self, built: object) -> None:
        reporter = self._handover.reporter
        reporter.enter("build")
        if reporter.model is None and isinstance(built, torch.nn.Module):
            reporter.model = built
        self._after_last_build = self._handover.values() if reporter.model is None else None


def nearest_config() -> Any:
    """The innermost caller's config, if any has one. A script may make a new one from the one that it loaded."""
    kind = getattr(sys.modules.get("mmcv.utils.config"), "Config", ())
    for frame, _ in traceback.walk_stack(sys._getframe()):
        for value in frame.f_locals.values():
            if isinstance(value, kind) and "model" in value:
                return value
    return None


def _fit_devices(config: Any, is_launched_on_cpu: bool) -> None:
    """The dry run sees one GPU. The frameworks wrap a launched model only for a GPU, for which `cpu.py` stands in."""
    config.gpu_ids = [0]
    if is_launched_on_cpu:
        config.device = "cuda"


def _with_edits(values: Any, before: Any, after: Any) -> Any:
    """`values`, with whatever differs between `before` and `after`."""
    if before == after:
        return values
    if not all(isinstance(one, dict) for one in (values, before, after)):
        return after
    edited = {key: value for key, value in values.items() if key in after or key not in before}
    for key in after:
        if key not in before or before[key] != after[key]:
            edited[key] = _with_edits(values.get(key), before.get(key), after[key])
    return edited


def _watch_runners(handover: Handover, module: Any) -> None:
    initialise = module.BaseRunner.__init__

    @functools.wraps(initialise)
    def watched_initialise(runner: Any, *args: Any, **kwargs: Any) -> None:
        from .mmcv_trainer import MMCVTrainer

        def run(data_loaders: Any, workflow: Any, *limits: Any, **named_limits: Any) -> None:
            handover.has_runner = True
            handover.finish(lambda: MMCVTrainer(runner, data_loaders, workflow, *limits, **named_limits))

        initialise(runner, *args, **kwargs)
        imagine_wrapper(runner.model, handover.config)
        handover.start_afresh(runner)
        runner.run = run

    module.BaseRunner.__init__ = watched_initialise


def _watch_tests(handover: Handover, module: Any) -> None:
    test: Any = getattr(module, "single_gpu_test", None)

    def take_over(model: Any, data_loader: Any, *args: Any, **kwargs: Any) -> None:
        from .mmcv_tester import MMCVTester, options_of_command, options_of_config

        if handover.request.runs_command:
            options = options_of_command(sys._getframe(1).f_locals.get("args"))
        else:
            options = options_of_config(handover.config)
        handover.has_runner = True
        handover.finish(lambda: MMCVTester(test, model, data_loader, options))

    if test:
        module.single_gpu_test = module.multi_gpu_test = take_over


def _find_gpu_when_launched(module: Any) -> None:
    """mmseg's `test.py` asks for its device only after it has built the model, and so after `_fit_devices`."""
    find = getattr(module, "get_device", None)
    if find:
        module.get_device = lambda: "cuda" if torch.distributed.is_initialized() else find()

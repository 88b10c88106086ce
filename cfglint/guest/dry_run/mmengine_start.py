"""Takes over from a script on mmengine: the config as the runner is made, and the runner as it is asked to train."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import torch

from ..importing import when_imported
from .gradients_wrapping import imagine_wrapper
from .handover import Handover
from .reporter import CannotRun


def watch_mmengine(handover: Handover) -> None:
    when_imported("mmengine.runner", functools.partial(_watch_runners, handover))


def _watch_runners(handover: Handover, module: Any) -> None:
    from mmengine.config import Config
    from mmengine.device import utils as devices

    devices.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # It would take any other accelerator too.
    initialise = module.Runner.__init__

    @functools.wraps(initialise)
    def watched_initialise(runner: Any, *args: Any, **kwargs: Any) -> None:
        given = inspect.signature(initialise).bind(runner, *args, **kwargs).arguments
        if isinstance(given.get("cfg"), Config):
            given.update(_adapted_arguments(handover, given["cfg"], given))
        initialise(**given)
        imagine_wrapper(runner.model, runner.cfg)
        _watch_runner(handover, runner)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise CannotRun("cfglint can't drive a runner that has a training strategy")

    module.Runner.__init__ = watched_initialise
    if hasattr(module, "FlexibleRunner"):
        module.FlexibleRunner.__init__ = refuse


def _adapted_arguments(handover: Handover, config: Any, names: Any) -> dict[str, object]:
    """The arguments are parts of the config, so only those that adapting replaces need to be passed again."""
    before = {name: config.get(name) for name in names}
    handover.take_config(config)
    return {name: config.get(name) for name in names if config.get(name) is not before[name]}


def _watch_runner(handover: Handover, runner: Any) -> None:
    from .mmengine_trainer import MMEngineTrainer

    def train() -> None:
        handover.has_runner = True
        handover.finish(lambda: MMEngineTrainer(runner, handover.reporter, must_train=handover.request.runs_command))

    def test() -> None:
        handover.has_runner = True
        handover.finish(lambda: MMEngineTrainer(runner, handover.reporter, must_train=False, must_test=True))

    def pass_over() -> dict[str, object]:
        handover.reporter.skip("the script's own calls to validate or test", "the dry run follows its training")
        return {}

    handover.start_afresh(runner)
    runner.build_dataloader = _without_workers(runner.build_dataloader)
    runner.train, runner.val, runner.test = train, pass_over, test if handover.request.checkpoint else pass_over
    handover.reporter.enter("script")


def _without_workers(build: Callable[..., Any]) -> Callable[..., Any]:
    """The loader's settings are still checked, but an iteration-based loop would start its processes at once."""

    def build_idle(*args: Any, **kwargs: Any) -> Any:
        loader = build(*args, **kwargs)
        loader.num_workers = loader.timeout = 0
        return loader

    return build_idle

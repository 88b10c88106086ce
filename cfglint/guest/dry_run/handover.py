"""Takes over from the script at two moments: when it first builds from the config, and when it starts to train."""

from __future__ import annotations

import functools
import gc
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, NoReturn

import torch

from ..importing import when_imported
from ..load_config import parse_overrides
from ..protocol import Lightened, SeenConfig
from ..request import Request
from ..values import encode
from . import provenance
from .adapting import adapt
from .drawing import repeat_draws
from .folding import Folding
from .hollowing import Hollowing
from .pooling import pool_images
from .reporter import CannotDrive, Reporter
from .weights import Loading, Reading
from .weights_names import Names
from .weights_resume import buffer_names, resumed, switches_on, turned_off

if TYPE_CHECKING:
    from .trainer import Trainer

    Finish = Callable[[Callable[[], Trainer]], NoReturn]

HEAVY_MODEL = 15_000_000
ANOTHER_CONFIG = "it trains another config than the one that it is given"


class Handover:
    """
    Attributes:
        config: the `Config` that the job is built from, as adapted; None until then.
        has_runner: whether the script has asked its runner to train, or has begun the test that it is run for.
    """

    def __init__(self, request: Request, reporter: Reporter, scratch: str, on_cpu: bool, finish: Finish) -> None:
        self.request, self.reporter, self.on_cpu, self._finish = request, reporter, on_cpu, finish
        self._scratch, self._file = scratch, os.path.realpath(request.file)
        self._overrides: dict[str, object] | None = None
        self.config: Any = None
        self.has_runner = False
        self._divisor = 1  # Of the sizes in the config.
        self._loading = Loading(reporter)
        self._resume_switches: list[str] = []
        self._resumed: tuple[Any, Reading, set[str]] | None = None

    @property
    def lacks_download(self) -> bool:
        """Whether some part of the model is built without the weights that the config names for it."""
        return any(named.owner for named in self._loading.names.downloads)

    def watch_loading(self) -> None:
        self._loading.install()
        when_imported("mmengine.config.config", self._watch_config_class)
        when_imported("mmcv.utils.config", self._watch_config_class)

    def _watch_config_class(self, module: Any) -> None:
        load, request = module.Config.fromfile, self.request

        def watched_load(filename: Any, *args: Any, **kwargs: Any) -> Any:
            if self.config is not None or os.path.realpath(filename) != self._file:
                return load(filename, *args, **kwargs)
            self.reporter.enter("config")
            config = load(filename, *args, **kwargs)
            overrides = request.script.beyond_arguments if request.runs_command else request.overrides
            self._overrides = parse_overrides(overrides, module.__name__)
            if not request.runs_command:
                config.merge_from_dict(self._overrides)
            self._resume_switches = switches_on(config, request.overrides)
            self.reporter.enter("script")
            return config

        module.Config.fromfile = staticmethod(watched_load)

    def is_of_another_job(self, config: Any) -> bool:
        """Whether it is a second config, such as a teacher's, and neither the job's nor one that inherits from that."""
        if self._overrides is None or not config.filename:
            return False
        files = [config.filename, *(line for line in config.text.splitlines() if os.path.isabs(line))]
        return self._file not in map(os.path.realpath, files)

    def take_config(self, config: Any) -> Any:
        """Adapts the config in place. Reports its values as the script has left them, and returns those."""
        if self._overrides is None and not self.request.runs_command:
            raise CannotDrive(ANOTHER_CONFIG)
        if self._overrides and self.request.runs_command:
            config.merge_from_dict(self._overrides)
        if self.request.checkpoint:  # A script on mmcv 1.x keeps it out of the config.
            config["load_from"] = parse_overrides(self.request.overrides[-1:], type(config).__module__)["load_from"]
        self.config = config
        seen = self.values()
        self.reporter.send(SeenConfig(seen))
        provenance.record(config._cfg_dict)
        self.reporter.enter("build")
        if not self.request.uses_fallback:
            for switch in turned_off(self._resume_switches, config):
                self.reporter.send(switch)
        adapted = adapt(config._cfg_dict, self.request, self.reporter, self._scratch, self.on_cpu)
        self._divisor = adapted.divisor
        if self.on_cpu and self.request.may_shrink:
            repeat_draws(self.reporter.note)
        torch.backends.cudnn.benchmark = False  # The script may have turned it on from the config already.
        names = self._loading.names = Names(config._cfg_dict)
        self.reporter.send(replace(adapted, downloads=[named.source for named in names.downloads]))
        for unknown in names.unknown:
            self.reporter.send(unknown)
        return seen

    def values(self) -> Any:
        """The config's values now, as `values.encode` gives them."""
        imported = vars(self.config).get("_imported_names") or ()
        return encode({key: value for key, value in dict.items(self.config._cfg_dict) if key not in imported})

    def start_afresh(self, runner: Any) -> None:
        """Have the runner take only the weights of a checkpoint that it resumes from."""

        def load_weights(checkpoint: str, *args: Any, **kwargs: Any) -> None:
            self.reporter.skip("resuming", "the dry run loads the checkpoint's weights, and starts at the first step")
            earlier = len(self._loading.readings)
            runner.load_checkpoint(checkpoint)
            for reading in self._loading.readings[earlier:][:1]:
                self._resumed = runner, reading, buffer_names(runner.model)

        runner.resume = load_weights

    def finish(self, make_trainer: Callable[[], Trainer]) -> NoReturn:
        """Makes the trainer, does the rest of the dry run, and ends the process."""
        if self.config is None and not self.request.runs_command:
            raise CannotDrive(ANOTHER_CONFIG)

        if not self.on_cpu:  # Garbage would count in the peak memory.
            gc.collect()
        gc.freeze()  # What has been imported and built stays, so no collection needs to walk it.
        gc.enable()

        def make_and_observe() -> Trainer:
            trainer = make_trainer()
            self._report_weights(trainer)
            if self.on_cpu and self.request.may_shrink:
                self._lighten(trainer)
            return trainer

        self._finish(make_and_observe)

    def _lighten(self, trainer: Trainer) -> None:
        announce = functools.lru_cache(maxsize=None)(lambda how: self.reporter.send(Lightened(how)))
        if self._loading.loaded is not None:
            Folding(self._loading.loaded, announce).install()
        divisor = self._divisor // 2 if self._divisor > 1 else self.request.largest_divisor
        pool_images(trainer.model, divisor, self._divisor > 1, announce)
        if trainer.loop and sum(weight.numel() for weight in trainer.model.parameters()) > HEAVY_MODEL:
            trainer.loop.checkpoints.hollowing = Hollowing(announce)

    def _report_weights(self, trainer: Trainer) -> None:
        """Once the job is ready for its first step."""
        if self._resumed and self._loading.is_watching and trainer.train_loader is not None:
            with self._loading.own_work():
                self.reporter.send(resumed(*self._resumed, self._loading, trainer.model))
        self._loading.report(trainer)

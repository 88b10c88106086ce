"""Takes over from the script at two moments: when it first builds from the config, and when it starts to train."""

from __future__ import annotations

import ast
import os
from typing import TYPE_CHECKING, Any, Callable, NoReturn

from ..importing import when_imported
from ..load_config import parse_overrides
from ..protocol import Request, SeenConfig
from ..values import encode
from . import provenance
from .adapting import adapt
from .reporter import CannotDrive, Reporter

if TYPE_CHECKING:
    from .trainer import Trainer

    Finish = Callable[[Callable[[], Trainer]], NoReturn]


class Handover:
    """
    Attributes:
        config: the `Config` that the job is built from, as adapted; None until then.
        finish: takes a function that makes the trainer, does the rest of the dry run, and ends the process.
        has_runner: whether the script has asked its runner to train.
    """

    def __init__(self, request: Request, reporter: Reporter, scratch: str, on_cpu: bool, finish: Finish) -> None:
        self.request, self.reporter, self.on_cpu, self.finish = request, reporter, on_cpu, finish
        self._scratch = scratch
        self._overrides: dict[str, object] | None = None
        self.config: Any = None
        self.has_runner = False

    def watch_loading(self) -> None:
        when_imported("mmengine.config.config", self._watch_config_class)
        when_imported("mmcv.utils.config", self._watch_config_class)
        when_imported("yapf.yapflib.yapf_api", _skip_layout)

    def _watch_config_class(self, module: Any) -> None:
        load, request = module.Config.fromfile, self.request

        def watched_load(filename: Any, *args: Any, **kwargs: Any) -> Any:
            if self.config is not None or os.path.realpath(filename) != os.path.realpath(request.file):
                return load(filename, *args, **kwargs)
            self.reporter.enter("config")
            config = load(filename, *args, **kwargs)
            overrides = request.script.beyond_arguments if request.runs_command else request.overrides
            self._overrides = parse_overrides(overrides, module.__name__)
            if not request.runs_command:
                config.merge_from_dict(self._overrides)
            self.reporter.enter("script")
            return config

        module.Config.fromfile = staticmethod(watched_load)

    def take_config(self, config: Any) -> Any:
        """Adapts the config in place. Reports its values as the script has left them, and returns those."""
        if self._overrides is None and not self.request.runs_command:
            raise CannotDrive("it trains another config than the one that it is given")
        if self._overrides and self.request.runs_command:
            config.merge_from_dict(self._overrides)
        self.config = config
        seen = self.values()
        self.reporter.send(SeenConfig(seen))
        provenance.record(config._cfg_dict)
        self.reporter.enter("build")
        self.reporter.send(adapt(config._cfg_dict, self.request, self.reporter, self._scratch, self.on_cpu))
        return seen

    def values(self) -> Any:
        """The config's values now, as `values.encode` gives them."""
        imported = vars(self.config).get("_imported_names") or ()
        return encode({key: value for key, value in dict.items(self.config._cfg_dict) if key not in imported})

    def start_afresh(self, runner: Any) -> None:
        """Have the runner take only the weights of a checkpoint that it resumes from."""

        def load_weights(checkpoint: str, *args: Any, **kwargs: Any) -> None:
            self.reporter.skip("resuming", "the dry run loads the checkpoint's weights, and starts at the first step")
            runner.load_checkpoint(checkpoint)

        runner.resume = load_weights


def _skip_layout(yapf: Any) -> None:
    """A job lays its config out several times, in seconds each. Text or arguments that yapf refuses still reach it."""
    lay_out = yapf.FormatCode

    def check_only(text: str, *args: Any, **kwargs: Any) -> Any:
        try:
            ast.parse(text)
        except SyntaxError:
            return lay_out(text, *args, **kwargs)
        lay_out("pass\n", *args, **kwargs)
        return text, False

    yapf.FormatCode = check_only

"""Drives the test that a script on mmcv 1.x has set up. It has no runner, and calls `single_gpu_test`."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from .mmcv_trainer import MMCVTrainer

HOOK_ARGUMENTS = (
    *("interval", "start", "by_epoch", "save_best", "rule", "dynamic_intervals", "tmpdir", "gpu_collect"),
    *("pre_eval", "efficient_test", "out_dir", "broadcast_bn_buffer", "greater_keys", "less_keys", "file_client_args"),
)


class _Test:
    """Stands where a training job has its evaluation hook. With no `metric` in its options, it only predicts."""

    interval = 1

    def __init__(self, predict: Callable[[Any], Any], options: Mapping[str, object]) -> None:
        self._predict, self._options = predict, options
        self.dataloader: Any = None

    def _do_evaluate(self, runner: None) -> None:
        results = self._predict(self.dataloader)
        if self._options.get("metric"):
            self.dataloader.dataset.evaluate(results, **self._options)


class MMCVTester(MMCVTrainer):
    scoring_split = "test"

    def __init__(self, test: Callable[..., Any], model: Any, loader: Any, options: Mapping[str, object]) -> None:
        """`test` is the framework's `single_gpu_test`, and `options` are for the dataset's `evaluate`."""
        self._runner, self.scoring_loader = None, loader
        self.model = getattr(model, "module", model)
        self._evaluation = _Test(lambda subset: test(model, subset), options)


def options_of_command(arguments: Any) -> dict[str, object]:
    """From the script's parsed arguments. Cityscapes' own metric is left out, since it reads formatted files."""
    given = getattr(arguments, "__dict__", {})
    metric = [name for name in given.get("eval") or given.get("metrics") or () if name != "cityscapes"]
    options = {"metric": metric, **(given.get("eval_options") or {})}
    if given.get("metric_options"):
        options["metric_options"] = given["metric_options"]
    return options


def options_of_config(config: Any) -> dict[str, object]:
    """Those with which training validates."""
    return {name: value for name, value in (config.get("evaluation") or {}).items() if name not in HOOK_ARGUMENTS}

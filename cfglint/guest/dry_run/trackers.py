"""Checks that the trackers, which the dry run leaves out, could start."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

from ..protocol import Built, Stack
from ..stack import crash_of, type_name
from . import provenance
from .reporter import Reporter
from .walking import dicts_in

_PACKAGES = {
    "wandb": ("WandbVisBackend", "WandbLoggerHook", "MMDetWandbHook", "MMSegWandbHook", "MMClsWandbHook"),
    "torch.utils.tensorboard": ("TensorboardVisBackend", "TensorboardLoggerHook"),
    "mlflow": ("MLflowVisBackend", "MlflowLoggerHook"),
    "clearml": ("ClearMLVisBackend", "ClearMLLoggerHook"),
    "neptune": ("NeptuneVisBackend", "NeptuneLoggerHook"),
    "dvclive": ("DVCLiveVisBackend", "DvcliveLoggerHook"),
    "aim": ("AimVisBackend",),
    "pavi": ("PaviLoggerHook",),
    "segmind": ("SegmindLoggerHook",),
}
PACKAGE_OF = {tracker: package for package, trackers in _PACKAGES.items() for tracker in trackers}
BUILT_FROM = ("visualizer", "log_config", "custom_hooks", "default_hooks")
OF_A_BROKEN_INSTALL = (ImportError, AttributeError, TypeError)


def import_trackers(config: Any, reporter: Reporter) -> None:
    """Reports the crash that the job would meet for a package that doesn't import."""
    for settings in dicts_in([config.get(key) for key in BUILT_FROM]):
        package = PACKAGE_OF.get(type_name(settings))
        if package is None:
            continue
        try:
            import_module(package)
        except OF_A_BROKEN_INSTALL as error:
            crash, key = crash_of(error, reporter.stage), provenance.key_of(settings)
            frames = [frame for frame in crash.stack.frames if frame.origin != "python"]
            reporter.send(replace(crash, stack=Stack(frames, [Built(key, type_name(settings))] if key else [])))
        except Exception:  # It may want the network, or a file, that the job would have.
            continue

"""Edits the config that a job is built from, so that it runs here, on one device, and tells no tracker."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Mapping

from ..paths import map_path
from ..protocol import Adapted
from ..request import Request
from ..stack import type_name
from .reporter import Reporter
from .shrinking import shrink
from .trackers import import_trackers
from .walking import dicts_in

TRACKER = re.compile(
    r"Wand[bB]|M[lL][fF]low|Neptune|ClearML|Comet(?:ML|Logger)|D[vV][cC][lL]ive|PaviLogger|Segmind|^Aim[A-Z]|Swan[lL]ab"
    r"|Tensor[bB]oard|^(?:NPU)?ProfilerHook$|Cfglint"
)
AMP_WRAPPERS = ("AmpOptimWrapper", "ApexOptimWrapper")
WRAPPER_ARGUMENTS = ("type", "optimizer", "accumulative_counts", "clip_grad", "paramwise_cfg", "constructor")


def adapt(settings: Any, request: Request, reporter: Reporter, scratch: str, on_cpu: bool) -> Adapted:
    """Makes every change in place. Returns what the report needs to know of them."""
    if request.path_map:
        map_paths(settings, request.path_map)
    work_dir = move_work_dir(settings, scratch)
    import_trackers(settings, reporter)
    for tracker in silence_trackers(settings):
        reporter.skip(tracker, "the dry run reports to no tracker")
    shorten_accumulation(settings, 1 if on_cpu else 2)
    drop_tuning(settings)
    sharded = None
    if request.distributed is not False:
        sharded = what_is_sharded(settings) if request.gpus != 1 else None
        use_plain_parts(settings)
    keep_every_detection(settings)
    if on_cpu:
        use_full_precision(settings, reporter)
    divisor, shrunk = shrink(settings, request.largest_divisor if on_cpu and request.may_shrink else 1)
    work_dir = work_dir and os.path.realpath(work_dir)
    return Adapted(work_dir, shrunk, uses_amp=uses_amp(settings), sharded=sharded, divisor=divisor)


def _drop(settings: Any, key: str, is_unwanted: Callable[[Any], Any]) -> None:
    """Take the unwanted entries out of a list, or replace an unwanted dict by None."""
    value = settings.get(key)
    if isinstance(value, (list, tuple)):
        settings[key] = [item for item in value if not is_unwanted(item)]
    elif isinstance(value, dict) and is_unwanted(value):
        settings[key] = None


def map_paths(config: Any, path_map: Mapping[str, str]) -> None:
    """Apply `--path-map`, also where it matches a path only once that is joined to `data_root`."""

    def mapped(value: Any, root: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return type(value)(mapped(item, root) for item in value)
        if not isinstance(value, str):
            return value
        joined = os.path.join(root, value) if isinstance(root, str) and map_path(root, path_map) == root else value
        path = map_path(joined, path_map)
        return value if path == joined else os.path.abspath(path) + os.sep * path.endswith(os.sep)

    for settings in dicts_in(config):
        root, prefixes = settings.get("data_root"), settings.get("data_prefix")
        if isinstance(prefixes, dict):
            prefixes.update({key: mapped(value, root) for key, value in prefixes.items()})
        for key, value in list(settings.items()):
            is_under_root = re.search(r"ann_file|_prefix|_dir|split", str(key))
            settings[key] = mapped(value, root if is_under_root else None)
        if settings.get("backend_args"):
            settings["backend_args"] = None
        if settings.get("file_client_args"):
            settings["file_client_args"] = {"backend": "disk"}


def move_work_dir(config: Any, scratch: str) -> str | None:
    """Returns the job's own, which the sandbox keeps from changing.

    One that exists may hold files that the job reads. A new one goes in the scratch folder, where even compiled code
    can write. It is made in the sandbox too, since other paths in the config may lead into it.
    """
    if not isinstance(config.get("work_dir"), str):
        return None
    own: str = os.path.expanduser(config["work_dir"])
    config["work_dir"] = own if os.path.isdir(own) else os.path.join(scratch, "work")
    os.makedirs(own, exist_ok=True)
    return own


def silence_trackers(config: Any) -> list[str]:
    """No tracker hears of the run, and no window opens. Returns the types that were left out."""
    left_out: list[str] = []

    def is_left_out(part: Any) -> bool:
        is_tracker = bool(TRACKER.search(type_name(part)))
        if is_tracker and "Cfglint" not in type_name(part):
            left_out.append(type_name(part))
        return is_tracker

    for settings in dicts_in(config):
        for key in ("hooks", "custom_hooks"):
            _drop(settings, key, is_left_out)
        backends = settings.get("vis_backends")
        if backends and isinstance(backends, (list, tuple)):
            _drop(settings, "vis_backends", is_left_out)
            settings["vis_backends"] = settings["vis_backends"] or [{"type": "LocalVisBackend"}]
        if "Visualization" in type_name(settings):
            settings.update({"show": False} if "show" in settings else {})
            settings.update({"interval": 1} if settings.get("draw") else {})
    hooks = config.get("default_hooks") or {}
    for name in [name for name, hook in hooks.items() if is_left_out(hook)]:
        del hooks[name]
    return list(dict.fromkeys(left_out))


def shorten_accumulation(config: Any, most: int) -> None:
    """So that the optimiser steps within the dry run."""
    for settings in dicts_in([config.get("optim_wrapper"), config.get("optimizer_config")]):
        for key in ("accumulative_counts", "cumulative_iters"):
            if isinstance(settings.get(key), int):
                shortened = _Shortened(min(settings[key], most))
                shortened.original, settings[key] = settings[key], shortened


class _Shortened(int):
    original: int


def true_count(count: int) -> int:
    """The job's own value of a count that `shorten_accumulation` may have lowered."""
    return getattr(count, "original", count)


def what_is_sharded(config: Any) -> str | None:
    """What the job spreads over its GPUs, in words; None if each holds all of it."""
    if "Sharded" in type_name(config.get("model_wrapper_cfg")):
        return "the model"
    optimisers = dicts_in([config.get("optim_wrapper"), config.get("optimizer")])
    return "the optimiser's state" if "ZeroRedundancyOptimizer" in map(type_name, optimisers) else None


def use_plain_parts(config: Any) -> None:
    """For a job whose launcher gives these parts the process group that they need."""
    for settings in dicts_in(config):
        if type_name(settings) == "MMSyncBN":
            settings.update(type="SyncBN")
            settings.pop("stats_mode", None)
        elif type_name(settings) == "ZeroRedundancyOptimizer":
            settings["type"] = settings.pop("optimizer_type")
    if "Sharded" in type_name(config.get("model_wrapper_cfg")):
        del config["model_wrapper_cfg"]


def drop_tuning(config: Any) -> None:
    """These spend minutes on each new shape, and only change speed."""
    for settings in dicts_in(config):
        if "cudnn_benchmark" in settings:
            settings["cudnn_benchmark"] = False
    config.pop("compile", None)


def uses_amp(config: Any) -> bool:
    names = [
        type_name(settings) for settings in dicts_in([config.get("optim_wrapper"), config.get("optimizer_config")])
    ]
    return config.get("fp16") is not None or any(name in AMP_WRAPPERS or "Fp16" in name for name in names)


def use_full_precision(config: Any, reporter: Reporter) -> None:
    """Mixed precision needs a GPU."""
    if uses_amp(config):
        reporter.skip("mixed precision", "it needs a GPU, so the dry run used float32")
    if "fp16" in config:
        config["fp16"] = None
    for settings in dicts_in([config.get(key) for key in ("optim_wrapper", "optimizer_config", "val_cfg", "test_cfg")]):
        name = type_name(settings)
        if name in AMP_WRAPPERS:
            for key in set(settings) - set(WRAPPER_ARGUMENTS):
                del settings[key]
            settings["type"] = "OptimWrapper"
        elif name.endswith("Fp16OptimizerHook"):
            settings["type"] = name.replace("Fp16", "")
        for key in ("fp16", "loss_scale", "distributed", "fused"):
            settings.pop(key, None)


def keep_every_detection(config: Any) -> None:
    """An untrained box head scores everything below the threshold, and then no mask head would run."""
    for settings in dicts_in([config.get("model"), config.get("test_cfg")]):
        if isinstance(settings.get("rcnn"), dict) and "score_thr" in settings["rcnn"]:
            settings["rcnn"]["score_thr"] = 0.0

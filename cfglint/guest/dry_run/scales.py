"""Holds the random resizes of a multi-scale job at their largest, which is when its memory peaks."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import numpy as np

HOLDERS = ("dataset", "datasets", "pipeline", "transforms", "pre_transform")


@contextlib.contextmanager
def at_largest_scale(dataset: Any, model: Any) -> Iterator[None]:
    """A model that resizes its batches takes up the size from its second step on."""
    changes = [(step, _of_transform(vars(step))) for step in parts_below(dataset) if "Resize" in type(step).__name__]
    changes += [(module, _of_module(vars(module))) for module in model.modules()]
    before = [(owner, {name: vars(owner)[name] for name in values}) for owner, values in changes]
    for owner, values in changes:
        vars(owner).update(values)
    try:
        yield
    finally:
        for owner, values in before:
            vars(owner).update(values)


def parts_below(holder: Any) -> Iterator[Any]:
    """A dataset, those that it wraps, and their transforms at any depth."""
    if isinstance(holder, (list, tuple)):
        for item in holder:
            yield from parts_below(item)
    elif hasattr(holder, "__dict__"):
        yield holder
        yield from parts_below([vars(holder).get(name) for name in HOLDERS])


def _of_transform(settings: dict[str, Any]) -> dict[str, object]:
    """The attributes with which a resize of either generation always draws its largest size."""
    largest: dict[str, object] = {}
    if isinstance(settings.get("ratio_range"), (list, tuple)):
        largest["ratio_range"] = (max(settings["ratio_range"]),) * 2
    if _is_list_of(settings.get("scales"), (int, list, tuple)):
        largest["scales"] = [max(settings["scales"], key=np.prod)]
    if _is_list_of(settings.get("scale"), (list, tuple)):  # The two ends of a range of widths and heights.
        largest["scale"] = [tuple(map(max, zip(*settings["scale"])))] * 2
    if _is_list_of(settings.get("img_scale"), (list, tuple)):
        scales = settings["img_scale"]
        if settings.get("multiscale_mode") == "range" and len(scales) == 2:
            largest["img_scale"] = [(max(map(max, scales)), max(map(min, scales)))] * 2
        else:
            largest["img_scale"] = [max(scales, key=np.prod)]
    return largest


def _is_list_of(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, (list, tuple)) and len(value) > 0 and all(isinstance(item, kinds) for item in value)


def _of_module(settings: dict[str, Any]) -> dict[str, object]:
    """YOLOX and its followers draw a new size for the whole batch every few steps, and keep it in `_input_size`."""
    if not _is_list_of(settings.get("_random_size_range"), (int,)):
        return {}
    largest: dict[str, object] = {"_random_size_range": (max(settings["_random_size_range"]),) * 2}
    largest.update({name: 1 for name in ("_interval", "_random_size_interval") if name in settings})
    largest.update({name: settings[name] for name in ["_input_size"] if name in settings})
    return largest

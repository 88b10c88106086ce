"""Makes a full-size detector or segmenter quick enough for a CPU. The parent confirms any crash at the true size."""

from __future__ import annotations

import re
from typing import Any, Iterator

from ..stack import type_name
from .walking import dicts_in

# These take an image of any size, so that a size which fails at full scale has no reason to pass at a smaller one.
ANY_SIZE = re.compile(r"Res2?Ne|RegNet|Swin|MixVision|ConvNeXt|MobileNetV|MSCAN|PyramidVision|PCPVT|SVT")
SIZE_KEYS = ("scale", "scales", "img_scale", "crop_size", "size")
DATA_KEYS = ("train_dataloader", "val_dataloader", "test_dataloader", "data", "data_preprocessor", "custom_hooks")
SMALLEST_SHRUNK = 512
MOST_REGIONS = 128


def _numbers(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _numbers(item)
    else:
        yield value


def _divided(value: Any, factor: int) -> Any:
    return (
        type(value)(_divided(item, factor) for item in value) if isinstance(value, (list, tuple)) else value // factor
    )


def _sizes(config: Any, model: Any) -> Iterator[tuple[Any, str]]:
    preprocessors = [part.get("data_preprocessor") for part in (config["model"], model)]
    places = [*(config.get(key) for key in DATA_KEYS), *preprocessors, model.get("test_cfg")]
    for settings in {id(settings): settings for settings in dicts_in(places)}.values():
        size_keys = (*SIZE_KEYS, "stride") if "crop_size" in settings else SIZE_KEYS
        for key in size_keys:
            is_pair = isinstance(settings.get(key), (list, tuple)) and settings[key]
            if is_pair and all(isinstance(number, int) and number >= 16 for number in _numbers(settings[key])):
                yield settings, key


def shrink(config: Any) -> str | None:
    """Divide every size by the same factor, which keeps their relations. Returns what was done, in words."""
    model = next((part for part in dicts_in(config.get("model")) if "backbone" in part), None)  # Inside any wrapper.
    if model is None:
        return None
    is_dense = any(
        key in model for key in ("decode_head", "bbox_head", "rpn_head", "roi_head", "mask_head", "panoptic_head")
    )
    sizes = list(_sizes(config, model)) if is_dense and ANY_SIZE.search(type_name(model.get("backbone"))) else []
    training = (
        config.get("train_dataloader") or (config.get("data") or {}).get("train") or config.get("test_dataloader")
    )
    resizes = {id(step) for step in dicts_in(training) if re.search("Resize|MultiScale", type_name(step))}
    longest = max((side for step, key in sizes if id(step) in resizes for side in _numbers(step[key])), default=0)
    if longest < SMALLEST_SHRUNK:
        return None
    picks_queries = "num_queries" in model  # It needs as many positions in the image as it has queries.
    factor = 4 if longest >= 2 * SMALLEST_SHRUNK and not picks_queries else 2
    for settings, key in sizes:
        settings[key] = _divided(settings[key], factor)
    has_regions = _use_fewer_regions([model, config.get("train_cfg"), config.get("test_cfg")])
    return f"images at 1/{factor} of their size" + (f" and {MOST_REGIONS} regions each" if has_regions else "")


def _use_fewer_regions(places: list[Any]) -> bool:
    """The share of positives goes up, so that a sampler leaves out no more of the true boxes than it did."""
    has_regions = False
    for settings in dicts_in(places):
        for stage in dicts_in(settings.get("rcnn")):
            if stage.get("num", 0) > MOST_REGIONS and "pos_fraction" in stage:
                stage.update(num=MOST_REGIONS, pos_fraction=max(stage["pos_fraction"], 0.75))
                has_regions = True
        for proposals in dicts_in([settings.get("rpn"), settings.get("rpn_proposal")]):
            if proposals.get("max_per_img", 0) > MOST_REGIONS:
                proposals["max_per_img"] = MOST_REGIONS
    return has_regions

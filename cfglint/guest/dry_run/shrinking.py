"""Makes a full-size detector or segmenter quick enough for a CPU. The parent confirms any crash at the true size."""

from __future__ import annotations

import re
from typing import Any, Iterator, NamedTuple

from ..stack import type_name
from .walking import dicts_in

# These take an image of any size, so that a size which fails at full scale has no reason to pass at a smaller one.
ANY_SIZE = re.compile(r"Res2?Ne|RegNet|Swin|MixVision|ConvNeXt|MobileNetV|MSCAN|PyramidVision|PCPVT|SVT")
# These take any multiple of their stride.
STRIDED = re.compile(r"^(?:HRNet|Darknet)$")
STRIDE = 32
SIZE_KEYS = ("scale", "scales", "img_scale", "crop_size", "size")
DATA_KEYS = ("train_dataloader", "val_dataloader", "test_dataloader", "data", "data_preprocessor", "custom_hooks")
SMALLEST_SHRUNK = 512
MOST_REGIONS = 128
MOST_PROPOSALS = 32  # Where the true boxes are added to them.
MOST_CANDIDATES = 256
MOST_DETECTIONS = 16


class Shrunk(NamedTuple):
    divisor: int = 1
    words: str | None = None


def _numbers(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _numbers(item)
    else:
        yield value


def _divided(value: Any, factor: int) -> Any:
    """A size that leaves a remainder becomes odd, so that it fits no stride that the true one doesn't."""
    if isinstance(value, (list, tuple)):
        return type(value)(_divided(item, factor) for item in value)
    return value // factor | bool(value % factor)


def _sizes(config: Any, model: Any) -> Iterator[tuple[Any, str]]:
    preprocessors = [part.get("data_preprocessor") for part in (config["model"], model)]
    places = [*(config.get(key) for key in DATA_KEYS), *preprocessors, model.get("test_cfg")]
    for settings in {id(settings): settings for settings in dicts_in(places)}.values():
        size_keys = (*SIZE_KEYS, "stride") if "crop_size" in settings else SIZE_KEYS
        for key in size_keys:
            is_pair = isinstance(settings.get(key), (list, tuple)) and settings[key]
            if is_pair and all(isinstance(number, int) and number >= 16 for number in _numbers(settings[key])):
                yield settings, key


def _is_padded_to_stride(config: Any, model: Any) -> bool:
    """Whether every batch of every split is, at any size."""

    def pads(steps: list[Any], key: str) -> bool:
        return any(isinstance(step.get(key), int) and step[key] > 0 and step[key] % STRIDE == 0 for step in steps)

    def last_to_size(pipeline: Any) -> list[Any]:
        return [step for step in dicts_in(pipeline) if re.search("Resize|Crop|Pad|Expand", type_name(step))][-1:]

    if isinstance(model.get("data_preprocessor"), dict):
        return pads([model["data_preprocessor"]], "pad_size_divisor")
    pipelines = [part["pipeline"] for part in dicts_in(config.get("data")) if "pipeline" in part]
    return all(pads(last_to_size(pipeline), "size_divisor") for pipeline in pipelines)


def shrink(config: Any, largest_divisor: int) -> Shrunk:
    """Divide every size by the same factor, which keeps their relations."""
    model = next((part for part in dicts_in(config.get("model")) if "backbone" in part), None)  # Inside any wrapper.
    if model is None or largest_divisor == 1:
        return Shrunk()
    is_dense = any(
        key in model for key in ("decode_head", "bbox_head", "rpn_head", "roi_head", "mask_head", "panoptic_head")
    )
    backbone = type_name(model.get("backbone"))
    takes_any = ANY_SIZE.search(backbone) or (STRIDED.search(backbone) and _is_padded_to_stride(config, model))
    sizes = list(_sizes(config, model)) if is_dense and takes_any else []
    training = (
        config.get("train_dataloader") or (config.get("data") or {}).get("train") or config.get("test_dataloader")
    )
    resizes = {id(step) for step in dicts_in(training) if re.search("Resize|MultiScale", type_name(step))}
    longest = max((side for step, key in sizes if id(step) in resizes for side in _numbers(step[key])), default=0)
    if longest < SMALLEST_SHRUNK:
        return Shrunk()
    # It needs as many positions in the image as it has queries. A fifth level gives four times as many.
    needs_positions = "num_queries" in model and model.get("num_feature_levels") != 5
    factor = largest_divisor if longest >= 2 * SMALLEST_SHRUNK and not needs_positions else 2
    for settings, key in sizes:
        settings[key] = _divided(settings[key], factor)
    places = [model, config.get("train_cfg"), config.get("test_cfg")]
    has_fewer = [_use_fewer_regions(places), _keep_fewer_boxes(places)]
    return Shrunk(factor, f"images at 1/{factor} of their size" + " and fewer candidate boxes" * any(has_fewer))


def _lower(settings: Any, key: str, most: int) -> bool:
    """Whether it was higher. A value of another type stays, for the job to refuse."""
    is_higher = isinstance(settings.get(key), int) and settings[key] > most
    if is_higher:
        settings[key] = most
    return is_higher


def _use_fewer_regions(places: list[Any]) -> bool:
    """The share of positives goes up, so that a sampler leaves out no more of the true boxes than it did."""
    stages = [stage for settings in dicts_in(places) for stage in dicts_in(settings.get("rcnn"))]
    samplers = [stage for stage in stages if "pos_fraction" in stage]
    lowered = [sampler for sampler in samplers if _lower(sampler, "num", MOST_REGIONS)]
    for sampler in lowered:
        sampler["pos_fraction"] = max(sampler["pos_fraction"], 0.75)
    most = MOST_PROPOSALS if all(sampler.get("add_gt_as_proposals", True) for sampler in samplers) else MOST_REGIONS
    for settings in dicts_in(places):
        proposals = dicts_in([settings.get("rpn"), settings.get("rpn_proposal")])
        lowered += [one for one in proposals if _lower(one, "max_per_img", most)]
    return bool(lowered)


def _keep_fewer_boxes(places: list[Any]) -> bool:
    """Before and after each NMS, where a count is only a limit. Elsewhere a head takes exactly that many."""
    lowered = []
    for settings in dicts_in(places):
        if "nms" in settings:
            lowered.append(_lower(settings, "nms_pre", MOST_CANDIDATES))
        if isinstance(settings.get("rcnn"), dict) and "nms" in settings["rcnn"]:
            lowered.append(_lower(settings["rcnn"], "max_per_img", MOST_DETECTIONS))
    return any(lowered)

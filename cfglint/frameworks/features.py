"""The backbones and necks that several frameworks have, and the pieces from which each declares its own."""

from __future__ import annotations

import math
from typing import Sequence, TypeVar

from ..config.node import Node
from ..model.conventions.features import Neck
from ..model.features import Features, Intake, Widths

T = TypeVar("T")
RESNET_SETTINGS = ("type", "depth", "base_channels", "num_stages", "out_indices", "expansion")
RESNET_BASE_CHANNELS = 64
FIRST_BOTTLENECK_DEPTH = 50
RESNET_STAGES = 4
MOBILENET_V2_CHANNELS = (16, 24, 32, 64, 96, 160, 320)
MOBILENET_V2_LAST_CHANNELS = 1280
# No image can be halved more often, so a larger `num_outs` is a slip that is not worth following.
MOST_LEVELS = 64


def of_package(package: str, names: str, declaration: T) -> dict[str, T]:
    """A table with the same declaration for each of these classes, whose names are parted by spaces."""
    return {f"{package}.{name}": declaration for name in names.split()}


def whole_numbers(node: Node) -> tuple[int, ...]:
    """The entries of a list; empty unless all are known to be whole numbers."""
    is_known = isinstance(node.value, (list, tuple)) and all(type(item) is int for item in node.value)
    return tuple(node.value) if is_known else ()


def stage_outputs(
    backbone: Node, channels: Sequence[int], strides: Sequence[int], settings: Sequence[str]
) -> Features | None:
    """The stages that `out_indices` picks, given the channels and the strides of all; None if one doesn't exist."""
    stages = sorted(set(whole_numbers(backbone["out_indices"])))
    if not stages or stages[0] < 0 or stages[-1] >= len(channels):
        return None
    return Features(
        Widths(backbone, backbone, tuple(channels[stage] for stage in stages)),
        levels_key=backbone["out_indices"],
        set_by=tuple(backbone[key] for key in settings),
        strides=tuple(strides[stage] for stage in stages) if stages[-1] < len(strides) else None,
    )


def stage_strides(backbone: Node, stem_stride: int = 1) -> list[int]:
    """The stride after each stage, of a backbone whose `strides` holds each stage's own."""
    steps = whole_numbers(backbone["strides"])
    return [stem_stride * math.prod(steps[: stage + 1]) for stage in range(len(steps))]


def resnet(backbone: Node, stem_stride: int = 4) -> Features | None:
    """Each stage is twice as wide as the last, and bottleneck blocks widen all by `expansion`."""
    depth, stages, given = backbone["depth"].get(int), backbone["num_stages"].get(int), backbone["base_channels"]
    base = given.get(int) if given.written else given.get(int) or RESNET_BASE_CHANNELS
    if not depth or not stages or not base:
        return None
    expansion = backbone["expansion"].get(int) or (4 if depth >= FIRST_BOTTLENECK_DEPTH else 1)
    channels = [base * expansion * 2**stage for stage in range(min(stages, RESNET_STAGES))]
    return stage_outputs(backbone, channels, stage_strides(backbone, stem_stride), RESNET_SETTINGS)


def swin(backbone: Node) -> Features | None:
    """Each stage is twice as wide as the last."""
    width = backbone["embed_dims"].get(int)
    if not width:
        return None
    channels = [width * 2**stage for stage, _ in enumerate(backbone["depths"])]
    return stage_outputs(backbone, channels, stage_strides(backbone), ("type", "embed_dims", "out_indices"))


def mobilenet_v2(backbone: Node) -> Features | None:
    """Each stage is scaled by `widen_factor`, but the last layer is never narrowed."""
    factor = backbone["widen_factor"].value
    if not isinstance(factor, (int, float)) or not 0 < factor < math.inf:
        return None
    channels = [_nearest_eight(width * factor) for width in MOBILENET_V2_CHANNELS]
    channels.append(int(MOBILENET_V2_LAST_CHANNELS * max(factor, 1)))
    return stage_outputs(backbone, channels, (), ("type", "widen_factor", "out_indices"))


def _nearest_eight(channels: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth of the channels."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


def takes_each_level(neck: Node, given: Features) -> Intake | None:
    """The intake of a neck whose `in_channels` lists every level."""
    channels = whole_numbers(neck["in_channels"])
    return Intake(Widths(neck, neck["in_channels"], channels)) if channels else None


def one_width(neck: Node, levels_key: Node, levels: int, strides: Sequence[int] = ()) -> Features | None:
    """The output of a neck whose levels all have `out_channels`. Each level past `strides` halves the one before."""
    key = neck["out_channels"]
    if not key.get(int) or not 1 <= levels <= MOST_LEVELS:
        return None
    extra = [strides[-1] * 2**step for step in range(1, levels - len(strides) + 1)] if strides else []
    widths = Widths(neck, key, (key.value,) * levels)
    return Features(widths, levels_key, set_by=(key,), strides=(*strides, *extra)[:levels] or None)


def _pyramid_takes(neck: Node, given: Features) -> Intake | None:
    """It lists every level, and uses at most `num_outs` of them, from `start_level`."""
    channels = whole_numbers(neck["in_channels"])
    start, outputs = neck["start_level"].get(int), neck["num_outs"].get(int)
    if not channels or start is None or outputs is None:
        return None
    unread = tuple(level for level in range(len(channels)) if not start <= level < start + outputs)
    return Intake(Widths(neck, neck["in_channels"], channels), unread=unread)


def _pyramid_gives(neck: Node, given: Features | None) -> Features | None:
    start = neck["start_level"].get(int)
    strides = given.strides[start:] if given and given.strides and start is not None else ()
    return one_width(neck, neck["num_outs"], neck["num_outs"].get(int) or 0, strides)


PYRAMID = Neck(_pyramid_takes, _pyramid_gives)

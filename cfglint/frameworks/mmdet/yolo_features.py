"""The channels of YOLO and RTMDet parts, which a `widen_factor` in each of them scales."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from ...config.node import Node
from ...model.conventions.features import Neck
from ...model.features import Features, Intake, Rounding, Widths
from ..features import of_package, stage_outputs, whole_numbers


def _up_to_eights(channels: float) -> int:
    return math.ceil(channels / 8) * 8


def _doubled(channels: float) -> int:
    return 2 * int(channels)


def _widths(part: Node, key: Node, unscaled: tuple[int, ...], rounding: Rounding) -> Widths | None:
    """None unless both the channels and the factor are known."""
    is_known = isinstance(part["widen_factor"].value, (int, float, type(None)))
    return Widths(part, key, unscaled, rounding) if unscaled and is_known else None


def _for_each_level(channels: Node, levels: int) -> tuple[int, ...]:
    return (channels.value,) * levels if channels.get(int) else whole_numbers(channels)


def _stage_channels(backbone: Node) -> list[int]:
    """The stem's channels and then each stage's; empty if they aren't known.

    A row of `arch_settings` is a stage, and begins with its input and output channels.
    """
    built_in = backbone.definition.attribute("arch_settings") if backbone.definition else None
    rows = backbone["arch_ovewrite"].get(list)
    if not rows and isinstance(built_in, dict):
        rows = built_in.get(backbone["arch"].get(str))
    if not rows or not all(isinstance(row, (list, tuple)) and len(row) > 1 for row in rows):
        return []
    channels = [rows[0][0], *(row[1] for row in rows)]
    if backbone.type == "YOLOv8CSPDarknet":
        channels[-1] = backbone["last_stage_out_channels"].value
    return channels if all(isinstance(number, int) for number in channels) else []


def _backbone_gives(rounding: Rounding, backbone: Node) -> Features | None:
    """The stem and each stage halve the image."""
    channels = _stage_channels(backbone)
    strides = [2 ** (stage + 1) for stage in range(len(channels))]
    features = stage_outputs(backbone, channels, strides, ("type", "arch", "widen_factor", "out_indices"))
    if features is None:
        return None
    widths = _widths(backbone, backbone["out_indices"], features.widths.unscaled, rounding)
    return replace(features, widths=widths) if widths else None


def _neck_takes(rounding: Rounding, neck: Node, given: Features) -> Intake | None:
    """YOLOv5's neck joins each level with a map of its own width, and YOLOv8's with the next level."""
    widths = _widths(neck, neck["in_channels"], whole_numbers(neck["in_channels"]), rounding)
    if widths is None:
        return None
    if rounding is not _up_to_eights:
        return Intake(widths)
    step = 1 if neck.type == "YOLOv8PAFPN" else 0
    return Intake(widths, joins=tuple((level, level + step) for level in range(len(widths.unscaled) - 1)))


def _neck_gives(rounding: Rounding, neck: Node, given: Features | None) -> Features | None:
    """YOLOv5's neck ignores its `out_channels`, and YOLOv7's doubles them unless it has four levels."""
    levels = len(list(neck["in_channels"]))
    key = neck["in_channels" if neck.type == "YOLOv5PAFPN" else "out_channels"]
    if neck.type == "YOLOv7PAFPN" and levels != 4:
        rounding = _doubled
    widths = _widths(neck, key, _for_each_level(key, levels), rounding)
    if widths is None:
        return None
    strides = given.strides if given and given.levels == len(widths.unscaled) else None  # Some drop the finest level.
    return Features(widths, neck["in_channels"], set_by=(key, widths.factor), strides=strides)


def _neck(rounding: Rounding) -> Neck:
    return Neck(partial(_neck_takes, rounding), partial(_neck_gives, rounding))


def head_intake(part: Node, rounding: Rounding, given: Features) -> Intake | None:
    """The intake of a head, or of its `head_module`, that is in `HEADS`."""
    widths = _widths(part, part["in_channels"], _for_each_level(part["in_channels"], given.levels), rounding)
    return Intake(widths) if widths else None


BACKBONES = {
    **of_package("mmdet", "CSPNeXt CSPDarknet", partial(_backbone_gives, int)),
    **of_package("mmyolo", "CSPNeXt PPYOLOECSPResNet YOLOv7Backbone", partial(_backbone_gives, int)),
    **of_package("mmyolo", "YOLOv6EfficientRep YOLOv6CSPBep", partial(_backbone_gives, int)),
    **of_package(
        "mmyolo", "YOLOv5CSPDarknet YOLOv8CSPDarknet YOLOXCSPDarknet", partial(_backbone_gives, _up_to_eights)
    ),
}
NECKS = {
    **of_package("mmdet", "CSPNeXtPAFPN YOLOXPAFPN", _neck(int)),
    **of_package("mmyolo", "CSPNeXtPAFPN PPYOLOECSPPAFPN YOLOv7PAFPN YOLOXPAFPN", _neck(int)),
    **of_package("mmyolo", "YOLOv6RepPAFPN YOLOv6CSPRepPAFPN YOLOv6RepBiPAFPN YOLOv6CSPRepBiPAFPN", _neck(int)),
    **of_package("mmyolo", "YOLOv5PAFPN YOLOv8PAFPN", _neck(_up_to_eights)),
}
HEADS: dict[str, Rounding] = {
    **of_package("mmdet", "RTMDetSepBNHead RTMDetInsSepBNHead YOLOXHead", int),
    **of_package("mmyolo", "PPYOLOEHeadModule RTMDetSepBNHeadModule YOLOv6HeadModule YOLOXHeadModule", int),
    **of_package("mmyolo", "YOLOv5HeadModule YOLOv5InsHeadModule YOLOv7HeadModule YOLOv8HeadModule", _up_to_eights),
}

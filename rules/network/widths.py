"""The channels of YOLO and RTMDet parts, which a `widen_factor` in each of them scales."""

from __future__ import annotations

import math
from typing import Callable, Mapping, NamedTuple

from cfglint.plugin import Node

from ..shared.detectors import class_of, whole_numbers

Rounding = Callable[[float], int]


def _up_to_eights(channels: float) -> int:
    return math.ceil(channels / 8) * 8


def _of_mmyolo(rounding: Rounding, names: str) -> dict[str, Rounding]:
    return {f"mmyolo.{name}": rounding for name in names.split()}


BACKBONES = {
    **_of_mmyolo(_up_to_eights, "YOLOv5CSPDarknet YOLOv8CSPDarknet YOLOXCSPDarknet"),
    **_of_mmyolo(int, "CSPNeXt PPYOLOECSPResNet YOLOv6EfficientRep YOLOv6CSPBep YOLOv7Backbone"),
    "mmdet.CSPNeXt": int,
    "mmdet.CSPDarknet": int,
}
NECKS = {
    **_of_mmyolo(_up_to_eights, "YOLOv5PAFPN YOLOv8PAFPN"),
    **_of_mmyolo(int, "CSPNeXtPAFPN PPYOLOECSPPAFPN YOLOv7PAFPN YOLOXPAFPN"),
    **_of_mmyolo(int, "YOLOv6RepPAFPN YOLOv6CSPRepPAFPN YOLOv6RepBiPAFPN YOLOv6CSPRepBiPAFPN"),
    "mmdet.CSPNeXtPAFPN": int,
    "mmdet.YOLOXPAFPN": int,
}
HEADS = {
    **_of_mmyolo(_up_to_eights, "YOLOv5HeadModule YOLOv5InsHeadModule YOLOv7HeadModule YOLOv8HeadModule"),
    **_of_mmyolo(int, "PPYOLOEHeadModule RTMDetSepBNHeadModule YOLOv6HeadModule YOLOXHeadModule"),
    "mmdet.RTMDetSepBNHead": int,
    "mmdet.RTMDetInsSepBNHead": int,
    "mmdet.YOLOXHead": int,
}


class Width(NamedTuple):
    """The channels of each level before `part` scales them, and the key that gives them."""

    part: Node
    key: Node
    unscaled: list[int]
    rounding: Rounding = int

    @property
    def factor(self) -> Node:
        return self.part["widen_factor"]

    def scaled(self, factor: float | None = None) -> list[int]:
        """By the part's own factor, or else by this one. A part that has none doesn't scale."""
        scale = 1 if self.factor.value is None else factor or self.factor.value
        return [self.rounding(channels * scale) for channels in self.unscaled]


def _width(part: Node, kinds: Mapping[str, Rounding], key: Node, unscaled: list[int] | None) -> Width | None:
    rounding = kinds.get(class_of(part))
    is_known = isinstance(part["widen_factor"].value, (int, float, type(None)))
    return Width(part, key, unscaled, rounding) if rounding and unscaled and is_known else None


def _for_each_level(channels: Node, levels: int) -> list[int] | None:
    return [channels.value] * levels if channels.get(int) else whole_numbers(channels)


def backbone_output(backbone: Node) -> Width | None:
    """A row of a backbone's `arch_settings` is a stage, and begins with its input and output channels."""
    built_in = backbone.definition.attribute("arch_settings") if backbone.definition else None
    rows = backbone["arch_ovewrite"].get(list)
    if not rows and isinstance(built_in, dict):
        rows = built_in.get(backbone["arch"].get(str))
    if not rows or not all(isinstance(row, (list, tuple)) and len(row) > 1 for row in rows):
        return None
    stages = {0: rows[0][0], **{stage: row[1] for stage, row in enumerate(rows, 1)}}
    if backbone.type == "YOLOv8CSPDarknet":
        stages[len(rows)] = backbone["last_stage_out_channels"].value
    channels = [stages.get(stage) for stage in sorted(set(whole_numbers(backbone["out_indices"]) or ()))]
    known = [number for number in channels if isinstance(number, int)]
    return _width(backbone, BACKBONES, backbone["out_indices"], known if known == channels else None)


def neck_input(neck: Node) -> Width | None:
    return _width(neck, NECKS, neck["in_channels"], whole_numbers(neck["in_channels"]))


def neck_output(neck: Node) -> Width | None:
    """YOLOv5's neck ignores its `out_channels`, and YOLOv7's doubles them unless it has four levels."""
    levels = len(list(neck["in_channels"]))
    key = neck["in_channels" if neck.type == "YOLOv5PAFPN" else "out_channels"]
    width = _width(neck, NECKS, key, _for_each_level(key, levels))
    if width and neck.type == "YOLOv7PAFPN" and levels != 4:
        return width._replace(rounding=lambda channels: 2 * int(channels))
    return width


def is_rounded_apart(taken: Width) -> bool:
    """The necks of YOLOv5 and YOLOv8 round the sum of two joined maps, which were each rounded alone."""
    if taken.rounding is not _up_to_eights:
        return False
    step = int(taken.part.type == "YOLOv8PAFPN")
    levels, each = range(len(taken.unscaled) - 1), taken.scaled()
    joined = taken._replace(unscaled=[taken.unscaled[level] + taken.unscaled[level + step] for level in levels])
    return joined.scaled() != [each[level] + each[level + step] for level in levels]


def head_input(head: Node, levels: int) -> Width | None:
    part = head["head_module"] if head["head_module"].type else head
    return _width(part, HEADS, part["in_channels"], _for_each_level(part["in_channels"], levels))

"""What the backbones, necks and heads of mmdet and mmyolo take and give."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.conventions.features import FeatureConventions, Neck
from ...model.features import Features, Intake, StrideList, Widths
from ..features import PYRAMID, mobilenet_v2, of_package, one_width, resnet, swin, takes_each_level
from . import yolo_features

OTHER_IN_CHANNELS = ("DETRHead", "SABLHead")
LEVEL_BY_LEVEL = ("YOLOv5HeadModule", "YOLOv6HeadModule", "YOLOv8HeadModule", "PPYOLOEHeadModule")


def _mapper_gives(neck: Node, given: Features | None) -> Features | None:
    """ChannelMapper keeps each level, and adds coarser ones up to `num_outs`."""
    inputs, outputs = len(list(neck["in_channels"])), neck["num_outs"].get(int) or 0
    levels_key = neck["num_outs" if outputs > inputs else "in_channels"]
    strides = given.strides if given else None
    return one_width(neck, levels_key, max(inputs, outputs), strides or ())


def _dense_heads(model: Node) -> list[Node]:
    """The stock heads that get the features whole. In mmdet 1, a `shared_head` may stand before `bbox_head`."""
    keys = ["rpn_head"] if model["shared_head"] else ["rpn_head", "bbox_head"]
    return [model[key] for key in keys if model[key].is_upstream]


def _shares_layers(head: Node) -> bool:
    """Whether the head runs the same layers on every level. One with layers for each stride ignores the surplus."""
    runner = head.definition.owner("forward") if head.definition else None
    return runner is not None and runner.name == "AnchorHead"


def _takes_one_width(part: Node, key: str, levels: int = 1) -> Iterator[Intake]:
    """The intake of a part that has one number for the first `levels` levels, if that number is known."""
    channels = part[key].get(int)
    if channels is not None and not part.is_a(*OTHER_IN_CHANNELS):
        yield Intake(Widths(part, part[key], (channels,) * levels), levels=tuple(range(levels)))


def _head_intakes(model: Node, given: Features) -> Iterator[Intake]:
    for head in _dense_heads(model):
        part = head["head_module"] if head["head_module"].type else head
        rounding = yolo_features.HEADS.get(part.class_name)
        if rounding is None:
            yield from _takes_one_width(head, "in_channels", given.levels if _shares_layers(head) else 1)
        elif intake := yolo_features.head_intake(part, rounding, given):
            yield intake
    if model["roi_head"].is_upstream:
        yield from _roi_intakes(model["roi_head"], given)


def _roi_intakes(roi_head: Node, given: Features) -> Iterator[Intake]:
    """An extractor keeps the channels, and reads its own `out_channels` only to gather RoIs from several levels."""
    extractors = {name: roi_head[f"{name}_roi_extractor"].each() for name in ("bbox", "mask")}
    for name, own in extractors.items():
        if roi_head["shared_head"] or not all(node.type == "SingleRoIExtractor" for node in own):
            continue
        for head in roi_head[f"{name}_head"].each():
            if head.is_upstream:
                yield from _takes_one_width(head, "in_channels")
    for extractor in (*extractors["bbox"], *extractors["mask"]):
        levels = min(given.levels, len(list(extractor["featmap_strides"])))
        if extractor.class_name == "mmdet.SingleRoIExtractor" and levels > 1:
            yield from _takes_one_width(extractor, "out_channels")


def _stride_lists(model: Node) -> Iterator[StrideList]:
    for head in _dense_heads(model):
        if head.is_a("FCOSHead"):
            ranges = head["regress_ranges"] if head.type == "FCOSHead" else None
            yield StrideList(head["strides"], needs_each_level=True, companion=ranges)
        elif head.is_a("AnchorHead") and not head.is_a("GuidedAnchorHead", "SSDHead"):
            strides = head["anchor_generator"]["strides"]
            yield StrideList(strides, needs_each_level=True, needs_each_stride=_shares_layers(head))
        else:
            yield StrideList(head["anchor_generator"]["strides"])
        module = head["head_module"]
        is_strict = module.is_upstream and module.is_a(*LEVEL_BY_LEVEL)
        yield StrideList(module["featmap_strides"], needs_each_level=is_strict, needs_each_stride=is_strict)
    for extractor in model["roi_head"]["bbox_roi_extractor"].each():
        yield StrideList(extractor["featmap_strides"])


FEATURES = FeatureConventions(
    models=("BaseDetector",),
    backbones={
        **of_package("mmdet", "ResNet ResNetV1d ResNeXt ResNeSt Res2Net", resnet),
        "mmdet.MobileNetV2": mobilenet_v2,
        "mmdet.SwinTransformer": swin,
        **yolo_features.BACKBONES,
    },
    necks={
        **of_package("mmdet", "FPN PAFPN", PYRAMID),
        "mmdet.ChannelMapper": Neck(takes_each_level, _mapper_gives),
        **yolo_features.NECKS,
    },
    head_intakes=_head_intakes,
    stride_lists=_stride_lists,
)

"""The network conventions of mmdet and mmyolo."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...config.node import Node
from ...model.conventions.losses import BoxLosses
from ...model.conventions.network import HeadConventions, Needs, NetworkConventions, Queries, StageConventions
from ...model.objects import Limit
from ..features import of_package
from .features import FEATURES
from .matching import matcher

ASSIGNER = ("assigner",)
SAMPLER = ("sampler",)
ANCHORS = (*ASSIGNER, "allowed_border", "pos_weight")
NMS = ("nms", "max_per_img")
SCORES_AND_NMS = ("score_thr", *NMS)
YOLO = ("multi_label", *NMS)
SSD = (*ANCHORS, "neg_pos_ratio", "smoothl1_beta")
NEEDS = {
    "mmdet.RPNHead": Needs(ANCHORS, NMS, proposes=True, optional=SAMPLER),
    **of_package("mmdet", "RetinaHead ATSSHead RTMDetSepBNHead", Needs(ANCHORS, NMS, optional=SAMPLER)),
    **of_package("mmdet", "DETRHead DeformableDETRHead DINOHead", Needs(ASSIGNER, ())),
    "mmdet.GFLHead": Needs(ANCHORS, SCORES_AND_NMS),
    "mmdet.SSDHead": Needs(SSD, NMS),
    "mmdet.FCOSHead": Needs(None, NMS),
    "mmdet.YOLOV3Head": Needs(ASSIGNER, NMS),
    "mmdet.YOLOXHead": Needs(ASSIGNER, ("score_thr", "nms")),
    **of_package(
        "mmdet", "StandardRoIHead CascadeRoIHead", Needs((*ASSIGNER, "sampler", "pos_weight"), SCORES_AND_NMS)
    ),
    **of_package("mmyolo", "YOLOv5Head YOLOv7Head", Needs(None, YOLO)),
    **of_package("mmyolo", "YOLOv8Head YOLOXHead RTMDetHead", Needs(ASSIGNER, YOLO)),
    **of_package("mmyolo", "YOLOv6Head PPYOLOEHead", Needs((*ASSIGNER, "initial_assigner", "initial_epoch"), YOLO)),
}
# mmdet 2's dense heads have no default for their thresholds.
MMDET_2_NEEDS = {
    **NEEDS,
    "mmdet.RPNHead": Needs(ANCHORS, (*NMS, "min_bbox_size"), proposes=True, optional=SAMPLER),
    **{
        name: replace(NEEDS[name], prediction=(*NMS, "score_thr"), optional=())
        for name in ("mmdet.RetinaHead", "mmdet.ATSSHead", "mmdet.SSDHead", "mmdet.FCOSHead", "mmdet.YOLOV3Head")
    },
}
BOX_STAGES = ("bbox_head", "bbox_roi_extractor")
ALL_STAGES = (*BOX_STAGES, "mask_head", "mask_roi_extractor")


def _queries(model: Node) -> Queries | None:
    head, fusion, settings = model["bbox_head"], model["panoptic_fusion_head"], model["test_cfg"]
    if head.is_upstream and head.is_a("DETRHead") and not head.is_a("GroundingDINOHead"):
        number = model["num_queries"] if model["num_queries"].get(int) else head["num_query"]
        each = head["num_classes"].get(int) if head["loss_cls"]["use_sigmoid"] else 1
        return Queries(number, each or 0, settings["max_per_img"])
    if fusion.class_name == "mmdet.MaskFormerFusionHead" and settings["instance_on"]:
        each = sum(fusion[key].get(int) or 0 for key in ("num_things_classes", "num_stuff_classes"))
        return Queries(model["panoptic_head"]["num_queries"], each, settings["max_per_image"])
    return None


def _limits(model: Node, settings: Node) -> Iterator[Limit]:
    """YOLOX returns all that its NMS leaves, whatever `max_per_img` says."""
    head, proposer, queries = model["bbox_head"], model["rpn_head"], _queries(model)
    if queries:
        yield from (Limit(queries.limit), Limit(queries.number, counts_queries=True))
    elif proposer.is_a("EmbeddingRPNHead"):
        yield from (Limit(settings.at("rcnn.max_per_img")), Limit(proposer["num_proposals"], counts_queries=True))
    elif model["roi_head"].type or proposer.type:
        yield from (Limit(settings[stage]["max_per_img"]) for stage in ("rcnn", "rpn"))
    elif head.class_name == "mmdet.CenterNetHead":
        yield Limit(settings["topk"])
    elif head.class_name != "mmdet.YOLOXHead" and not settings["yolox_style"]:
        yield Limit(settings["max_per_img"])


HEADS = HeadConventions(
    predict_boxes=("BBoxHead", "AnchorHead", "FCOSHead", "DETRHead", "YOLOXHead", "YOLOV3Head", "YOLOv5Head"),
    predict_masks=(
        *("FCNMaskHead", "BaseMaskHead", "YOLACTProtonet", "MaskFormerHead"),
        *("RTMDetInsHead", "YOLOv5InsHead", "RTMDetInsSepBNHead"),
    ),
    flattening=("ConvFCBBoxHead",),
    upsampling=("mmdet.FCNMaskHead", "mmdet.HTCMaskHead"),
    listing_anchor_generators=("YOLOAnchorGenerator",),
    queries=_queries,
    matcher=matcher,
    limits=_limits,
    settings_keys={
        "SingleStageDetector": {"bbox_head": None},
        "DetectionTransformer": {"bbox_head": None},
        "TwoStageDetector": {"rpn_head": "rpn", "roi_head": "rcnn"},
    },
    needs=NEEDS,
    mask_needs={"mmdet.FCNMaskHead": Needs(("mask_size",), ("mask_thr_binary",))},
    renamed_settings={"max_per_img": ("max_num", "nms_post"), "nms": ("nms_thr",)},
)
MMDET_3 = NetworkConventions(
    features=FEATURES,
    heads=HEADS,
    stages=StageConventions(
        cascades={"SCNetRoIHead": BOX_STAGES, "CascadeRoIHead": ALL_STAGES, "CascadeRCNN": ALL_STAGES},
        one_stage_roi_heads=("mmdet.StandardRoIHead",),
        staged_roi_heads=("mmdet.CascadeRoIHead",),
    ),
    box_losses=BoxLosses(
        overlap=("IoULoss", "GIoULoss", "DIoULoss", "CIoULoss", "EIoULoss", "SIoULoss"),
        offset_heads=("RetinaHead", "RPNHead", "Shared2FCBBoxHead", "Shared4Conv1FCBBoxHead", "ConvFCBBoxHead"),
        use_sigmoid={"FocalLoss": True, "QualityFocalLoss": True, "VarifocalLoss": True, "SeesawLoss": False},
    ),
)
MMDET_2 = replace(MMDET_3, heads=replace(HEADS, settings_at_top_level=True, needs=MMDET_2_NEEDS))
# Until 2.13 the RPN takes `nms_thr` and `nms_post` or `max_num`, at first in place of `nms` and `max_per_img`.
EARLY_RPN = {"mmdet.RPNHead": replace(MMDET_2_NEEDS["mmdet.RPNHead"], prediction=("min_bbox_size",))}
EARLY_MMDET_2 = replace(MMDET_2, heads=replace(MMDET_2.heads, needs={**MMDET_2_NEEDS, **EARLY_RPN}))
# What its heads read and its losses assert has not been checked against a release.
MMDET_1 = replace(
    MMDET_2, heads=replace(MMDET_2.heads, settings_keys={}), box_losses=replace(MMDET_2.box_losses, use_sigmoid={})
)

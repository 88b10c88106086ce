"""The descriptions of mmrotate: mmdet's, with what differs."""

from __future__ import annotations

from dataclasses import replace

from ...config.node import Node
from ...model.conventions.evaluation import Metric
from ..generations.evaluation import entries
from ..mmdet.description import MMDET_2, MMDET_3
from . import angles, pipeline
from .datasets import DOTA, HRSC, find_classes, find_files
from .heads import find_heads, link_heads


def _dota_scores(settings: Node) -> list[str] | None:
    """The mean over the thresholds of overlap, and a score for each."""
    try:
        return ["mAP", *(f"AP{int(float(overlap) * 100):02d}" for overlap in entries(settings["iou_thrs"]))]
    except ValueError:
        return None


MEAN_PRECISION = Metric("objects", ("mAP",), takes_one=True)

MMROTATE_0 = replace(
    MMDET_2,
    planner=replace(MMDET_2.planner, classes=find_classes, heads=find_heads, link_heads=link_heads, files=find_files),
    data=replace(
        MMDET_2.data, data_root_variable=None, detection=replace(MMDET_2.data.detection, skips_boxless_lines=True)
    ),
    labels=replace(MMDET_2.labels, refuse_unlisted_names=(DOTA,)),
    pipeline=pipeline.MMROTATE_0,
    network=replace(MMDET_2.network, angles=angles.MMROTATE_0),
    evaluation=replace(
        MMDET_2.evaluation,
        metrics={DOTA: replace(MEAN_PRECISION, reports=lambda settings: ["mAP"]), HRSC: MEAN_PRECISION},
    ),
)
MMROTATE_1 = replace(
    MMDET_3,
    planner=replace(MMDET_3.planner, classes=find_classes, heads=find_heads, link_heads=link_heads, files=find_files),
    labels=replace(MMDET_3.labels, refuse_unlisted_names=(DOTA,)),
    pipeline=pipeline.MMROTATE_1,
    network=replace(MMDET_3.network, angles=angles.MMROTATE_1),
    evaluation=replace(
        MMDET_3.evaluation,
        metrics={
            "mmrotate.DOTAMetric": replace(MEAN_PRECISION, reports=_dota_scores),
            "mmrotate.RotatedCocoMetric": MMDET_3.evaluation.metrics["mmdet.CocoMetric"],
        },
    ),
)
DESCRIPTIONS = {("mmrotate", 2): MMROTATE_0, ("mmrotate", 3): MMROTATE_1}

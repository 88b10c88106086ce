"""The evaluation conventions of mmdet and mmyolo."""

from __future__ import annotations

from dataclasses import replace

from ...config.node import Node
from ...model.conventions.evaluation import FaultyLine, Metric
from ..generations.evaluation import MMCV, MMENGINE, RANKED_WORDS, entries

PRECISIONS = ("mAP", "mAP_50", "mAP_75", "mAP_s", "mAP_m", "mAP_l")
RECALLS = ("AR@100", "AR@300", "AR@1000", "AR_s@1000", "AR_m@1000", "AR_l@1000")
RAGGED_ARRAY = r"all_ious = np\.array\(all_ious\)"


def _coco_scores(settings: Node) -> list[str] | None:
    asked = entries(settings["metric"]) or ["bbox"]
    if not set(asked) <= {"bbox", "segm"}:
        return None
    return [f"{name}_{item}" for name in asked for item in entries(settings["metric_items"]) or PRECISIONS]


def _coco_limit(settings: Node) -> int | None:
    """pycocotools takes `mAP` at 100 detections, whatever `proposal_nums` is."""
    reports_map = not {"bbox_mAP", "segm_mAP"}.isdisjoint(_coco_scores(settings) or ())
    return 100 if reports_map and not settings["format_only"] else None


def _voc_scores(settings: Node) -> list[str] | None:
    return ["mAP"] if entries(settings["metric"]) in ([], ["mAP"]) else None


def _panoptic_scores(settings: Node) -> list[str]:
    return [score + part for score in ("PQ", "SQ", "RQ") for part in ("", "_th", "_st")]


LVIS = Metric("objects", ("bbox", "segm", "proposal", "proposal_fast"), recalls={"proposal_fast": "proposal"})
COCO = replace(LVIS, reports=_coco_scores, coco_items=(*PRECISIONS, *RECALLS), most_of_a_class=_coco_limit)
CUSTOM = Metric("objects", ("mAP", "recall"), takes_one=True, recalls={"recall": "mAP"})
VOC = replace(CUSTOM, reports=_voc_scores)
DATASETS = {
    "mmdet.CocoDataset": COCO,
    "mmdet.LVISV05Dataset": LVIS,
    "mmdet.CityscapesDataset": replace(LVIS, names=(*LVIS.names, "cityscapes")),
    "mmdet.CocoPanopticDataset": Metric("objects", ("PQ", "pq", "bbox", "segm", "proposal")),
    "mmdet.CustomDataset": CUSTOM,
    "mmdet.VOCDataset": replace(VOC, voc_years=("VOC2007",)),
}

MMDET_3 = replace(
    MMENGINE,
    metrics={
        "mmdet.CocoMetric": COCO,
        "mmdet.LVISMetric": LVIS,
        "mmdet.CocoPanopticMetric": Metric("objects", reports=_panoptic_scores),
        "mmdet.VOCMetric": replace(VOC, voc_years=("VOC2007", "VOC2012")),
    },
    ranked_words=RANKED_WORDS,
    heads_without_loss_cls=("mmdet.SSDHead",),
    reads_loss_cls=FaultyLine(
        "models/dense_heads/base_dense_head.py", r"if getattr\(self\.loss_cls, 'custom_cls_channels'"
    ),
    ragged_recall=FaultyLine("evaluation/functional/recall.py", RAGGED_ARRAY),
)
MMDET_1 = replace(MMCV, metrics=DATASETS, ranked_words=RANKED_WORDS)
MMDET_2 = replace(
    MMDET_1,
    classifying_detectors=("SingleStageDetector", "TwoStageDetector"),
    unjoinable_datasets=("CocoDataset",),
    ragged_recall=FaultyLine("core/evaluation/recall.py", RAGGED_ARRAY),
)

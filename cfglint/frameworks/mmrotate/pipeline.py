"""What mmrotate's transforms need and do, and what its heads and metrics need from a pipeline."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...config.node import Node
from ...model.conventions.pipeline import BoxFault, Target
from ...model.effect import Effect
from ...model.job import Dataset
from ..generations.transforms import IMAGE, always
from ..mmdet import pipeline as mmdet
from .datasets import DOTA, HRSC
from .heads import BOX_HEADS, DENSE_HEADS

# The steps of mmdet 2 that raise on boxes of five numbers, and those of mmrotate that stand in for them.
UPRIGHT_STEPS = {"mmdet.Resize": "RResize", "mmdet.RandomFlip": "RRandomFlip", "mmdet.RandomCrop": "RRandomCrop"}
POLYGON_DATASETS = (DOTA, HRSC, "mmrotate.DIORDataset")


def _poly_rotate(step: Node) -> Effect:
    is_on = step["rotate_ratio"].value != 0
    return Effect("warp", unknown=("size",) if step["auto_bound"] else (), needs=IMAGE, is_on=is_on, moves=is_on)


def _boxes_from_masks(step: Node) -> Effect:
    return Effect(needs=("gt_masks",), sets=("gt_bboxes",), removes=() if step["keep_mask"] else ("gt_masks",))


def _upright_steps(dataset: Dataset) -> Iterator[BoxFault]:
    if dataset.split != "train" or not dataset.node.is_a(DOTA, HRSC) or not dataset.node.is_upstream:
        return
    has_boxes = False
    for step in dataset.pipeline:
        if not step.is_upstream:
            return
        has_boxes = has_boxes or (step.is_a("LoadAnnotations") and bool(step["with_bbox"]))
        is_idle = step.is_a("RandomFlip") and not step["flip_ratio"]
        if has_boxes and step.class_name in UPRIGHT_STEPS and not is_idle:
            yield BoxFault(step["type"], UPRIGHT_STEPS[step.class_name])


def _upright_loaders(dataset: Dataset) -> Iterator[BoxFault]:
    if not dataset.node.is_a(*POLYGON_DATASETS) or not dataset.node.is_upstream:
        return
    for step in dataset.pipeline:
        if not step.is_upstream:
            return
        if step.class_name == "mmdet.LoadAnnotations" and step["with_bbox"] and step["box_type"].value == "hbox":
            yield BoxFault(step["box_type"], "qbox")


def _targets(targets: tuple[Target, ...]) -> tuple[Target, ...]:
    """mmdet's, of which mmrotate's heads and its metric need the boxes and the labels too."""
    heads, metrics = (*BOX_HEADS, *DENSE_HEADS, "RotatedFCOSHead"), ("mmrotate.DOTAMetric",)
    return tuple(
        target._replace(heads=(*target.heads, *heads), metrics=metrics) if target.metrics else target
        for target in targets
    )


MMROTATE_0 = replace(
    mmdet.MMDET_2,
    transforms={
        **mmdet.MMDET_2.transforms,
        "RResize": mmdet.MMDET_2.transforms["Resize"],
        "RRandomFlip": mmdet.MMDET_2.transforms["RandomFlip"],
        "RRandomCrop": mmdet.MMDET_2.transforms["RandomCrop"],
        "RMosaic": mmdet.MMDET_2.transforms["mmdet.Mosaic"],
        "PolyRandomRotate": _poly_rotate,
    },
    targets=_targets(mmdet.MMDET_2.targets),
    box_faults=_upright_steps,
)
MMROTATE_1 = replace(
    mmdet.MMDET_3,
    transforms={
        **mmdet.MMDET_3.transforms,
        **always(Effect("warp", needs=IMAGE, moves=True), "mmrotate.Rotate", "RandomRotate", "RandomChoiceRotate"),
        **always(Effect(), "ConvertBoxType"),
        "ConvertMask2BoxType": _boxes_from_masks,
    },
    path_datasets=(*mmdet.MMDET_3.path_datasets, *POLYGON_DATASETS),
    targets=_targets(mmdet.MMDET_3.targets),
    box_faults=_upright_loaders,
)

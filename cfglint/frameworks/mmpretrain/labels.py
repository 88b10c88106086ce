"""The labels conventions of mmpretrain and mmcls."""

from dataclasses import replace

from ...model.conventions.labels import MultiLabel
from ..generations.labels import MMCV, MMENGINE

NUMBERED_FORMATS = ("label_list", "data_list")

MMPRETRAIN_1 = replace(
    MMENGINE,
    numbered_formats=NUMBERED_FORMATS,
    multi_label=MultiLabel(
        single_label_heads=("ClsHead",),
        single_label_metrics=("Accuracy", "SingleLabelMetric", "ConfusionMatrix"),
        metrics=("AveragePrecision", "MultiLabelMetric"),
        datasets=("VOC",),
        head="MultiLabelLinearClsHead",
        task_head="MultiTaskHead",
        task_metric="MultiTasksMetric",
        topk_metrics=("Accuracy",),
    ),
)
MMCLS_0 = replace(MMCV, numbered_formats=NUMBERED_FORMATS, multi_label=MultiLabel(datasets=("VOC",)))

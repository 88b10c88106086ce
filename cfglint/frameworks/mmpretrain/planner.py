"""How the configs of mmpretrain and mmcls become jobs."""

from dataclasses import replace

from ...model.planner import Planner
from ..generations.planner import mmcv_classes, mmcv_split, mmengine_split
from .datasets import class_labels, find_classes, find_files
from .heads import find_heads, link_heads, task_of

MMPRETRAIN_1 = Planner(
    split=mmengine_split,
    classes=find_classes,
    task=task_of,
    heads=find_heads,
    link_heads=link_heads,
    files=find_files,
    record_labels=class_labels,
)
MMCLS_0 = replace(MMPRETRAIN_1, split=mmcv_split, classes=mmcv_classes)

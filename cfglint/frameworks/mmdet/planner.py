"""How the configs of mmdet and mmyolo become jobs."""

from dataclasses import replace

from ...model.planner import Planner
from ..generations.planner import mmcv_split, mmengine_split
from .classes import find_classes
from .datasets import find_files
from .evaluators import with_annotations
from .heads import find_heads
from .labellers import record_labels
from .links import link_heads

MMDET_2 = Planner(
    split=mmcv_split,
    classes=find_classes,
    task=lambda job: "detection",
    heads=find_heads,
    link_heads=link_heads,
    files=find_files,
    record_labels=record_labels,
)
MMDET_3 = replace(MMDET_2, split=mmengine_split, evaluator=with_annotations)
MMDET_1 = replace(MMDET_2, background=1, datasets_load_images=True)

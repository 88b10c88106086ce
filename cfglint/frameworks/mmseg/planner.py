"""How the configs of mmseg become jobs."""

from __future__ import annotations

from dataclasses import replace

from ...model.job import Job
from ...model.planner import Planner
from ..generations.planner import mmcv_split, mmengine_split
from .classes import find_classes
from .datasets import find_files
from .heads import find_heads, link_heads
from .labellers import mask_labels


def _obstacle(job: Job) -> str | None:
    return "a depth estimator has no classes" if job.config["model"].is_a("DepthEstimator") else None


MMSEG_1 = Planner(
    split=mmengine_split,
    classes=find_classes,
    obstacle=_obstacle,
    task=lambda job: "segmentation",
    heads=find_heads,
    link_heads=link_heads,
    files=find_files,
    record_labels=mask_labels,
)
MMSEG_0 = replace(MMSEG_1, split=mmcv_split)

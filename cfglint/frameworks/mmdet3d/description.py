"""The description of mmdet3d."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...model.job import Head, Job
from ...model.planner import Planner
from ..datasets import unread_files
from ..generations.description import MMENGINE
from ..generations.planner import mmengine_classes, mmengine_split

BOX_HEADS = ("Anchor3DHead", "AnchorFreeMono3DHead", "VoteHead", "GroupFree3DHead", "FCAF3DHead", "PointRPNHead")
LOOKUP_METRICS = ("KittiMetric", "NuScenesMetric", "LyftMetric")
NO_NAME = "validation stops at the first prediction of a label that has no class"


def find_heads(job: Job) -> Iterator[Head]:
    looks_up = any(part.split == "val" and part.node.is_a(*LOOKUP_METRICS) for part in job.evaluators)
    for node in job.config["model"].walk():
        if node.is_a(*BOX_HEADS):
            predicts = "rpn_head" not in node.path
            yield Head(node, node["num_classes"], when_larger=NO_NAME if looks_up and predicts else None)
        elif node.is_a("Base3DDecodeHead"):
            is_ignored_last = node["ignore_index"].get(int) == (node["num_classes"].get(int) or 0) - 1
            yield Head(node, node["num_classes"], covers=None if is_ignored_last else "classes")


MMDET3D_1 = replace(MMENGINE, planner=Planner(mmengine_split, mmengine_classes, heads=find_heads, files=unread_files))
DESCRIPTIONS = {("mmdet3d", 3): MMDET3D_1}

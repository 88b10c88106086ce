"""The description of mmpose, whose keypoints stand where the classes of other frameworks do."""

from __future__ import annotations

import ast
import os
from dataclasses import replace
from functools import lru_cache
from typing import Iterator

from ...config.node import Node
from ...guest.values import UNKNOWN, decode
from ...model.job import Classes, Head, Job
from ...model.planner import Planner
from ...source.literals import UNKNOWN_VALUE, dotted, literal
from ...system.text import read_source
from ..datasets import as_names, computes_classes, unread_files
from ..generations.description import MMENGINE
from ..generations.planner import mmengine_split

# The key that holds the count in each head. The first match counts.
COUNT_KEYS = {
    "num_keypoints": ("AssociativeEmbeddingHead", "DEKRHead", "CIDHead"),
    "out_channels": ("HeatmapHead", "CPMHead", "MSPNHead", "SimCCHead", "RTMCCHead", "RTMWHead"),
    "num_joints": ("RegressionHead", "RLEHead", "IntegralRegressionHead"),
}
# With another count in the data, RandomFlip would raise. So either the head or the metainfo is sure to stop the job.
STOPS = "the first batch raises, in the loss or when RandomFlip pairs the keypoints"


def find_keypoints(job: Job, dataset: Node) -> Classes:
    """The names in the metainfo of the dataset, or of the `CombinedDataset` that converts its keypoints."""
    owner = dataset.parent.parent if dataset.parent is not None and dataset.path[-2:-1] == ("datasets",) else None
    if owner is None or not owner.is_a("CombinedDataset"):
        owner = dataset
    given = owner["metainfo"]
    is_converted = any(step.is_a("KeypointConverter") for step in owner["pipeline"].each())
    if owner.definition is None or is_converted or computes_classes(owner, "METAINFO"):
        return Classes(None, given)
    if given.value is not None:
        return Classes(_names(owner, given.value), given)
    return Classes(_names(owner, owner.definition.attribute("METAINFO")), given, owner.definition.owner("METAINFO"))


def _names(dataset: Node, metainfo: object) -> tuple[str, ...] | None:
    """A metainfo file that isn't where it is said to be is looked for among those that mmpose ships."""
    file = metainfo.get("from_file") if isinstance(metainfo, dict) else None
    if isinstance(file, str):
        package = dataset.installation.folder("mmpose")
        if package and not os.path.isfile(file):
            file = os.path.join(package, ".mim/configs/_base_/datasets", os.path.basename(file))
        metainfo = _dataset_info(read_source(file))
    keypoints = metainfo.get("keypoint_info") if isinstance(metainfo, dict) else None
    if not isinstance(keypoints, dict):
        return None
    return as_names([point.get("name") if isinstance(point, dict) else None for point in keypoints.values()])


@lru_cache(maxsize=16)
def _dataset_info(source: str) -> object:
    """The `dataset_info` of a metainfo file that does nothing but spell it out; else None."""
    try:
        [statement] = ast.parse(source).body
    except (SyntaxError, ValueError):
        return None
    if not isinstance(statement, ast.Assign) or dotted(statement.targets[0]) != "dataset_info":
        return None
    return decode(literal(statement.value, lambda name: UNKNOWN_VALUE), lambda name: UNKNOWN)


def find_heads(job: Job) -> Iterator[Head]:
    """The count of keypoints comes from the annotations, and only a flip is sure to hold it to the metainfo's."""
    is_flipped = any(step.is_a("mmpose.RandomFlip") for dataset in job.datasets[:1] for step in dataset.pipeline)
    for node in job.config["model"]["head"].walk():
        key = next((key for key, heads in COUNT_KEYS.items() if node.is_a(*heads)), None)
        has_offsets = node["decoder"]["heatmap_type"].value == "combined"
        if key and node.is_upstream and not has_offsets:
            yield Head(node, node[key], when_smaller=None, when_different=STOPS if is_flipped else None)


MMPOSE_1 = replace(
    MMENGINE,
    planner=Planner(mmengine_split, find_keypoints, heads=find_heads, files=unread_files),
    labels=replace(MMENGINE.labels, noun="keypoint", plural="keypoints", takes_classes=False),
)
DESCRIPTIONS = {("mmpose", 3): MMPOSE_1}

"""Which classes mmdet's datasets end up with."""

from __future__ import annotations

from dataclasses import replace

from ...config.node import Node
from ...model.job import Classes, Job
from ..datasets import as_names, built_in_classes, computes_classes, metainfo, names_in_file, under_root
from ..generations.planner import mmcv_classes, mmengine_classes
from .datasets import lister_of


def find_classes(job: Job, node: Node) -> Classes:
    classes = _configured_classes(job, node)
    counts_every_category = job.framework.era == 1 and lister_of(job, node) == "CocoDataset"
    if counts_every_category or node.is_a("OpenImagesDataset"):
        return Classes(None, classes.node)
    label_file = node["label_file"].get(str)
    if label_file and node.is_a("V3DetDataset") and node["metainfo"].value is None:
        names = names_in_file(under_root(node, label_file)) if job.reads_data else None
        return Classes(names, node["label_file"])
    return replace(classes, things=_things(job, node, classes.names))


def _configured_classes(job: Job, node: Node) -> Classes:
    if job.framework.era == 3:
        return mmengine_classes(job, node)
    if job.framework.era == 2 or node.definition is None or computes_classes(node, "CLASSES"):
        return mmcv_classes(job, node)
    # mmdet 1 doesn't read `classes`.
    return built_in_classes(node, node["classes"], "CLASSES", node.definition.attribute("CLASSES"))


def _things(job: Job, node: Node, names: tuple[str, ...] | None) -> int | None:
    """How many classes are things, as far as the config tells. A panoptic file has the last word."""
    if not names or not node.definition or node.is_a("BaseSegDataset"):
        return None
    if not node.is_a("CocoPanopticDataset"):
        return len(names)
    if job.framework.era == 3:
        lists = metainfo(node, "thing_classes"), metainfo(node, "stuff_classes")
    else:
        lists = node.definition.attribute("THING_CLASSES"), node.definition.attribute("STUFF_CLASSES")
    things, stuff = (as_names(listed) or () for listed in lists)
    return len(things) if sorted(things + stuff) == sorted(names) else None

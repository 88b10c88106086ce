"""Which classes mmseg's datasets end up with, and what a subclass changes of the base dataset."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...config.node import Node
from ...model.job import Classes, Job
from ..datasets import as_names
from ..generations.planner import mmcv_classes, mmengine_classes

BASE_CLASSES = ("mmseg.BaseSegDataset", "mmseg.CustomDataset")
SUBSET_METHODS = ("get_label_map", "get_classes_and_palette")


def find_classes(job: Job, node: Node) -> Classes:
    classes = mmengine_classes(job, node) if job.framework.era == 3 else mmcv_classes(job, node)
    if not node.is_a(*BASE_CLASSES) or overrides(node, SUBSET_METHODS, ()):
        return classes
    return replace(classes, built_in=as_names(class_list(job, node)) or None)


def class_list(job: Job, node: Node) -> Any:
    """The names that the dataset's class lists: None if it lists none, and UNKNOWN if its source can't tell."""
    if node.definition is None:
        return None
    own = node.definition.attribute("METAINFO" if job.framework.era == 3 else "CLASSES")
    return own.get("classes") if isinstance(own, dict) else own


def overrides(node: Node, methods: tuple[str, ...], attributes: tuple[str, ...]) -> bool:
    """Whether a class below the base one replaces any of these methods, or sets any of these attributes."""
    assert node.definition
    lineage = node.definition.lineage
    base = next(item for item in lineage if f"{item.package}.{item.name}" in BASE_CLASSES)
    own = lineage[: lineage.index(base)]
    return any(node.definition.owner(name) in own for name in methods) or any(cls.assigns(*attributes) for cls in own)

"""Which classes mmrotate's datasets have, and which files they read."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.job import Classes, Dataset, Gap, Job
from ...model.planner import Files
from ...model.sources import DotaSource
from ..datasets import as_names, by_entry, project_changes, under_root
from ..mmdet import classes as mmdet_classes
from ..mmdet import datasets as mmdet_datasets
from .labellers import labels_of_0, labels_of_1

DOTA = "mmrotate.DOTADataset"
HRSC = "mmrotate.HRSCDataset"


def find_classes(job: Job, node: Node) -> Classes:
    """HRSC has the one class "ship" unless it is `classwise`. Only 0.3 lets a config's own names outrank that."""
    configured = mmdet_classes.find_classes(job, node)
    if node.definition is None or not node.is_a(HRSC):
        return configured
    if not node.is_upstream or node["classwise"].get(bool) is None:
        return Classes(None, configured.node)
    if job.framework.era == 3:
        return configured if node["classwise"] else Classes(("ship",), node["classwise"], node.definition)
    if configured.node.value is not None:
        return configured
    built_in = node.definition.attribute("HRSC_CLASSES" if node["classwise"] else "HRSC_CLASS")
    return Classes(as_names(built_in), configured.node, node.definition)


def find_files(job: Job, dataset: Dataset) -> Iterator[Files]:
    node = dataset.node
    if not node.is_a(DOTA):
        yield from mmdet_datasets.find_files(job, dataset)
    elif project_changes(node, mmdet_datasets.PARSING_METHODS, mmdet_datasets.PARSING_ATTRIBUTES):
        yield Files.unknown(node, f"{node.type} parses its annotations in its own way")
    elif job.framework.era == 3:
        yield _with_labeller(job, dataset, _files_of_1(node))
    else:
        for labels, images in by_entry([node["ann_file"], node["img_prefix"]], len(list(node["ann_file"]))):
            yield _with_labeller(job, dataset, _files_of_0(node, labels, images))


def _files_of_0(node: Node, labels: Node, images: Node) -> Files:
    if not labels.get(str):
        return Files.unknown(node, "the config doesn't name its folder of labels")
    source = DotaSource(under_root(node, labels.value), samples="labels, else images")
    return Files(source, labels, under_root(node, images.get(str) or ""), images)


def _files_of_1(node: Node) -> Files:
    """The release names every image .png. The 1.x branch that follows it takes an `img_suffix`, without the dot."""
    labels, images = node["ann_file"], node["data_prefix"]["img_path"]
    if labels.get(str) is None or images.get(str) is None:
        return Files.unknown(node, "the config doesn't name its `ann_file` and its `data_prefix.img_path`")
    folder, suffix = under_root(node, images.value), f".{node['img_suffix'].get(str) or 'png'}"
    if not labels.value:
        return Files(DotaSource(folder, image_suffix=suffix, samples="images"), images, folder, images)
    return Files(DotaSource(under_root(node, labels.value), image_suffix=suffix), labels, folder, images)


def _with_labeller(job: Job, dataset: Dataset, files: Files) -> Files:
    if files.source is None:
        return files
    if not dataset.classes.names:
        gap = Gap(f"the labels of {dataset.node.key}", "it has no list of class names that cfglint can read")
        return files._replace(gaps=[gap])
    return files._replace(labeller=labels_of_1 if job.framework.era == 3 else labels_of_0)

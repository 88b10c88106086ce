"""Which files mmdet's dataset classes read."""

from __future__ import annotations

import os
from typing import Iterator

from ...config.node import Node
from ...model.job import Dataset, Gap, Job
from ...model.planner import Files, Labeller
from ...model.sources import CocoSource, DataListSource, PanopticSource, Source, VocSource
from ..datasets import by_entry, fork_changes, project_changes, under_root
from .labellers import coco_labels, listed_labels, panoptic_labels, xml_labels
from .semantic_maps import with_semantic_maps

# The stock classes that list the samples of a COCO file, each with the reader's way of naming their images.
COCO_LISTERS = {
    "CocoDataset": None,
    "CocoPanopticDataset": None,
    "Objects365V1Dataset": None,
    "Objects365V2Dataset": "objects365v2",
    "LVISV05Dataset": "lvis0.5",
    "LVISV1Dataset": "lvis1",
}
XML_LISTERS = ("XMLDataset", "WIDERFaceDataset")
DATA_LIST_LISTER = "BaseDataset"
PARSING_METHODS = (
    *("load_data_list", "parse_data_info", "_parse_instance_info", "filter_data", "full_init", "get_data_info"),
    *("load_annotations", "get_ann_info", "_parse_ann_info", "_filter_imgs", "_join_prefix"),
)
PARSING_ATTRIBUTES = ("data_list", "data_infos", "img_infos", "cat2label", "cat_ids", "ann_file", "data_prefix")


def find_files(job: Job, dataset: Dataset) -> Iterator[Files]:
    """What the dataset reads, for each entry where `ann_file` is a list."""
    node, lister = dataset.node, lister_of(job, dataset.node)
    for ann_file, prefix, masks in _places(job, node):
        obstacle = _obstacle(node, lister, ann_file)
        if obstacle:
            yield Files.unknown(node, obstacle)
        elif lister in COCO_LISTERS:
            yield with_semantic_maps(job, dataset, masks, _coco_files(job, dataset, ann_file, prefix, masks))
        elif lister in XML_LISTERS:
            yield _xml_files(dataset, ann_file, prefix)
        else:
            yield _data_list_files(node, ann_file)


def lister_of(job: Job, node: Node) -> str | None:
    """The class whose method lists the samples."""
    if node.definition is None:  # The catalogue of 2019 is older than this class.
        return "CocoDataset" if job.framework.era == 1 and node.type == "CityscapesDataset" else None
    owner = node.definition.owner("load_data_list" if job.framework.era == 3 else "load_annotations")
    return owner.name if owner and (owner.name != DATA_LIST_LISTER or node.is_a("BaseDetDataset")) else None


def _obstacle(node: Node, lister: str | None, ann_file: Node) -> str | None:
    """Why cfglint can't tell what the dataset makes of its files, if it can't."""
    if project_changes(node, PARSING_METHODS, PARSING_ATTRIBUTES) or fork_changes(node, PARSING_METHODS):
        return f"{node.type} parses its annotations in its own way"
    if lister not in (*COCO_LISTERS, *XML_LISTERS, DATA_LIST_LISTER):
        return f"cfglint can't read a {node.type}"
    if lister == DATA_LIST_LISTER and str(ann_file.value).endswith((".pkl", ".pickle")):
        return "reading a pickle would run its code"
    return None if ann_file.get(str) else "the config doesn't name its annotation file"


def _places(job: Job, node: Node) -> list[list[Node]]:
    """The keys of the annotation file, the images' folder and the masks' folder."""
    if job.framework.era == 3:
        is_voc_layout = node.is_a("XMLDataset") and not node.is_a("WIDERFaceDataset")
        prefixes = node["data_prefix"]
        return [[node["ann_file"], prefixes["sub_data_root" if is_voc_layout else "img"], prefixes["seg"]]]
    keys = [node["ann_file"], node["img_prefix"], node["seg_prefix"]]
    return by_entry(keys, len(list(node["ann_file"])))


def _coco_files(job: Job, dataset: Dataset, ann_file: Node, prefix: Node, masks: Node) -> Files:
    node, path = dataset.node, under_root(dataset.node, ann_file.value)
    source: Source
    labeller: Labeller
    if node.is_a("CocoPanopticDataset"):
        swap = (".jpg", ".png") if job.framework.era == 3 else ("jpg", "png")
        folder = under_root(node, masks.value) if masks.get(str) else None
        source, labeller = PanopticSource(path, masks=folder, swap=swap), panoptic_labels
    else:
        source, labeller = CocoSource(path, naming=COCO_LISTERS[lister_of(job, node) or ""]), coco_labels
    files = Files(source, ann_file)
    if isinstance(prefix.value, str):
        files = Files(source, ann_file, under_root(node, prefix.value), prefix)
    if dataset.classes.names is None and not _is_selection_known(job, dataset):
        return files._replace(gaps=[Gap(f"the labels of {node.key}", "its class names aren't known before it runs")])
    return files._replace(labeller=labeller)


def _is_selection_known(job: Job, dataset: Dataset) -> bool:
    """Without a list of names: mmdet 1 takes every category, and mmdet 3 looks for each one in a string."""
    return job.framework.era == 1 or (job.framework.era == 3 and isinstance(dataset.classes.node.value, str))


def _xml_files(dataset: Dataset, ann_file: Node, prefix: Node) -> Files:
    node, is_wider = dataset.node, dataset.node.is_a("WIDERFaceDataset")
    root = under_root(node, prefix.value) if isinstance(prefix.value, str) else ""
    annotations = "Annotations" if is_wider else node["ann_subdir"].get(str)
    images = "" if is_wider else node["img_subdir"].get(str)
    folder = os.path.join(root, "Annotations" if annotations is None else annotations)
    source = VocSource(under_root(node, ann_file.value), xml_folder=folder, images_by_folder=is_wider)
    files = Files(source, ann_file, os.path.join(root, "JPEGImages" if images is None else images), prefix)
    if not dataset.classes.names:
        gap = Gap(f"the labels of {node.key}", "it has no list of class names that cfglint can read")
        return files._replace(gaps=[gap])
    return files._replace(labeller=xml_labels)


def _data_list_files(node: Node, ann_file: Node) -> Files:
    prefix = node["data_prefix"]["img_path"]
    source = DataListSource(under_root(node, ann_file.value), rows="instances")
    image_folder = under_root(node, prefix.value) if isinstance(prefix.value, str) else ""
    return Files(source, ann_file, image_folder, prefix, listed_labels)

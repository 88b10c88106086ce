"""Which files mmdet's dataset classes read, and which classes they end up with."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Iterator

from ...config.node import Node
from ...model.job import Classes, Dataset, Job
from ...model.sources import CocoSource, DataListSource, PanopticSource, VocSource
from ..datasets import as_names, metainfo, names_in_file, project_changes, under_root
from .labellers import coco_labels, listed_labels, panoptic_labels, xml_labels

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


def describe_dataset(job: Job, dataset: Dataset) -> Iterator[Dataset]:
    """The dataset with its source, or one for each entry of a list-valued `ann_file`."""
    node, lister = dataset.node, _lister(job, dataset.node)
    dataset.classes = _classes(job, dataset)
    for ann_file, prefix, masks in _places(job, node):
        part = replace(dataset)
        obstacle = _obstacle(node, lister, ann_file)
        if obstacle:
            job.skip(f"the data of {node.key}", obstacle)
        elif lister in COCO_LISTERS:
            _describe_coco(job, part, under_root(node, ann_file.value), prefix, masks)
        elif lister in XML_LISTERS:
            _describe_xml(job, part, under_root(node, ann_file.value), prefix)
        else:
            _describe_data_list(job, part, under_root(node, ann_file.value))
        part.source_node = ann_file if part.source else None
        yield part


def _lister(job: Job, node: Node) -> str | None:
    """The class whose method lists the samples."""
    if node.definition is None:  # The catalogue of 2019 is older than this class.
        return "CocoDataset" if job.framework.era == 1 and node.type == "CityscapesDataset" else None
    owner = node.definition.owner("load_data_list" if job.framework.era == 3 else "load_annotations")
    return owner.name if owner and (owner.name != DATA_LIST_LISTER or node.is_a("BaseDetDataset")) else None


def _obstacle(node: Node, lister: str | None, ann_file: Node) -> str | None:
    """Why cfglint can't tell what the dataset makes of its files, if it can't."""
    if project_changes(node, PARSING_METHODS, PARSING_ATTRIBUTES):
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
    parts = range(max(len(list(keys[0])), 1))
    return [[key[part] if isinstance(key.value, (list, tuple)) else key for key in keys] for part in parts]


def _classes(job: Job, dataset: Dataset) -> Classes:
    node, classes = dataset.node, dataset.classes
    counts_every_category = job.framework.era == 1 and _lister(job, node) == "CocoDataset"
    if counts_every_category or node.is_a("OpenImagesDataset"):
        return Classes(None, classes.node)
    label_file = node["label_file"].get(str)
    if label_file and node.is_a("V3DetDataset") and node["metainfo"].value is None:
        names = names_in_file(under_root(node, label_file)) if job.reads_data else None
        return Classes(names, node["label_file"])
    return replace(classes, things=_things(job, node, classes.names))


def _things(job: Job, node: Node, names: tuple[str, ...] | None) -> int | None:
    """How many classes are things, as far as the config tells. A panoptic file has the last word."""
    if not names or not node.definition or node.is_a("BaseSegDataset"):
        return None
    if not node.is_a("CocoPanopticDataset"):
        return len(names)
    things, stuff = (
        as_names(metainfo(node, key) if job.framework.era == 3 else node.definition.attribute(key.upper())) or ()
        for key in ("thing_classes", "stuff_classes")
    )
    return len(things) if sorted(things + stuff) == sorted(names) else None


def _describe_coco(job: Job, dataset: Dataset, path: str, prefix: Node, masks: Node) -> None:
    node = dataset.node
    if node.is_a("CocoPanopticDataset"):
        swap = (".jpg", ".png") if job.framework.era == 3 else ("jpg", "png")
        folder = under_root(node, masks.value) if masks.get(str) else None
        dataset.source = PanopticSource(path, masks=folder, swap=swap)
        dataset.labeller = partial(panoptic_labels, job, dataset)
    else:
        naming = COCO_LISTERS[_lister(job, node) or ""]
        dataset.source = CocoSource(path, naming=naming)
        dataset.labeller = partial(coco_labels, job, dataset)
    if dataset.classes.names is None and not _is_selection_known(job, dataset):
        dataset.labeller = None
        job.skip(f"the labels of {node.key}", "its class names aren't known before it runs")
    if isinstance(prefix.value, str):
        dataset.image_folder, dataset.image_node = under_root(node, prefix.value), prefix


def _is_selection_known(job: Job, dataset: Dataset) -> bool:
    """Without a list of names: mmdet 1 takes every category, and mmdet 3 looks for each one in a string."""
    return job.framework.era == 1 or (job.framework.era == 3 and isinstance(dataset.classes.node.value, str))


def _describe_xml(job: Job, dataset: Dataset, path: str, prefix: Node) -> None:
    node, is_wider = dataset.node, dataset.node.is_a("WIDERFaceDataset")
    root = under_root(node, prefix.value) if isinstance(prefix.value, str) else ""
    annotations = "Annotations" if is_wider else node["ann_subdir"].get(str)
    images = "" if is_wider else node["img_subdir"].get(str)
    folder = os.path.join(root, "Annotations" if annotations is None else annotations)
    dataset.source = VocSource(path, xml_folder=folder, images_by_folder=is_wider)
    dataset.image_folder, dataset.image_node = os.path.join(root, "JPEGImages" if images is None else images), prefix
    if dataset.classes.names:
        dataset.labeller = partial(xml_labels, job, dataset)
    else:
        job.skip(f"the labels of {node.key}", "it has no list of class names that cfglint can read")


def _describe_data_list(job: Job, dataset: Dataset, path: str) -> None:
    prefix = dataset.node["data_prefix"]["img_path"]
    dataset.source = DataListSource(path, rows="instances")
    dataset.image_folder = under_root(dataset.node, prefix.value) if isinstance(prefix.value, str) else ""
    dataset.image_node = prefix
    dataset.labeller = partial(listed_labels, job, dataset)

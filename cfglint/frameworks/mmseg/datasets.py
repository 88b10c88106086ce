"""How mmseg's dataset classes pair images with masks."""

from __future__ import annotations

import os
from typing import Iterator

from ...config.node import Node
from ...guest.values import UNKNOWN
from ...model.job import Dataset, Job
from ...model.planner import Files
from ...model.sources import MaskSource
from ..datasets import by_entry, fork_changes, under_root
from .classes import BASE_CLASSES, overrides
from .labellers import is_scored_by_dataset, mask_labels, mask_loader
from .transforms import relabelling

SUFFIXES = ("img_suffix", "seg_map_suffix")
LISTING_METHODS = ("load_data_list", "load_annotations", "full_init", "_join_prefix")
LISTING_ATTRIBUTES = ("data_list", "img_infos", "data_prefix", "ann_file", "img_dir", "ann_dir", "split", *SUFFIXES)


def find_files(job: Job, dataset: Dataset) -> Iterator[Files]:
    """What the dataset reads, for each entry where mmseg 0 is given lists of paths."""
    node, obstacle = dataset.node, _obstacle(job, dataset)
    if obstacle:
        yield Files.unknown(node, obstacle)
        return
    for images, masks, listed in _places(job, node):
        if not isinstance(images.value, str) or not isinstance(masks.value, str) or listed.value is UNKNOWN:
            yield Files.unknown(node, "the config doesn't name its folders of images and masks")
            continue
        image_folder = under_root(node, images.value)
        source = _source(job, dataset, image_folder, under_root(node, masks.value), listed.get(str))
        yield Files(source, listed if source.is_listed else images, image_folder, images, mask_labels)


def _obstacle(job: Job, dataset: Dataset) -> str | None:
    """Why cfglint can't tell which files the dataset reads, if it can't."""
    node = dataset.node
    if node.definition is None or not node.is_a(*BASE_CLASSES):
        return f"cfglint can't read a {node.type}"
    has_own_listing = overrides(node, LISTING_METHODS, LISTING_ATTRIBUTES) and not _is_old_isaid(node)
    has_own_listing |= fork_changes(node, LISTING_METHODS)
    if has_own_listing or not all(isinstance(node[key].value, str) for key in SUFFIXES):
        return f"{node.type} finds its files in its own way"
    if node["indices"].value is not None:
        return "`indices` takes only a part of it"
    if is_scored_by_dataset(job, dataset):
        return None
    has_stock_loader = any(step.type == "LoadAnnotations" and relabelling(step) == {} for step in dataset.pipeline)
    if dataset.split != "train" and not has_stock_loader and all(relabelling(s) == {} for s in dataset.pipeline):
        return "its pipeline loads no masks"
    if not has_stock_loader and not node["seg_map_suffix"].value.lower().endswith((".png", ".bmp")):
        return "its pipeline reads the masks in its own way"
    return None


def _is_old_isaid(node: Node) -> bool:
    return node.is_a("mmseg.iSAIDDataset") and node.is_a("mmseg.CustomDataset")


def _places(job: Job, node: Node) -> list[list[Node]]:
    """The keys of the images, the masks and the split file."""
    if job.framework.era == 3:
        return [[node["data_prefix"]["img_path"], node["data_prefix"]["seg_map_path"], node["ann_file"]]]
    keys = [node["img_dir"], node["ann_dir"], node["split"]]
    return by_entry(keys, max(len(list(node["img_dir"])), len(list(node["split"]))))


def _source(job: Job, dataset: Dataset, images: str, masks: str, split_file: str | None) -> MaskSource:
    node, is_old = dataset.node, job.framework.era < 3
    split_file = under_root(node, split_file) if split_file else None
    if split_file and not is_old and job.reads_data and os.path.isdir(split_file):
        split_file = None
    return MaskSource(
        split_file or images,
        masks=masks,
        image_suffix=node["img_suffix"].value,
        mask_suffix=("_instance_color_RGB" if _is_old_isaid(node) else "") + node["seg_map_suffix"].value,
        is_listed=split_file is not None,
        replaces_every_suffix=is_old,
        decoder=mask_loader(job, dataset)["imdecode_backend"].get(str) or "pillow",
    )

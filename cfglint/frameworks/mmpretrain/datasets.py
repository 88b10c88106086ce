"""How the classifiers' dataset classes find their images and labels."""

from __future__ import annotations

import os

from ...config.node import Node
from ...guest.values import UNKNOWN
from ...model.facts import Facts
from ...model.job import Classes, Dataset, Gap, Job
from ...model.labels import Labels
from ...model.planner import Files, Labelled
from ...model.sources import ClassFolderSource, DataListSource, LabelListSource, Source
from ..datasets import as_names, fork_changes, names_in_file, project_changes, under_root
from ..effects import relabelling
from ..generations.planner import mmengine_classes
from .heads import skips_unlabelled

LISTING_METHODS = ("load_data_list", "load_annotations", "_find_samples", "is_valid_file", "parse_data_info")
LABELLING_METHODS = ("get_data_info", "prepare_data", "__getitem__", "filter_data", "full_init")
LISTING_ATTRIBUTES = ("data_list", "data_infos", "data_prefix", "ann_file", "extensions")
LISTS_OR_FOLDERS = ("mmpretrain.CustomDataset", "mmcls.CustomDataset")
DATA_LIST_MODULES = tuple(f"mmpretrain.datasets.{name}" for name in ("base_dataset", "multi_label", "multi_task"))
TORCH_IGNORES = -100
# What CustomDataset takes by default, and what its stock subclasses hand it.
EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif")


def find_files(job: Job, dataset: Dataset) -> list[Files]:
    node = dataset.node
    prefix = node["data_prefix"]["img_path"] if isinstance(node["data_prefix"].value, dict) else node["data_prefix"]
    if node.is_a("MultiTaskDataset"):
        prefix = node["data_root"]  # It takes a `data_prefix`, and never joins it to an image's name.
    obstacle = _obstacle(node, prefix)
    if obstacle:
        return [Files.unknown(node, obstacle)]
    split = node["split"].get(str) if node.is_a("ImageNet", "ImageNet21k") else None
    folder = _path(job, node, "" if prefix == node["data_root"] else prefix.value or split or "")
    listed = _list_file(job, node, split)
    labelled = node["with_label"].value is not False and split != "test"
    source: Source
    if not node.is_a(*LISTS_OR_FOLDERS):
        source = _data_list(job, dataset, listed or "")
    elif listed is not None:
        source = LabelListSource(listed, is_labelled=labelled)
    else:
        extensions = as_names(node["extensions"].value) or EXTENSIONS
        source = ClassFolderSource(folder or ".", extensions=extensions, is_labelled=labelled)
    image_node = next((key for key in (prefix, node["data_root"]) if key.written), node)
    source_node = node["ann_file"] if node["ann_file"] or listed == "" else image_node
    is_query = dataset.split != "train" and job.config["model"].is_a("ImageToImageRetriever")
    has_tasks = isinstance(source, DataListSource) and source.rows == "tasks"
    return [Files(source, source_node, folder, image_node, None if is_query or has_tasks else class_labels)]


def _data_list(job: Job, dataset: Dataset, path: str) -> DataListSource:
    needs_metainfo = not dataset.node.is_a("MultiTaskDataset")
    packers = [step for step in dataset.pipeline if step.is_a("PackMultiTaskInputs")]
    changers = [changer for changer in _changers(job, dataset) if changer not in packers]
    if any(map(_packs_only_labels, packers)) and not changers:
        return DataListSource(path, rows="tasks", needs_metainfo=needs_metainfo)
    allows_any_label = bool(changers or packers) or not any(head.when_smaller for head in job.heads)
    return DataListSource(path, allows_any_label=allows_any_label, needs_metainfo=needs_metainfo)


def _packs_only_labels(packer: Node) -> bool:
    """Whether each task's target is its entry in `gt_label`, as it stands in the file."""
    fields = [field.value for field in packer["multi_task_fields"]]
    return fields == ["gt_label"] and all(handler.is_upstream for handler in packer["task_handlers"])


def find_classes(job: Job, node: Node) -> Classes:
    """mmpretrain's `classes=` ranks below `metainfo`, and above the class's own list."""
    classes, given = mmengine_classes(job, node), node["classes"]
    if classes.node.written or not given.written or given.value is None:
        return classes
    is_file = isinstance(given.value, str) and job.reads_data
    return Classes(names_in_file(os.path.expanduser(given.value)) if is_file else as_names(given.value), given)


def _obstacle(node: Node, prefix: Node) -> str | None:
    """Why cfglint can't tell which files the dataset reads, if it can't."""
    definition = node.definition
    stock = next((cls for cls in definition.lineage if cls.is_upstream), None) if definition else None
    if stock is None or not (node.is_a(*LISTS_OR_FOLDERS) or stock.module in DATA_LIST_MODULES):
        return f"cfglint can't read a {node.type}"
    if project_changes(node, LISTING_METHODS, LISTING_ATTRIBUTES) or fork_changes(node, LISTING_METHODS):
        return f"{node.type} finds its files in its own way"
    paths = [node["ann_file"].value, node["data_root"].value]
    if not isinstance(prefix.value, str) or not all(path is None or isinstance(path, str) for path in paths):
        return "the config doesn't give its paths as strings"
    if not any([prefix.value, *paths]) or not (node["ann_file"] or node.is_a(*LISTS_OR_FOLDERS)):
        return "the config doesn't give its paths"
    if not node.is_a(*LISTS_OR_FOLDERS) and node["ann_file"].value.endswith((".pkl", ".pickle")):
        return "it is a pickle, and reading one runs code"
    if node["indices"].value not in (None, UNKNOWN):
        return "`indices` takes only a part of it"
    return None


def _path(job: Job, node: Node, path: str) -> str:
    """mmcls has no `data_root`."""
    path = os.path.expanduser(path)
    return under_root(node, path) if job.framework.era == 3 else path


def _list_file(job: Job, node: Node, split: str | None) -> str | None:
    if node["ann_file"] or (job.framework.era < 3 and node["ann_file"].value == ""):  # Only None means folders there.
        return _path(job, node, node["ann_file"].value)
    by_split = _path(job, node, f"meta/{split}.txt")
    return by_split if split and job.reads_data and os.path.exists(by_split) else None


def class_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    changers = _changers(job, dataset)
    gaps = [Gap(f"the labels of {dataset.node.key}", f"{changer.type} may change them") for changer in changers[:1]]
    skipped = TORCH_IGNORES if dataset.split == "train" and skips_unlabelled(job) else None
    of_value = [value if isinstance(value, int) and value != skipped else None for value in facts.values]
    return Labelled(Labels(facts, of_value, _names(job, dataset, facts), exact=not changers), gaps)


def _changers(job: Job, dataset: Dataset) -> list[Node]:
    """What may change a label between the file and the head."""
    preprocessor = job.preprocessor
    steps = [*dataset.pipeline, *dataset.wrappers]
    if preprocessor.type:
        steps.append(preprocessor)
    found = [step for step in steps if relabelling(step, job.framework.description.pipeline.may_relabel) is None]
    is_changer = dataset.records is None and project_changes(dataset.node, LABELLING_METHODS)
    return [dataset.node, *found] if is_changer else found


def _names(job: Job, dataset: Dataset, facts: Facts) -> tuple[str, ...] | None:
    """A list names no class. The config's names stand in, unless another split's folders have names of their own."""
    if facts.categories:
        return tuple(name for _, name in facts.categories)
    has_folders = any(other.source and other.source.reader == "class_folders" for other in job.datasets)
    return None if has_folders or not len(facts.value) else dataset.classes.names

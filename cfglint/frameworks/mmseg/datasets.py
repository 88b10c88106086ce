"""How mmseg's dataset classes pair images with masks, and turn the masks' values into labels."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any, Iterator

from ...config.node import Node
from ...guest.values import UNKNOWN
from ...model.facts import Facts
from ...model.job import Dataset, Job
from ...model.labels import Labels
from ...model.sources import MaskSource
from ..datasets import as_names, project_changes, under_root
from .releases import label_maps
from .transforms import MASK_KEYS, REDUCE_ZERO_LABEL, VOID, Relabelling, label_of, relabelling, subset_of

BASE_CLASSES = ("mmseg.BaseSegDataset", "mmseg.CustomDataset")
SUFFIXES = ("img_suffix", "seg_map_suffix")
LISTING_METHODS = ("load_data_list", "load_annotations", "full_init", "_join_prefix")
LISTING_ATTRIBUTES = ("data_list", "img_infos", "data_prefix", "ann_file", "img_dir", "ann_dir", "split", *SUFFIXES)
SUBSET_METHODS = ("get_label_map", "get_classes_and_palette")
LABELLING_METHODS = ("get_data_info", "prepare_data", "__getitem__", "filter_data")
OLD_LABELLING_METHODS = ("pre_pipeline", "get_ann_info", "prepare_train_img")
OLD_SCORING_METHODS = ("get_gt_seg_map_by_idx", "get_gt_seg_maps", "pre_eval")


def describe_dataset(job: Job, dataset: Dataset) -> Iterator[Dataset]:
    """The dataset with its source, or one for each entry where mmseg 0 is given lists of paths."""
    node = dataset.node
    if node.is_a(*BASE_CLASSES) and not _overrides(node, SUBSET_METHODS, ()):
        dataset.classes.built_in = as_names(_built_in_classes(job, node)) or None
    obstacle = _obstacle(job, dataset)
    if obstacle:
        job.skip(f"the data of {node.key}", obstacle)
        yield dataset
        return
    for images, masks, listed in _places(job, node):
        part = replace(dataset)
        if isinstance(images.value, str) and isinstance(masks.value, str) and listed.value is not UNKNOWN:
            part.image_folder, part.image_node = under_root(node, images.value), images
            part.source = _source(job, dataset, part.image_folder, under_root(node, masks.value), listed.get(str))
            part.source_node = listed if part.source.is_listed else images
            part.labeller = partial(mask_labels, job, part)
        else:
            job.skip(f"the data of {node.key}", "the config doesn't name its folders of images and masks")
        yield part


def _obstacle(job: Job, dataset: Dataset) -> str | None:
    """Why cfglint can't tell which files the dataset reads, if it can't."""
    node = dataset.node
    if node.definition is None or not node.is_a(*BASE_CLASSES):
        return f"cfglint can't read a {node.type}"
    has_own_listing = _overrides(node, LISTING_METHODS, LISTING_ATTRIBUTES) and not _is_old_isaid(node)
    if has_own_listing or not all(isinstance(node[key].value, str) for key in SUFFIXES):
        return f"{node.type} finds its files in its own way"
    if node["indices"].value is not None:
        return "`indices` takes only a part of it"
    if _is_scored_by_dataset(job, dataset):
        return None
    has_stock_loader = any(step.type == "LoadAnnotations" and relabelling(step) == {} for step in dataset.pipeline)
    if dataset.split != "train" and not has_stock_loader and all(relabelling(s) == {} for s in dataset.pipeline):
        return "its pipeline loads no masks"
    if not has_stock_loader and not node["seg_map_suffix"].value.lower().endswith((".png", ".bmp")):
        return "its pipeline reads the masks in its own way"
    return None


def _is_old_isaid(node: Node) -> bool:
    return node.is_a("mmseg.iSAIDDataset") and node.is_a("mmseg.CustomDataset")


def _overrides(node: Node, methods: tuple[str, ...], attributes: tuple[str, ...]) -> bool:
    """Whether a class below the base one replaces any of these methods, or sets any of these attributes."""
    assert node.definition
    lineage = node.definition.lineage
    base = next(item for item in lineage if f"{item.package}.{item.name}" in BASE_CLASSES)
    own = lineage[: lineage.index(base)]
    return any(node.definition.owner(name) in own for name in methods) or any(cls.assigns(*attributes) for cls in own)


def _places(job: Job, node: Node) -> list[list[Node]]:
    """The keys of the images, the masks and the split file."""
    if job.framework.era == 3:
        return [[node["data_prefix"]["img_path"], node["data_prefix"]["seg_map_path"], node["ann_file"]]]
    keys = [node["img_dir"], node["ann_dir"], node["split"]]
    parts = max(len(list(keys[0])), len(list(keys[2])), 1)
    return [[key[part] if isinstance(key.value, (list, tuple)) else key for key in keys] for part in range(parts)]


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
        decoder=_loader(job, dataset)["imdecode_backend"].get(str) or "pillow",
    )


def _is_scored_by_dataset(job: Job, dataset: Dataset) -> bool:
    """mmseg 0 loads the masks that it scores against outside the pipeline."""
    return job.framework.era < 3 and dataset.split != "train"


def _loader(job: Job, dataset: Dataset) -> Node:
    """The settings with which the masks are loaded."""
    loaders = [] if _is_scored_by_dataset(job, dataset) else dataset.pipeline
    return next((step for step in loaders if step.is_a("LoadAnnotations")), dataset.node["gt_seg_map_loader_cfg"])


def mask_labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    label_map, doubt = _label_map(job, dataset)
    applied: tuple[Relabelling, Relabelling] = (label_map, {})
    if job.framework.era < 3:
        applied = label_maps(job, label_map, _is_scored_by_dataset(job, dataset))
    steps = [({}, doubt), *_relabellings(job, dataset, *applied)]
    gaps = [why for _, why in steps if why]
    void = _void(job, dataset)
    gaps += [] if void is not None else ["cfglint can't tell which label is ignored"]
    for why in gaps[:1]:
        job.skip(f"the labels of {dataset.node.key}", why)
    if "undecoded" in facts.defects:
        job.skip(f"some masks of {dataset.node.key}", facts.defects["undecoded"].examples[0])
    known = [step for step, _ in steps]
    of_value = [label_of(value, known) if isinstance(value, int) else None for value in facts.values]
    labels = Labels(facts, of_value, dataset.classes.names, void=VOID if void is None else void, exact=not gaps)
    if applied != (label_map, {}):
        as_meant = [step for step, _ in _relabellings(job, dataset, label_map, {})]
        for value, label in zip(facts.values, of_value):
            if isinstance(value, int) and label_of(value, as_meant) != label:
                labels.misread[value] = label_of(value, as_meant)
    return labels


def _relabellings(
    job: Job, dataset: Dataset, loader_map: Relabelling, metric_map: Relabelling
) -> Iterator[tuple[Relabelling, str | None]]:
    """Each change to the labels in its turn, with the reason where it can't be followed."""
    node, is_scored = dataset.node, _is_scored_by_dataset(job, dataset)
    methods = SUBSET_METHODS + LABELLING_METHODS + OLD_LABELLING_METHODS + (OLD_SCORING_METHODS if is_scored else ())
    is_vouched_for = bool(dataset.source and dataset.source.plugin)
    if not is_vouched_for and _overrides(node, methods, ("label_map", "reduce_zero_label", "gt_seg_map_loader")):
        yield {}, f"{node.type} prepares its labels in its own way"
    if job.framework.era == 3:
        yield from (_reduction(node), (loader_map, None))
    else:
        yield from ((loader_map, None), _reduction(_loader(job, dataset)))
    if is_scored:
        yield from ((metric_map, None), _reduction(node))
        return
    for step in dataset.pipeline:
        change = relabelling(step)
        yield change or {}, f"the transform {step.type} may change them" if change is None else None
    yield from (({}, f"{part.type} may change them") for part in _relabelling_model_parts(job))
    losses = [loss for head in job.heads for loss in head.node["loss_decode"].each()]
    if dataset.split == "train" and losses and all(project_changes(loss, ("forward",)) for loss in losses):
        yield {}, f"{losses[0].type} may read them in its own way"


def _relabelling_model_parts(job: Job) -> Iterator[Node]:
    """A preprocessor or segmenter of the project's that handles the masks, which mmseg 0 passes as an argument."""
    model = job.config["model"]
    for part in model["data_preprocessor"], job.config["data_preprocessor"], model:
        lineage = part.definition.lineage if part.definition else ()
        if any(not cls.is_stock and cls.mentions(*MASK_KEYS) for cls in lineage):
            yield part
    if job.framework.era < 3 and project_changes(model, ("train_step", "forward", "forward_train")):
        yield model


def _reduction(owner: Node) -> tuple[Relabelling, str | None]:
    flag = owner["reduce_zero_label"]
    why = f"{owner.type} computes its reduce_zero_label" if flag.value is UNKNOWN else None
    return REDUCE_ZERO_LABEL if flag else {}, why


def _built_in_classes(job: Job, node: Node) -> Any:
    own = node.definition.attribute("METAINFO" if job.framework.era == 3 else "CLASSES") if node.definition else None
    return own.get("classes") if isinstance(own, dict) else own


def _label_map(job: Job, dataset: Dataset) -> tuple[Relabelling, str | None]:
    classes = dataset.classes
    if not classes.node.written or classes.node.value is None or _built_in_classes(job, dataset.node) is None:
        return {}, None
    if classes.built_in is None or classes.names is None:
        return {}, f"the classes of {dataset.node.type} are known only when it runs"
    is_subset = classes.built_in != classes.names and set(classes.names) <= set(classes.built_in)
    return subset_of(classes.built_in, classes.names) if is_subset else {}, None


def _void(job: Job, dataset: Dataset) -> int | None:
    """The label that the split's reader ignores: the first head, the metric or, in mmseg 0, the dataset."""
    if _is_scored_by_dataset(job, dataset):
        return dataset.node["ignore_index"].get(int)
    metrics = [evaluator.node["ignore_index"] for evaluator in job.evaluators if evaluator.split == dataset.split]
    heads = [head.ignore for head in job.heads if head.ignore is not None]
    return next((key.value for key in [*metrics, *heads] if key.get(int) is not None), None)

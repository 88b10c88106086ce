"""Gives the datasets that cfglint can't read the records and class names of the objects that the dry run built."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Iterator, Mapping, Sequence

import numpy as np

from ..config.node import Node
from ..guest.record_messages import BuiltDataset, RecordTable
from ..guest.request import Wanted
from ..model.facts import Facts
from ..model.job import Dataset, Gap, Job, Records, Split
from ..model.planner import Labelled
from ..readers import records as reader
from ..wording import count
from .datasets import fork_changes, project_changes
from .effects import described_by_plugin
from .layout import dataset_at
from .planning import PATH_ARGUMENTS, planned_datasets

if TYPE_CHECKING:
    from ..scan.scanner import Scanner

# What stands between a dataset's records and its pipeline.
PREPARING_METHODS = ("__getitem__", "prepare_data", "prepare_train_img", "prepare_test_img")
# Any other file is an array or a volume, which only a loader of the project's would open.
MASK_EXTENSIONS = (".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".gif")


def wanted(job: Job) -> list[Wanted]:
    """What the dry run is to tell of each split that has a dataset whose labels or class names aren't known."""
    task = job.task if reads_labels(job) else "other"
    found = []
    for split in job.splits:
        if split.needed and any(dataset.needs_observing for dataset in split.datasets):
            unread = {_kind(dataset.node) for dataset in split.datasets if dataset.source is None}
            known = {_kind(dataset.node) for dataset in split.datasets} - unread
            has_own_loader = any(map(_has_own_loader, split.datasets))
            found.append(Wanted(split.name, task, sorted(known), has_own_loader))
    return found


def _has_own_loader(dataset: Dataset) -> bool:
    if not dataset.pipeline or _prepares_samples(dataset.node):
        return True
    return not all(step.is_stock for step in dataset.pipeline[:2])


def _prepares_samples(node: Node) -> bool:
    """Whether code that cfglint doesn't know hands the dataset's records to its pipeline."""
    return project_changes(node, PREPARING_METHODS) or fork_changes(node, PREPARING_METHODS)


def reads_labels(job: Job) -> bool:
    """Whether cfglint knows where the job's records keep their labels. If not, it takes only their images."""
    return job.framework.description.planner.record_labels is not None and job.task != "other"


def _kind(node: Node) -> str:
    """The name of the dict's class, which may be registered under another."""
    return node.definition.name if node.definition else node.type or ""


def with_records(job: Job, built: Mapping[str, Sequence[BuiltDataset]], scanner: Scanner) -> Job:
    """The planned job, with what the objects that were `built` for each split tell of its datasets."""
    gaps, splits = list(job.gaps), []
    for split in job.splits:
        datasets: list[Dataset] = []
        objects = _objects_by_node(split, built.get(split.name, ()))
        for node in dict.fromkeys(dataset.node for dataset in split.datasets):
            planned = [dataset for dataset in split.datasets if dataset.node == node]
            own = [(place, one) for place, one in objects if place.is_within(node)]
            observed = _observed(job, planned, own, scanner)
            if observed is None:
                datasets += [replace(dataset, is_observed=split.name in built) for dataset in planned]
                continue
            closed = (f"the data of {node.key}", f"the labels of {node.key}") if reads_labels(job) else ()
            gaps = [gap for gap in gaps if gap.what not in closed]
            gaps += [gap for _, own_gaps in observed for gap in own_gaps]
            datasets += [replace(dataset, is_observed=True) for dataset, _ in observed]
        splits.append(replace(split, datasets=tuple(datasets)))
    return replace(job, splits=tuple(splits), gaps=tuple(gaps))


def _objects_by_node(split: Split, built: Sequence[BuiltDataset]) -> list[tuple[Node, BuiltDataset]]:
    """Each object with the dict that it was built from: by its class, then by its paths, then by their order."""
    places = list(dict.fromkeys(place for dataset in split.datasets for place in _places(dataset)))
    taken: Counter[Node] = Counter()
    found = []
    for one in built:
        fits = {place: (_kind(place) == one.kind, _shared_paths(place, one), -taken[place]) for place in places}
        place = max(places, key=fits.__getitem__)
        taken[place] += 1
        found.append((place, one))
    return found


def _places(dataset: Dataset) -> list[Node]:
    """The dataset's dict, and those of the datasets that it holds under keys of its own, as a project's wrapper may."""
    if dataset.source is not None:
        return [dataset.node]
    held = [node for node in dataset.node.walk() if node != dataset.node and node.type and node["pipeline"].written]
    return [*held, dataset.node]


def _shared_paths(place: Node, built: BuiltDataset) -> int:
    """How many of the dict's paths end one of the object's."""
    keys = [key for argument in PATH_ARGUMENTS for key in (place[argument], *place[argument])]
    endings = [os.path.normpath(key.value) for key in keys if key.get(str)]
    paths = [os.path.normpath(path) for path in built.paths]
    return sum(any(path.endswith(ending) for path in paths) for ending in endings)


def _observed(
    job: Job, planned: list[Dataset], objects: list[tuple[Node, BuiltDataset]], scanner: Scanner
) -> list[tuple[Dataset, Sequence[Gap]]] | None:
    """What the datasets that were planned for one dict really are, each with its gaps. None if nothing is new."""
    outer = planned[0]
    if not objects:
        return None
    if outer.source is not None:
        named = _named(outer, objects[0][1])
        return list(planned_datasets(job, named)) if outer.classes.names is None and named.classes.names else None
    if not all(built.table for _, built in objects):
        return None
    found = []
    for place, built in objects:
        dataset = outer if place == outer.node else _held_by(job, outer, place)
        found.append(_read(job, _named(dataset, built), built, scanner))
    return found


def _held_by(job: Job, outer: Dataset, place: Node) -> Dataset:
    return dataset_at(job, outer.split, place, (*outer.wrappers, outer.node))


def _named(dataset: Dataset, built: BuiltDataset) -> Dataset:
    """The dataset with the class names that its object has."""
    if built.classes is None or tuple(built.classes) == dataset.classes.names:
        return dataset
    names = tuple(built.classes)
    things = len(names) if dataset.classes.things is not None else None
    return replace(dataset, classes=replace(dataset.classes, names=names, owner=None, things=things, built_in=None))


def _read(job: Job, dataset: Dataset, built: BuiltDataset, scanner: Scanner) -> tuple[Dataset, Sequence[Gap]]:
    """The dataset with the facts of its records, and with a labeller if they have labels."""
    table, key = built.table, dataset.node.key
    assert table
    records = Records(dict(table.label_map), table.reduces_zero, _doubt(job, dataset, built))
    dataset = replace(dataset, records=records, image_folder="" if _may_open_images(job, dataset) else None)
    listed = reader.listed(table, built.total, job.local_path if job.path_map else None)
    gaps = []
    if len(listed.images) < built.total:
        unread = count(built.total - len(listed.images), "record")
        gaps.append(Gap(f"{unread} of {key}", "the time ran out; raise --dry-run-timeout", "unfinished"))
    if table.has_more_images:
        gaps.append(Gap(f"some images of {key}", "only the first image of each record is checked"))
    if dataset.image_folder is None:
        gaps.append(Gap(f"the images of {key}", "no loader that cfglint knows opens them"))
    if not reads_labels(job):
        return replace(dataset, facts=listed), gaps
    facts = _annotated(job, dataset, listed, table, scanner)
    if facts is None:
        gaps.append(Gap(f"the labels of {key}", "its records hold none in a form that cfglint reads"))
        return replace(dataset, facts=listed), gaps
    return replace(dataset, facts=facts, labeller=_labels), gaps


def _may_open_images(job: Job, dataset: Dataset) -> bool:
    loaders = job.framework.description.data.image_loaders
    return any(step.is_a(*loaders) or not step.is_upstream for step in dataset.pipeline)


def _doubt(job: Job, dataset: Dataset, built: BuiltDataset) -> str | None:
    """The first thing that may read the records otherwise than the framework does, if there is one."""
    node = dataset.node
    if node.definition is None or _kind(node) != built.kind:
        return f"cfglint can't tell what {built.kind} makes of its records"
    if _prepares_samples(node):
        return f"{node.type} prepares its samples in its own way"
    for wrapper in dataset.wrappers:
        if not wrapper.is_stock:
            return f"{wrapper.type} may use its samples in its own way"
    return built.table.doubt if built.table else None


def _annotated(job: Job, dataset: Dataset, listed: Facts, table: RecordTable, scanner: Scanner) -> Facts | None:
    """The listed images with their annotations. None if the dataset has none that cfglint can read."""
    if job.task == "segmentation":
        return _with_masks(job, dataset, listed, table, scanner)
    is_labelled = len(reader.column(table.label, np.int64)) > 0
    if job.task == "classification":
        has_labels = is_labelled or reader.column(table.is_labelled, np.bool_).any()
        return reader.with_classes(listed, table) if has_labels else None
    needs_boxes = any(loader["with_bbox"] and loader["with_label"] for loader in _stock_loaders(job, dataset))
    if not is_labelled and not (needs_boxes and dataset.split == "train"):
        return None
    return reader.with_boxes(listed, table, len(dataset.classes.names or ()) or None)


def _with_masks(job: Job, dataset: Dataset, listed: Facts, table: RecordTable, scanner: Scanner) -> Facts | None:
    """None unless every record names a mask that the job opens, and that cfglint can read as the job does."""
    from .mmseg.labellers import OLD_SCORING_METHODS, is_scored_by_dataset, mask_loader

    if table.masks is None or not reader.column(table.is_labelled, np.bool_).all():
        return None
    assert dataset.records
    is_scored = is_scored_by_dataset(job, dataset)
    has_stock_loader = any(_stock_loaders(job, dataset))
    if is_scored:
        has_stock_loader = not project_changes(dataset.node, OLD_SCORING_METHODS, ("gt_seg_map_loader",))
    is_loaded = is_scored or has_stock_loader or not all(step.is_stock for step in dataset.pipeline)
    if not is_loaded or not table.masks.lower().endswith(MASK_EXTENSIONS):
        return None
    decoder = mask_loader(job, dataset)["imdecode_backend"].get(str) or "pillow"
    facts = reader.with_masks(listed, scanner, decoder)
    is_read_otherwise = not has_stock_loader or dataset.records.doubt
    return None if is_read_otherwise and len(listed.images) and not len(facts.value) else facts


def _stock_loaders(job: Job, dataset: Dataset) -> Iterator[Node]:
    """The steps that load annotations as the framework does, or as a plugin says."""
    loaders = job.framework.description.data.annotation_loaders
    return (step for step in dataset.pipeline if step.is_a(*loaders) and _is_understood(step))


def _is_understood(step: Node) -> bool:
    return step.is_stock or described_by_plugin(step) is not None


def _labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """What the framework makes of the records, which is not exact where other code may read them first."""
    labeller = job.framework.description.planner.record_labels
    assert labeller and dataset.records
    labelled, doubt = labeller(job, dataset, facts), dataset.records.doubt
    is_scored = job.framework.description.data.dataset_scores_itself and dataset.split != "train"
    if job.task != "classification" and not is_scored and not any(_stock_loaders(job, dataset)):
        doubt = doubt or "no loader that cfglint knows reads them"
    panoptic_loaders = job.framework.description.data.detection.panoptic_loaders
    if any(step.is_a(*panoptic_loaders) for step in dataset.pipeline):
        doubt = doubt or "cfglint reads only the things of panoptic records"
    if doubt is None or not labelled.labels.exact:
        return labelled
    gap = Gap(f"the exact labels of {dataset.node.key}", doubt)
    return Labelled(replace(labelled.labels, exact=False), [*labelled.gaps, gap])

"""What mmdet's dataset classes and annotation loaders make of each format's facts."""

from __future__ import annotations

from dataclasses import replace
from typing import Container, Dict

import numpy as np
from numpy.typing import NDArray

from ...config.node import Node
from ...model.facts import Facts, Flag
from ...model.job import Dataset, Gap, Job
from ...model.labels import Labels
from ...model.planner import Labelled
from ..effects import relabelling

Reasons = Dict[str, NDArray[np.bool_]]

FIXED_MIN_SIZE = 32
SIZELESS_DEFECTS = ("no-size", "xml-size", "image-size")

OBJECTS365_V2_EXCLUDED = (
    "patch16/objects365_v2_00908726.jpg",
    "patch6/objects365_v1_00320532.jpg",
    "patch6/objects365_v1_00320534.jpg",
)


def wanted_names(job: Job, dataset: Dataset) -> Container[str] | None:
    """What a category's name must be `in` to get a label. None if every category gets one."""
    node, classes = dataset.node, dataset.classes
    is_old_panoptic = job.framework.era < 3 and node.is_a("CocoPanopticDataset")
    if job.framework.era == 1 or is_old_panoptic or node.is_a("LVISV05Dataset"):
        return None
    return (classes.node.get(str) if classes.names is None else frozenset(classes.names)) or None


def category_labels(facts: Facts, wanted: Container[str] | None, by_id: bool = False, first: int = 0) -> Labels:
    """The COCO rule: the wanted categories are numbered in the file's order, and not in the config's."""
    chosen = [(value, name) for value, name in facts.categories if wanted is None or name in wanted]
    if by_id:
        chosen.sort(key=lambda category: (isinstance(category[0], str), category[0]))
    label_of = {value: label for label, (value, _) in enumerate(chosen, first)}
    names = ("background",) * first + tuple(name for _, name in chosen)
    return Labels(facts, [label_of.get(value) for value in facts.values], names)


def coco_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    node, era = dataset.node, job.framework.era
    by_id, first = node.is_a("Objects365V1Dataset"), job.framework.description.planner.background
    labels = category_labels(facts, wanted_names(job, dataset), by_id, first)
    dropped = {'they are marked "ignore"': facts.flagged(Flag.IGNORE), **_degenerate(facts)}
    if era == 3 or (era == 2 and not node.is_a("CityscapesDataset")):
        dropped["their boxes lie outside the image's width and height"] = facts.flagged(Flag.OUTSIDE)
    ignored = {"they have iscrowd set": facts.flagged(Flag.CROWD), **_unusable_masks(job, dataset, facts)}
    filtered: Reasons = {}
    if node.is_a("Objects365V2Dataset"):
        filtered["Objects365V2Dataset excludes their images"] = np.isin(facts.images, OBJECTS365_V2_EXCLUDED)
    labels = replace(labels, dropped=dropped, ignored=ignored, filtered=filtered)
    return as_labelled(job, dataset, _filtered(job, dataset, labels, _occupied_in_coco(job, dataset, labels)))


def _occupied_in_coco(job: Job, dataset: Dataset, labels: Labels) -> NDArray[np.bool_]:
    """Which images `filter_empty_gt` keeps."""
    facts, is_crowd = labels.facts, labels.facts.flagged(Flag.CROWD)
    if job.framework.era == 1:
        return holding(facts, np.ones(len(facts.value), bool))
    if not dataset.node.is_a("CityscapesDataset"):
        return holding(facts, labels.selected)
    if job.framework.era == 2:
        return holding(facts, labels.selected) & holding(facts, ~is_crowd)
    return holding(facts, labels.selected & ~np.any([*labels.dropped.values(), is_crowd], axis=0))


def panoptic_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """Segments of stuff count as targets. It also settles how many classes are things, which only the file knows."""
    labels = category_labels(facts, wanted_names(job, dataset))
    is_thing, is_crowd = ~facts.flagged(Flag.STUFF), facts.flagged(Flag.CROWD)
    labels = replace(labels, dropped=_degenerate(facts), ignored={"they have iscrowd set": is_thing & is_crowd})
    if job.framework.era == 3:
        is_thing = is_thing & ~np.any([*labels.dropped.values(), is_crowd], axis=0)
    labelled = as_labelled(job, dataset, _filtered(job, dataset, labels, holding(facts, is_thing)))
    if not labels.names or sorted(labels.names) != sorted(dataset.classes.names or ()):
        return labelled
    things = {name for (_, name), thing in zip(facts.categories, facts.is_thing) if thing}
    return labelled._replace(things=len(things.intersection(labels.names)))


def xml_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    node, era, first = dataset.node, job.framework.era, job.framework.description.planner.background
    classes = dataset.classes.names or ()
    label_of = {name: label for label, name in enumerate(classes, first)}
    of_value = [label_of.get(str(value)) for value in facts.values]
    ignored = {"they are marked <difficult>": facts.flagged(Flag.DIFFICULT)}
    limit = node["filter_cfg"]["bbox_min_size"] if era == 3 else node["min_size"]
    if _number(limit) is not None and (era == 3 or limit) and facts.boxes is not None:
        is_small = (facts.boxes[:, 2:] - facts.boxes[:, :2] < limit.value).any(axis=1)
        ignored[f"their boxes are under {limit.path[-1]}={limit.value}"] = is_small
    labels = Labels(facts, of_value, ("background",) * first + classes, ignored=ignored)
    occupied = holding(facts, labels.selected) if era > 1 else None
    return as_labelled(job, dataset, _filtered(job, dataset, labels, occupied))


def listed_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """A `data_list` file holds the labels themselves, and `BaseDetDataset` filters nothing."""
    names = dataset.classes.names or tuple(name for _, name in facts.categories) or None
    of_value = [value if isinstance(value, int) else None for value in facts.values]
    ignored = {"they have ignore_flag set": facts.flagged(Flag.IGNORE)}
    return as_labelled(job, dataset, Labels(facts, of_value, names, ignored=ignored))


def record_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """The records of a dataset object hold the labels themselves, and are those that it has kept."""
    ignored = {"they have ignore_flag set": facts.flagged(Flag.IGNORE)}
    doubt = _relabeller(job, dataset)
    gaps = [Gap(f"the exact labels of {dataset.node.key}", doubt)] if doubt else []
    of_value = [value if isinstance(value, int) else None for value in facts.values]
    return Labelled(Labels(facts, of_value, dataset.classes.names, ignored=ignored, exact=not doubt), gaps)


def _degenerate(facts: Facts) -> Reasons:
    return {
        "their boxes are under one pixel wide or high": facts.flagged(Flag.TINY),
        'their "area" is 0 or less': facts.flagged(Flag.NO_AREA),
    }


def _unusable_masks(job: Job, dataset: Dataset, facts: Facts) -> Reasons:
    """The annotations that a loader of masks sets aside. Those that make it raise are not among them."""
    loader = next((step for step in dataset.pipeline if step.is_a("LoadAnnotations") and step["with_mask"]), None)
    if loader is None or job.framework.era < 3:
        return {}
    reasons = {"with_mask=True, and they have no usable polygon": facts.flagged(Flag.BAD_SEGMENTATION)}
    if loader.is_a("mmyolo.LoadAnnotations"):
        reasons['with_mask=True, and they have no "segmentation"'] = facts.flagged(Flag.NO_SEGMENTATION)
    elif loader["poly2mask"].value is False:
        reasons["poly2mask=False, and their masks are RLE"] = facts.flagged(Flag.RLE)
    return reasons


def holding(facts: Facts, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which images hold any of these rows."""
    images = np.zeros(len(facts.images), bool)
    images[facts.samples_of(rows)] = True
    return images


def as_labelled(job: Job, dataset: Dataset, labels: Labels) -> Labelled:
    """The labels after `indices`, with a gap if something that cfglint can't follow may change them."""
    doubt = _doubt(job, dataset)
    unwanted = _unwanted(dataset.node["indices"], labels) if job.framework.era == 3 else None
    gaps = [Gap(f"the exact labels of {dataset.node.key}", doubt)] if doubt else []
    return Labelled(replace(labels, exact=not doubt, unwanted=unwanted), gaps)


def _unwanted(indices: Node, labels: Labels) -> NDArray[np.bool_] | None:
    """Of the images that the filters leave, those that are not the first n, the last -n, or in the list."""
    number, positions = indices.get(int), [entry.get(int) for entry in indices]
    if number is None and not positions:
        return None
    unwanted = labels.kept_samples.copy()
    left = np.flatnonzero(unwanted)
    if number is not None:
        taken = left[:number] if number >= 0 else left[number:]
    elif all(at is not None and -len(left) <= at < len(left) for at in positions):
        taken = left[np.array(positions)]
    else:
        return None
    unwanted[taken] = False
    return unwanted


def _filtered(job: Job, dataset: Dataset, labels: Labels, occupied: NDArray[np.bool_] | None) -> Labels:
    """The labels with the images that training leaves out. `occupied` says which `filter_empty_gt` keeps."""
    node, era, sizes = dataset.node, job.framework.era, labels.facts.sizes
    is_test_mode = bool(node["test_mode"]) if node["test_mode"].written or era == 3 else dataset.split != "train"
    if is_test_mode:
        return labels
    filtered = dict(labels.filtered)
    limit = _number(node["filter_cfg"]["min_size"]) if era == 3 else FIXED_MIN_SIZE
    if limit and sizes is not None:
        reason = f"filter_cfg.min_size={limit}" if era == 3 else f"the min_size of {limit} that mmdet applies"
        filtered[f"the image's short side is under {reason}"] = _has_size(labels.facts) & (sizes.min(axis=1) < limit)
    drops_empty = node["filter_cfg"]["filter_empty_gt"] if era == 3 else node["filter_empty_gt"]
    if occupied is not None and (drops_empty or (era == 1 and not drops_empty.written)):
        filtered["filter_empty_gt finds no object of the classes in the image"] = ~occupied
    return replace(labels, filtered=filtered)


def _has_size(facts: Facts) -> NDArray[np.bool_]:
    """Which images have a size. One of 0 counts, unless it stands for one that is absent or couldn't be read."""
    known = np.ones(len(facts.images), bool)
    for kind in set(facts.defects).intersection(SIZELESS_DEFECTS):
        known[facts.defects[kind].samples] = False
    return known


def _doubt(job: Job, dataset: Dataset) -> str | None:
    """The first thing between the file and the model that cfglint can't follow, if there is one."""
    if dataset.node["indices"]:
        return "`indices` takes only a part of it"
    return None if job.framework.era == 1 else _relabeller(job, dataset)


def _relabeller(job: Job, dataset: Dataset) -> str | None:
    """The first transform that may change the labels, in words."""
    may_relabel = job.framework.description.pipeline.may_relabel
    changer = next((step for step in dataset.pipeline if relabelling(step, may_relabel) is None), None)
    return None if changer is None else f"{changer.type} may change them"


def _number(node: Node) -> float | None:
    return node.value if isinstance(node.value, (int, float)) else None

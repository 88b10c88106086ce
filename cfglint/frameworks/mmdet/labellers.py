"""What mmdet's dataset classes and annotation loaders make of each format's facts."""

from __future__ import annotations

from typing import Container, Dict

import numpy as np
from numpy.typing import NDArray

from ...config.node import Node
from ...model.facts import Facts, Flag
from ...model.job import Dataset, Job
from ...model.labels import Labels
from ..datasets import may_relabel

Reasons = Dict[str, NDArray[np.bool_]]

FIXED_MIN_SIZE = 32
SIZELESS_DEFECTS = ("no-size", "xml-size", "image-size")
LABEL_KEYS = ("gt_bboxes_labels", "gt_labels", "gt_ignore_flags", "instances", "bbox_label", "ann_info")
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
    return (classes.node.get(str) if classes.names is None else classes.names) or None


def category_labels(facts: Facts, wanted: Container[str] | None, by_id: bool = False, first: int = 0) -> Labels:
    """The COCO rule: the wanted categories are numbered in the file's order, and not in the config's."""
    chosen = [(value, name) for value, name in facts.categories if wanted is None or name in wanted]
    if by_id:
        chosen.sort(key=lambda category: (isinstance(category[0], str), category[0]))
    label_of = {value: label for label, (value, _) in enumerate(chosen, first)}
    names = ("background",) * first + tuple(name for _, name in chosen)
    return Labels(facts, [label_of.get(value) for value in facts.values], names)


def coco_labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    node, era = dataset.node, job.framework.era
    labels = category_labels(facts, wanted_names(job, dataset), node.is_a("Objects365V1Dataset"), int(era == 1))
    labels.dropped = {'they are marked "ignore"': facts.flagged(Flag.IGNORE), **_degenerate(facts)}
    is_cityscapes = node.is_a("CityscapesDataset")
    if era == 3 or (era == 2 and not is_cityscapes):
        labels.dropped["their boxes lie outside the image's width and height"] = facts.flagged(Flag.OUTSIDE)
    labels.ignored = {"they have iscrowd set": facts.flagged(Flag.CROWD), **_unusable_masks(job, dataset, facts)}
    if era == 1:
        occupants = np.ones(len(facts.value), bool)
    elif is_cityscapes and era == 3:
        occupants = labels.selected & ~np.any([*labels.dropped.values(), facts.flagged(Flag.CROWD)], axis=0)
    else:
        occupants = labels.selected
    occupied = _holding(facts, occupants)
    if is_cityscapes and era == 2:
        occupied &= _holding(facts, ~facts.flagged(Flag.CROWD))
    if node.is_a("Objects365V2Dataset"):
        labels.filtered["Objects365V2Dataset excludes their images"] = np.isin(facts.images, OBJECTS365_V2_EXCLUDED)
    _finish(job, dataset, labels, occupied)
    return labels


def panoptic_labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    """Segments of stuff count as targets. It also settles how many classes are things, which only the file knows."""
    labels = category_labels(facts, wanted_names(job, dataset))
    is_thing, is_crowd = ~facts.flagged(Flag.STUFF), facts.flagged(Flag.CROWD)
    labels.dropped = _degenerate(facts)
    labels.ignored = {"they have iscrowd set": is_thing & is_crowd}
    if job.framework.era == 3:
        is_thing = is_thing & ~np.any([*labels.dropped.values(), is_crowd], axis=0)
    _finish(job, dataset, labels, _holding(facts, is_thing))
    things = {name for (_, name), thing in zip(facts.categories, facts.is_thing) if thing}
    if labels.names and sorted(labels.names) == sorted(dataset.classes.names or ()):
        dataset.classes.things = len(things.intersection(labels.names))
    return labels


def xml_labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    node, era = dataset.node, job.framework.era
    names = ("background",) * (era == 1) + (dataset.classes.names or ())
    label_of = {name: label for label, name in enumerate(names) if label or era > 1}
    labels = Labels(facts, [label_of.get(str(value)) for value in facts.values], names)
    labels.ignored = {"they are marked <difficult>": facts.flagged(Flag.DIFFICULT)}
    limit = node["filter_cfg"]["bbox_min_size"] if era == 3 else node["min_size"]
    if _number(limit) is not None and (era == 3 or limit) and facts.boxes is not None:
        is_small = (facts.boxes[:, 2:] - facts.boxes[:, :2] < limit.value).any(axis=1)
        labels.ignored[f"their boxes are under {limit.path[-1]}={limit.value}"] = is_small
    _finish(job, dataset, labels, _holding(facts, labels.selected) if era > 1 else None)
    return labels


def listed_labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    """A `data_list` file holds the labels themselves, and `BaseDetDataset` filters nothing."""
    names = dataset.classes.names or tuple(name for _, name in facts.categories) or None
    labels = Labels(facts, [value if isinstance(value, int) else None for value in facts.values], names)
    labels.ignored = {"they have ignore_flag set": facts.flagged(Flag.IGNORE)}
    labels.exact = _is_exact(job, dataset)
    _take_indices(dataset.node["indices"], labels)
    return labels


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


def _holding(facts: Facts, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    holding = np.zeros(len(facts.images), bool)
    holding[facts.samples_of(rows)] = True
    return holding


def _finish(job: Job, dataset: Dataset, labels: Labels, occupied: NDArray[np.bool_] | None) -> None:
    labels.exact = _is_exact(job, dataset)
    _filter_images(job, dataset, labels, occupied)
    if job.framework.era == 3:
        _take_indices(dataset.node["indices"], labels)


def _take_indices(indices: Node, labels: Labels) -> None:
    """Of the images that the filters leave, mmengine takes the first n, the last -n, or those that a list names."""
    kept = np.ones(len(labels.facts.images), bool)
    for samples in labels.filtered.values():
        kept &= ~samples
    left, number = np.flatnonzero(kept), indices.get(int)
    positions = [entry.get(int) for entry in indices]
    if number is not None:
        kept[left[:number] if number >= 0 else left[number:]] = False
    elif positions and all(at is not None and -len(left) <= at < len(left) for at in positions):
        kept[left[np.array(positions)]] = False
    else:
        return
    labels.unwanted = kept


def _filter_images(job: Job, dataset: Dataset, labels: Labels, occupied: NDArray[np.bool_] | None) -> None:
    """`occupied` says which of them `filter_empty_gt` keeps."""
    node, era, sizes = dataset.node, job.framework.era, labels.facts.sizes
    if node["test_mode"] if node["test_mode"].written or era == 3 else dataset.split != "train":
        return
    limit = _number(node["filter_cfg"]["min_size"]) if era == 3 else FIXED_MIN_SIZE
    if limit and sizes is not None:
        reason = f"filter_cfg.min_size={limit}" if era == 3 else f"the min_size of {limit} that mmdet applies"
        is_small = _has_size(labels.facts) & (sizes.min(axis=1) < limit)
        labels.filtered[f"the image's short side is under {reason}"] = is_small
    drops_empty = node["filter_cfg"]["filter_empty_gt"] if era == 3 else node["filter_empty_gt"]
    if occupied is not None and (drops_empty or (era == 1 and not drops_empty.written)):
        labels.filtered["filter_empty_gt finds no object of the classes in the image"] = ~occupied


def _has_size(facts: Facts) -> NDArray[np.bool_]:
    """A size of 0 counts, unless it stands for one that is absent or couldn't be read."""
    known = np.ones(len(facts.images), bool)
    for kind in set(facts.defects).intersection(SIZELESS_DEFECTS):
        known[facts.defects[kind].samples] = False
    return known


def _is_exact(job: Job, dataset: Dataset) -> bool:
    """Whether nothing that cfglint can't follow stands between the file and the model."""
    reasons = ["`indices` takes only a part of it"] if dataset.node["indices"] else []
    steps = dataset.pipeline if job.framework.era > 1 else ()
    reasons += [f"{step.type} may change them" for step in steps if may_relabel(step, LABEL_KEYS)]
    for reason in reasons[:1]:
        job.skip(f"the exact labels of {dataset.node.key}", reason)
    return not reasons


def _number(node: Node) -> float | None:
    return node.value if isinstance(node.value, (int, float)) else None

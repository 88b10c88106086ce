"""What the `DOTADataset` of each release makes of its label files."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...config.node import Node
from ...model.facts import Facts
from ...model.job import Dataset, Job
from ...model.labels import Labels
from ...model.planner import Labelled
from ..mmdet.labellers import Reasons, as_labelled, holding

LEAST_SIDE = 2
ROUNDING = 1e-6
HOLDS_NOTHING = "filter_empty_gt finds no object in the image"


def labels_of_0(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """0.3 makes a box of each polygon as it reads it, and passes over what gives none, or is too difficult."""
    node, labels = dataset.node, _by_name(dataset, facts)
    if facts.corners is None:
        return as_labelled(job, dataset, labels)
    short_sides = _short_edges if node["version"].value == "le135" else _short_sides
    dropped = {f"their polygons are under {LEAST_SIDE} pixels wide": short_sides(facts.corners) < LEAST_SIDE - ROUNDING}
    labels = replace(labels, dropped=dropped, ignored=_too_difficult(facts, node["difficulty"]))
    if not node["filter_empty_gt"]:
        return as_labelled(job, dataset, labels)
    is_test_mode = bool(node["test_mode"]) if node["test_mode"].written else dataset.split != "train"
    empty = _are_empty_files(facts) if is_test_mode else ~holding(facts, labels.targets)
    return as_labelled(job, dataset, replace(labels, filtered={HOLDS_NOTHING: empty}))


def labels_of_1(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    """1.x keeps every polygon, and marks those that are too difficult."""
    node = dataset.node
    labels = replace(_by_name(dataset, facts), ignored=_too_difficult(facts, node["diff_thr"]))
    if facts.files and node["filter_cfg"]["filter_empty_gt"] and not node["test_mode"]:
        labels = replace(labels, filtered={HOLDS_NOTHING: _are_empty_files(facts)})
    return as_labelled(job, dataset, labels)


def _by_name(dataset: Dataset, facts: Facts) -> Labels:
    names = dataset.classes.names or ()
    label_of = {name: label for label, name in enumerate(names)}
    return Labels(facts, [label_of.get(str(value)) for value in facts.values], names)


def _too_difficult(facts: Facts, limit: Node) -> Reasons:
    if facts.difficulty is None or not isinstance(limit.value, (int, float)):
        return {}
    return {f"their difficulty is over {limit.path[-1]}={limit.value}": facts.difficulty > limit.value}


def _are_empty_files(facts: Facts) -> NDArray[np.bool_]:
    empty = np.zeros(len(facts.images), bool)
    if "dota-empty" in facts.defects:
        empty[facts.defects["dota-empty"].samples] = True
    return empty


def _short_edges(corners: NDArray[np.float32]) -> NDArray[np.float64]:
    """The shorter of each polygon's first two edges."""
    edges = np.diff(corners[:, :3].astype(np.float64), axis=1)
    lengths: NDArray[np.float64] = np.linalg.norm(edges, axis=2).min(axis=1)
    return lengths


def _short_sides(corners: NDArray[np.float32]) -> NDArray[np.float64]:
    """The short side of the least rectangle around each polygon. Such a rectangle runs along two of its corners."""
    points = corners[:, :, 0].astype(np.float64) + 1j * corners[:, :, 1]
    least_area, short_side = np.full(len(points), np.inf), np.zeros(len(points))
    for start, end in combinations(range(4), 2):
        turned = points * np.exp(-1j * np.angle(points[:, end] - points[:, start]))[:, None]
        width, height = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
        is_less = width * height < least_area
        least_area[is_less], short_side[is_less] = (width * height)[is_less], np.minimum(width, height)[is_less]
    return short_side

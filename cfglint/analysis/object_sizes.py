"""Counts each split's objects by their size, for the reports."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..config.node import Node
from ..model.job import Job
from ..model.objects import Lengths, Objects
from ..size_counts import SIZE_EDGES, ObjectSizes, SizeCounts
from .objects import objects_of


def object_sizes(job: Job) -> list[ObjectSizes]:
    """Returns the sizes in each split that has objects, and then in each pipeline that a hook switches to."""
    stages: dict[tuple[str, Node | None], list[Objects]] = {}
    for objects in objects_of(job):
        if objects.counted.any():
            stages.setdefault((objects.trace.dataset.split, objects.trace.hook), []).append(objects)
    return [_sizes(job, split, hook, parts) for (split, hook), parts in stages.items()]


def _sizes(job: Job, split: str, hook: Node | None, parts: Sequence[Objects]) -> ObjectSizes:
    stored = _counts([(objects.widths * objects.heights)[objects.counted] for objects in parts])
    sizes = ObjectSizes(job.file, split, None if hook is None else hook.type, stored)
    by_class: dict[str, list[Lengths]] = {}
    for objects in parts:
        if objects.magnification is None:
            assert objects.hidden_by is not None
            return replace(sizes, unknown=f"cfglint can't follow their size through {objects.hidden_by.type}")
        for name, rows in _rows_by_class(objects):
            by_class.setdefault(name, []).append(np.multiply(*objects.resized(objects.magnification.usual, rows)))
    resized = _counts([areas for own in by_class.values() for areas in own])
    return replace(sizes, resized=resized, by_class={name: _counts(areas) for name, areas in by_class.items()})


def _rows_by_class(objects: Objects) -> Iterator[tuple[str, NDArray[np.intp]]]:
    labels = objects.trace.dataset.labels
    assert labels is not None
    rows = np.flatnonzero(objects.counted)
    rows = rows[np.argsort(labels.label[rows], kind="stable")]
    names = dict(enumerate(labels.names or ()))
    distinct, starts = np.unique(labels.label[rows], return_index=True)
    for label, own in zip(distinct.tolist(), np.split(rows, starts[1:])):
        yield names.get(label, f"label {label}"), own


def _counts(areas: Sequence[Lengths]) -> SizeCounts:
    sides = np.sqrt(np.concatenate(areas))
    counts = np.bincount(np.searchsorted(SIZE_EDGES, sides, side="right"), minlength=len(SIZE_EDGES) + 1)
    return SizeCounts(tuple(counts.tolist()), round(float(np.median(sides)), 2))

"""Picks samples to show from a split's facts. It opens no file."""

from __future__ import annotations

import os
from typing import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...guest.shown import ShownSample, Target
from ...model.images import ImageStatus
from ...model.job import Dataset, Split
from ...model.labels import Labels
from ...sheets import ClassExamples

MOST_CLASSES = 1_300
MOST_EXAMPLES = 4
EXAMPLES_IN_ALL = 480  # With many classes, each gets fewer, and at least one.
CANDIDATES = 16


def samples_of(split: Split, wanted: int) -> list[ShownSample]:
    """From all over each of its datasets."""
    samples = []
    datasets = [dataset for dataset in split.datasets if dataset.facts and dataset.image_folder is not None]
    for dataset in datasets[:wanted]:
        labels = dataset.labels
        for sample in _spaced(np.flatnonzero(_usable(dataset)), -(-wanted // len(datasets))).tolist():
            rows = np.flatnonzero(labels.facts.sample == sample) if labels else np.zeros(0, np.intp)
            samples.append(_shown(dataset, sample, rows))
    return samples[:wanted]


def class_examples(split: Split, names: Sequence[str]) -> tuple[list[ClassExamples], int]:
    """Those of every label that has a name or a target, and how many more such labels there are."""
    read = [(data, data.labels) for data in split.datasets if data.labels and data.image_folder is not None]
    if not read:
        return [], 0
    rows = [_rows_by_label(dataset, labels) for dataset, labels in read]
    every_label = sorted({*range(len(names)), *(label for own in rows for label in own)})
    each = min(max(EXAMPLES_IN_ALL // max(len(every_label), 1), 1), MOST_EXAMPLES)
    classes = []
    for label in every_label[:MOST_CLASSES]:
        holders = [(dataset, labels, own[label]) for (dataset, labels), own in zip(read, rows) if label in own]
        samples = [sample for holder in holders[:each] for sample in _examples(*holder, -(-each // len(holders)))]
        name = _name(names, label)
        found = (_name(labels.names or (), label) for _, labels, _ in holders)
        other = next((one for one in found if one not in (None, name)), None)
        classes.append(ClassExamples(label, name, other, samples[:each]))
    return classes, len(every_label) - len(classes)


def _name(names: Sequence[str], label: int) -> str | None:
    return names[label] if 0 <= label < len(names) else None


def _usable(dataset: Dataset) -> NDArray[np.bool_]:
    """Which samples the dataset holds, and have an image that may be drawn."""
    assert dataset.facts
    usable = dataset.labels.kept_samples if dataset.labels else np.ones(len(dataset.facts.images), bool)
    if dataset.images is None:
        return usable
    return usable & np.isin(dataset.images.status, (ImageStatus.OK, ImageStatus.UNKNOWN))


def _spaced(items: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]


def _rows_by_label(dataset: Dataset, labels: Labels) -> dict[int, NDArray[np.intp]]:
    rows = np.flatnonzero(labels.targets & labels.facts.rows_of(_usable(dataset)))
    rows = rows[np.argsort(labels.label[rows], kind="stable")]
    distinct, starts = np.unique(labels.label[rows], return_index=True)
    return dict(zip(distinct.tolist(), np.split(rows, starts[1:])))


def _examples(dataset: Dataset, labels: Labels, rows: NDArray[np.intp], wanted: int) -> Iterator[ShownSample]:
    """The largest of some of the rows, which are the easiest to recognise, each from another image."""
    facts, rows = labels.facts, _spaced(rows, CANDIDATES)
    if facts.boxes is not None:
        with np.errstate(all="ignore"):
            rows = rows[np.argsort(-(facts.boxes[rows, 2:4] - facts.boxes[rows, :2]).min(axis=1), kind="stable")]
    elif facts.amount is not None:
        rows = rows[np.argsort(-facts.amount[rows], kind="stable")]
    largest = {int(facts.sample[row]): row for row in rows[::-1].tolist()}
    for row in [row for row in rows.tolist() if row in largest.values()][:wanted]:
        yield _shown(dataset, int(facts.sample[row]), np.array([row]))


def _shown(dataset: Dataset, sample: int, rows: NDArray[np.intp]) -> ShownSample:
    """Paths are absolute, since `launch` checks a job in another folder than the one where it writes the report."""
    image, labels = os.path.abspath(dataset.image_path(sample)), dataset.labels
    if labels is None:
        return ShownSample(image)
    facts = labels.facts
    if facts.unit == "pixel":
        pairs = [(facts.values[value], labels.of_value[value]) for value in facts.value[rows].tolist()]
        mapping = [(value, label) for value, label in pairs if isinstance(value, int) and label is not None]
        return ShownSample(image, mask_file=os.path.abspath(dataset.sample_file(sample)), mask_labels=mapping)
    outlines = facts.boxes if facts.corners is None else facts.corners
    targets = [
        Target(int(labels.label[row]), [] if outlines is None else outlines[row].ravel().tolist())
        for row in rows[labels.targets[rows]].tolist()
    ]
    return ShownSample(image, targets)

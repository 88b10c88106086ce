"""Names the samples that the static scan shows to be risky, for the worker to find in the real dataset."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np
from numpy.typing import NDArray

from ..guest.dry_run.risk import Risk, count_risks, label_risks, riskiest, size_risks
from ..guest.request import Choice, Scan
from ..model.facts import Facts, Flag
from ..model.images import Images, ImageStatus
from ..model.job import Dataset, Job
from ..model.labels import Labels


def risky_samples(job: Job) -> dict[str, list[Scan]]:
    """For each split, a scan of each of its datasets."""
    return {split.name: [_scan(dataset) for dataset in split.datasets] for split in job.splits}


def _scan(dataset: Dataset) -> Scan:
    facts, labels = dataset.facts, dataset.labels
    if facts and dataset.records and not labels:
        faulty = riskiest(_faults(dataset, facts), np.ones(len(facts.images), bool))
        return Scan([Choice(dataset.image_path(sample), sample, None) for sample, _ in faulty])
    if not facts or not labels or not labels.kept_samples.any():
        return Scan()
    kept = labels.kept_samples
    risks = [*_faults(dataset, facts), *_of_labels(facts, labels), *_of_pictures(facts, dataset.images, kept)]
    index = np.cumsum(kept) - 1
    choices = [
        Choice(dataset.image_path(sample), int(index[sample]), risk.label) for sample, risk in riskiest(risks, kept)
    ]
    return Scan(choices, int(kept.sum()))


def _marking(samples: Any, facts: Facts) -> NDArray[np.bool_]:
    marked = np.zeros(len(facts.images), bool)
    marked[np.asarray(samples, np.intp)] = True
    return marked


def _faults(dataset: Dataset, facts: Facts) -> Iterator[Risk]:
    """Of a fault in a dataset's records, only the first sample, which is the one that its finding shows."""
    for risk in _every_fault(facts, dataset.images):
        is_first = np.cumsum(risk.samples) == 1
        yield risk._replace(samples=risk.samples & is_first) if dataset.records else risk


def _every_fault(facts: Facts, images: Images | None) -> Iterator[Risk]:
    """The static rules report these, but they may be off, and only the real loader knows what it survives."""
    if images:
        for status in set(ImageStatus) - {ImageStatus.OK}:
            yield Risk("a damaged image", images.status == status)
        if facts.sizes is not None:
            is_known = (facts.sizes > 0).all(axis=1) & (images.status == ImageStatus.OK)
            yield Risk("sizes that disagree", is_known & (facts.sizes != images.upright_sizes).any(axis=1))
    for defect in facts.defects.values():
        yield Risk(defect.kind, _marking(defect.samples, facts))


def _of_labels(facts: Facts, labels: Labels) -> Iterator[Risk]:
    rows, total = labels.loaded if facts.unit == "pixel" else labels.targets, len(facts.images)
    yield from label_risks(facts.sample[rows], labels.label[rows], total, labels.void)
    yield from count_risks(np.bincount(facts.sample[labels.targets], minlength=total), labels.kept_samples)
    if facts.boxes is not None:
        is_reversed = (facts.boxes[:, 2:4] <= facts.boxes[:, :2]).any(axis=1)
        yield Risk("a box with no area", _marking(facts.samples_of(rows & is_reversed), facts))
    if facts.flags is None:
        return
    for flag in Flag:
        yield Risk("an unusual annotation", _marking(facts.samples_of(labels.loaded & facts.flagged(flag)), facts))


def _of_pictures(facts: Facts, images: Images | None, kept: NDArray[np.bool_]) -> Iterator[Risk]:
    for encoding, samples in facts.encodings.items():
        yield Risk(f"a {encoding} mask", _marking(samples, facts))
    if images:
        yield Risk("a rotated image", images.orientation > 1)
        for channels in np.unique(images.channels):
            yield Risk("an image's mode", images.channels == channels)
    sizes = images.sizes if images else facts.sizes
    if sizes is not None:
        yield from size_risks(sizes, kept)

"""One picture that is in a split twice, with different labels. `labels-conflict` reports it."""

from __future__ import annotations

import hashlib
from typing import Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Job, Labels, Problem, listing

from ..common import EXAMPLES_SHOWN, grouped
from ..shared.copies import ALONE, Part, Pool, first_few, first_with, parts_of


def conflicts(job: Job, split: str) -> Iterator[Problem]:
    """Datasets with other classes, or with no labels, may rightly label the same pictures in their own way."""
    if job.task == "other" or not any(head.covers for head in job.heads):
        return
    comparable = [part for part in parts_of(job, split) if _is_comparable(part)]
    for parts in grouped(comparable, lambda part: _labels(part).names).values():
        if any((part.content != ALONE).any() for part in parts):
            yield from _conflict(Pool(parts))


def _is_comparable(part: Part) -> bool:
    labels = part.dataset.labels
    if labels is None or not part.is_whole:
        return False
    return labels.facts.complete and len(labels.facts.value) > 0 and not labels.facts.tasks


def _labels(part: Part) -> Labels:
    assert part.dataset.labels
    return part.dataset.labels


def _conflict(pool: Pool) -> Iterator[Problem]:
    # Blank frames are equal by accident, and `image-blank` reports them.
    content = np.where(pool.is_blank, ALONE, pool.content)
    if (content == ALONE).all():
        return
    marks = np.concatenate([_marks(_labels(part)) for part in pool.parts])
    original = first_with(content, content)
    differs = (original != ALONE) & (marks != marks[original])
    if not differs.any():
        return
    shown, number = first_few(differs), int(np.count_nonzero(differs))
    pairs = [_pair(pool, at, original[at]) for at in shown]
    yield Problem(
        "warning",
        f"{pool.share(differs)} {'is a copy' if number == 1 else 'are copies'} of another, with conflicting labels",
        at=pool.key(shown[0]),
        details=[*pairs, *([f"and {number - len(pairs):,} more"] if number > len(pairs) else [])],
        otherwise="the model can be right about only one of them",
        help="keep one of each picture, with all of its right labels",
        about=pool.nodes,
        evidence=pool.evidence(position for at in shown for position in (original[at], at)),
    )


def _marks(labels: Labels) -> NDArray[np.float64]:
    """A number for each sample, which those share that have as much of every label. Its sums are exact."""
    facts, rows = labels.facts, labels.loaded
    digests = [hashlib.sha256(str(label).encode()).digest() for label in labels.of_value]
    weights = np.array([int.from_bytes(digest[:3], "big") for digest in digests], float)[facts.value[rows]]
    if facts.amount is not None:
        weights *= facts.amount[rows]
    return np.bincount(facts.sample[rows], weights, len(facts.images)).astype(float)


def _pair(pool: Pool, copy: int, original: int) -> str:
    other = "it is listed again" if pool.path(copy) == pool.path(original) else f"{pool.path(copy)} is the same picture"
    return (
        f"{pool.path(original)} has {_in_words(pool, original, copy)}; {other} with {_in_words(pool, copy, original)}"
    )


def _in_words(pool: Pool, position: int, other: int) -> str:
    """A sample's labels, starting with those in which it differs from the other."""
    (labels, own), (_, theirs) = _counts(pool, position), _counts(pool, other)
    names, unit = labels.names or (), labels.facts.unit
    words = []
    for label in sorted(own, key=lambda label: own[label] == theirs.get(label)):
        name = repr(names[label]) if 0 <= label < len(names) else f"label {label}"
        words.append({"label": name, "pixel": f"{own[label]:,} px of {name}"}.get(unit, f"{own[label]:,} x {name}"))
    return listing(words, limit=EXAMPLES_SHOWN) or f"no {unit}"


def _counts(pool: Pool, position: int) -> tuple[Labels, dict[int, int]]:
    dataset, sample = pool.locate(position)
    assert dataset.labels
    return dataset.labels, dataset.labels.counts(dataset.labels.loaded & (dataset.labels.facts.sample == sample))

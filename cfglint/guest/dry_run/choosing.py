"""Finds the risky samples in the real dataset: those that the static scan named, or else by a survey of its own."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import time
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..request import Choice, Scan
from .datasets import LABEL_KEYS, Part, labels_in, parts_of, record_of
from .reporter import Reporter
from .risk import Risk, count_risks, label_risks, riskiest, size_risks

SURVEY_SECONDS = 15
# A wrapper that pairs the samples of two datasets has as many as their product.
MOST_SURVEYED = 2_000_000


class Chosen(NamedTuple):
    """An index of the outermost dataset, and a label that it must still hold after the pipeline."""

    position: int
    label: int | None = None


def choose(dataset: Any, split: str, scans: Sequence[Scan], reporter: Reporter) -> list[Chosen]:
    """The risky samples of the dataset's parts, which take turns. `scans` has one for each part.

    A part is surveyed unless the scan saw it as it really is.
    """
    parts = parts_of(dataset)
    if len(scans) != len(parts):
        scans = [Scan([choice for scan in scans for choice in scan.choices])] * len(parts)
    found = [_locate(part, scan.choices) for part, scan in zip(parts, scans)]
    unread = [part for part, scan, chosen in zip(parts, scans, found) if not chosen or scan.total != len(part.dataset)]
    if unread:
        surveys = [_survey(part, SURVEY_SECONDS / len(unread)) for part in unread]
        found += [chosen for chosen, _ in surveys]
        seen, total = sum(seen for _, seen in surveys), sum(len(part.dataset) for part in unread)
        limit = f" in its limit of {SURVEY_SECONDS} s" if seen < total else ""
        reporter.note(f"saw the labels of {seen:,} of {total:,} {split} samples through the dataset object{limit}")
    in_turn = (chosen for turn in itertools.zip_longest(*found) for chosen in turn if chosen)
    return list({chosen.position: chosen for chosen in in_turn}.values())


def _chosen(part: Part, picks: list[tuple[int, int | None]]) -> list[Chosen]:
    outer = ((part.outer_index(index), label) for index, label in picks)
    return [Chosen(position, label) for position, label in outer if position is not None]


def _locate(part: Part, choices: Sequence[Choice]) -> list[Chosen]:
    """Each choice comes with its likely index. The dataset is searched only for those that aren't there."""

    def ending(path: str) -> str:
        return os.sep + os.path.normpath(path).lstrip("." + os.sep)

    def image_at(index: int) -> str:
        return os.path.abspath(record_of(part.dataset, index).image or os.sep)

    total = len(part.dataset)
    if not any(record_of(part.dataset, index).image for index in (0, total - 1)):
        return []
    indices: dict[str, int] = {}
    for choice in choices:
        if choice.index < total and image_at(choice.index).endswith(ending(choice.image)):
            indices[ending(choice.image)] = choice.index
    misplaced = {ending(choice.image) for choice in choices} - set(indices)
    for index in range(total):
        if not misplaced:
            break
        image = image_at(index)
        indices.update({name: index for name in misplaced if image.endswith(name)})
        misplaced -= set(indices)
    found = (choice for choice in choices if ending(choice.image) in indices)
    return _chosen(part, [(indices[ending(choice.image)], choice.label) for choice in found])


def _survey(part: Part, seconds: float) -> tuple[list[Chosen], int]:
    """The riskiest samples among those that there was time to see, and how many that was."""
    total, deadline = min(len(part.dataset), MOST_SURVEYED), time.monotonic() + seconds
    if not total:
        return [], 0
    seen, unreadable, sizes = np.zeros(total, bool), np.zeros(total, bool), np.zeros((total, 2), np.int64)
    rows: list[tuple[int, int]] = []
    for index in [total - 1, *random.Random(0).sample(range(total - 1), total - 1)]:
        seen[index] = True
        try:
            labels, sizes[index] = _read(part.dataset, index)
            rows += [(index, label) for label in labels]
        except Exception:  # The batch will meet it again, and report it if it is the job's fault.
            unreadable[index] = True
        if time.monotonic() > deadline:
            break
    sample, label = np.array(rows, np.int64).reshape(-1, 2).T
    risks = [Risk("unreadable", unreadable), *label_risks(sample, label, total)]
    risks += [*count_risks(np.bincount(sample, minlength=total), seen), *size_risks(sizes, seen)]
    return _chosen(part, [(index, risk.label) for index, risk in riskiest(risks, seen)]), int(seen.sum())


def _read(dataset: Any, index: int) -> tuple[list[int], tuple[int, int]]:
    """The labels and the size, by the cheapest way that gives them: the record, the mask file, or the pipeline."""
    record = record_of(dataset, index, with_annotations=True)
    if any(key in record.fields for key in (*LABEL_KEYS, "instances")):
        return labels_in(record.fields), record.size
    if record.mask:
        with contextlib.suppress(ImportError, OSError):
            from PIL import Image

            with Image.open(record.mask) as mask:
                return np.unique(np.asarray(mask)).astype(int).tolist(), mask.size
    return labels_in(dataset[index]), record.size

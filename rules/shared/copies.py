"""Which samples of a job show the same picture."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Dataset, Evidence, Job, Node, Problem, Severity, Split, count

from ..common import EXAMPLES_SHOWN, MATERIAL_SHARE, split_word

Numbers = NDArray[np.int32]
Samples = NDArray[np.bool_]
ALONE = -1


@dataclass(frozen=True, eq=False)
class Part:
    """A dataset, with the numbers of `Images`. Where its images aren't read, their names stand in for their bytes.

    Attributes:
        held: the samples that it keeps.
        is_whole: False if it takes only some of those, or parts of their files, and cfglint can't tell which.
    """

    dataset: Dataset
    content: Numbers
    file: Numbers
    is_blank: Samples
    held: Samples
    is_whole: bool


class Pool:
    """The samples of some datasets of one split, in one row. A sample that its dataset leaves out has no twin."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.held = np.concatenate([part.held for part in parts])
        self.content = np.where(self.held, np.concatenate([part.content for part in parts]), ALONE)
        self.is_blank = self.held & np.concatenate([part.is_blank for part in parts])
        self.total = int(np.count_nonzero(self.held))
        self._starts = np.cumsum([0, *(len(part.held) for part in parts)])

    @cached_property
    def file(self) -> Numbers:
        return np.where(self.held, np.concatenate([part.file for part in self.parts]), ALONE)

    @property
    def nodes(self) -> list[Node]:
        return [part.dataset.node for part in self.parts]

    def locate(self, position: int) -> tuple[Dataset, int]:
        """The dataset, and its sample."""
        at = int(np.searchsorted(self._starts, position, side="right")) - 1
        return self.parts[at].dataset, position - int(self._starts[at])

    def path(self, position: int) -> str:
        dataset, sample = self.locate(position)
        return dataset.image_path(sample)

    def key(self, position: int) -> Node:
        """The key that brings this sample into the split."""
        dataset, _ = self.locate(position)
        return dataset.node if dataset.source_node is None else dataset.source_node

    def share(self, samples: Samples) -> str:
        """As in "2 of 40 validation images"."""
        return f"{np.count_nonzero(samples):,} of {count(self.total, split_word(self.parts[0].dataset) + ' image')}"

    def evidence(self, positions: Iterable[int]) -> list[Evidence]:
        """These samples, less any whose image wasn't read."""
        located = map(self.locate, positions)
        paths = [dataset.image_path(sample) for dataset, sample in located if dataset.images is not None]
        return [Evidence(path, f"{split_word(self.parts[0].dataset)}: {path}") for path in paths]


def first_few(samples: Samples) -> list[int]:
    """The positions that a finding shows."""
    positions: list[int] = np.flatnonzero(samples)[:EXAMPLES_SHOWN].tolist()
    return positions


def first_with(wanted: Numbers, numbers: Numbers) -> NDArray[np.intp]:
    """Where each of the wanted numbers first occurs among the others; ALONE if it doesn't, or is ALONE itself."""
    table = np.full(max(wanted.max(initial=ALONE), numbers.max(initial=ALONE)) + 2, len(numbers))
    run_starts = np.flatnonzero(np.diff(numbers, prepend=ALONE))
    np.minimum.at(table, numbers[run_starts], run_starts)
    table[table == len(numbers)] = table[ALONE] = ALONE
    return table[wanted]


def weight_of(flawed: int, total: int) -> Severity:
    """The severity of a flaw that most large datasets have in a few samples."""
    return "warning" if flawed > MATERIAL_SHARE * total else "info"


_PARTS: WeakKeyDictionary[Job, list[Part]] = WeakKeyDictionary()


def parts_of(job: Job, split: str) -> list[Part]:
    """The split's datasets that were read."""
    if job not in _PARTS:
        _PARTS[job] = list(_parts(job))
    return [part for part in _PARTS[job] if part.dataset.split == split]


def is_reported_for_validation(job: Job, split: Split) -> bool:
    """Whether it is a test split that reads the files that validation does."""
    return split.name == "test" and _files(job, "test") == _files(job, "val")


def once_for_the_same_files(job: Job, check: Callable[[str], Iterable[Problem]]) -> Iterator[Problem]:
    """The problems of each split, by its name. One that reads training's images again doesn't repeat them."""
    of_training = list(check("train"))
    yield from of_training
    for split in job.splits:
        if split.name == "train" or is_reported_for_validation(job, split):
            continue
        if not (of_training and _has_the_training_images(job, split.name)):
            yield from check(split.name)


def _has_the_training_images(job: Job, split: str) -> bool:
    pairs = zip(parts_of(job, "train"), parts_of(job, split))
    return _files(job, split) == _files(job, "train") and all(
        np.array_equal(ours.held, theirs.held) for ours, theirs in pairs
    )


def _files(job: Job, split: str) -> list[object]:
    return [(part.dataset.source, part.dataset.image_folder) for part in parts_of(job, split)]


def _parts(job: Job) -> Iterator[Part]:
    scanned = [dataset.images for dataset in job.datasets if dataset.images is not None]
    first_free = 1 + max((int(images.file.max(initial=ALONE)) for images in scanned), default=ALONE)
    numbers_of_names: dict[tuple[str, str], int] = {}
    for dataset in job.datasets:
        facts, images = dataset.facts, dataset.images
        if facts is None or not len(facts.images):
            continue
        held = dataset.labels.kept_samples if dataset.labels else np.ones(len(facts.images), bool)
        if images is not None:
            yield Part(dataset, images.content, images.file, images.is_blank, held, _is_whole(job, dataset))
            continue
        numbers = np.full(len(held), ALONE, np.int32)
        if len(job.datasets) > 1 or facts.unit == "annotation":
            place = _place(dataset)
            for sample, name in enumerate(facts.images):
                if name:
                    numbers[sample] = numbers_of_names.setdefault((place, name), first_free + len(numbers_of_names))
        yield Part(dataset, numbers, numbers, np.zeros(len(held), bool), held, _is_whole(job, dataset))


def _place(dataset: Dataset) -> str:
    """What two datasets share if a name means the same image in both."""
    if dataset.image_folder is not None:
        return os.path.normpath(dataset.image_folder)
    return repr(dataset.source) if dataset.source else dataset.node.key


def _is_whole(job: Job, dataset: Dataset) -> bool:
    """A fold takes a part of its dataset, and so may a wrapper of the project's that another split has too."""
    folds = job.framework.description.data.wrappers.k_fold
    elsewhere = {wrapper.type for other in job.datasets if other.split != dataset.split for wrapper in other.wrappers}
    if any(one.is_a(*folds) or (not one.is_upstream and one.type in elsewhere) for one in dataset.wrappers):
        return False
    if dataset.records is not None:
        return not _may_take_parts_of_files(dataset)
    return dataset.node["indices"].value is None or (dataset.labels is not None and dataset.labels.unwanted is not None)


def _may_take_parts_of_files(dataset: Dataset) -> bool:
    """Whether several records name one file, and the project's code may read a frame or a tile of it for each."""
    assert dataset.records and dataset.facts
    has_own_loader = bool(dataset.records.doubt) or not dataset.pipeline or not dataset.pipeline[0].is_stock
    return has_own_loader and len(set(dataset.facts.images)) < len(dataset.facts.images)

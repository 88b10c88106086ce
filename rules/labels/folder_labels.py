"""What each label stands for, as the folders that hold the images show it."""

from __future__ import annotations

import os
from collections import Counter
from itertools import combinations
from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, Fix, Job, Labels, Problem, count, listing, quoted, rule

from ..common import source_of
from ..shared.classifiers import classifier_head, key_of, reads
from ..shared.copies import is_reported_for_validation
from .class_names import plain
from .conflicts import conflicts


def _single_labelled(job: Job) -> list[tuple[Dataset, Labels]]:
    """Each dataset of a classifier that is known to give every image exactly one label."""
    if not classifier_head(job):
        return []
    found = [(data, labels) for data, _, labels in job.labelled() if reads(data, "label_list", "class_folders")]
    whole = [(data, labels) for data, labels in found if labels.exact and labels.facts.complete]
    return [(data, labels) for data, labels in whole if 0 < len(labels.label) == len(labels.facts.images)]


def _folder(image: str) -> str:
    return os.path.basename(os.path.dirname(image))


def _label_of_folder(labels: Labels) -> dict[str, int]:
    """The label of each folder. For a list it goes by each label's first line, and is empty if they share folders."""
    if labels.facts.categories:
        return {name: label for label, name in enumerate(labels.names or ())}
    changes = np.flatnonzero(np.append(True, labels.label[1:] != labels.label[:-1]))
    distinct, firsts = np.unique(labels.label[changes], return_index=True)
    found = {_folder(labels.facts.images[first]): label for label, first in zip(distinct.tolist(), changes[firsts])}
    return found if len(found) == len(distinct) > 1 else {}


def _follows_folders(labels: Labels) -> bool:
    """Whether every image has the label of its folder."""
    label_of, pairs = _label_of_folder(labels), zip(labels.facts.images, labels.label.tolist())
    return bool(labels.facts.categories) or all(label_of.get(_folder(image)) == label for image, label in pairs)


@rule(
    "class-names-misordered",
    follows=["labels-start-at-one", "stray-class-folder", "class-folders-mismatch", "labels-conflict"],
    needs_data=True,
)
def class_names_misordered(job: Job) -> Iterator[Problem]:
    """The class names are in another order than the labels that the folders get.

    ## Why it matters

    The names never reorder anything: a folder's label is its place in a plain sort, where `10` comes before `2` and
    `Zebra` before `ant`, and a list's label is what the list says. The accuracy looks right, and the model then calls
    each class by another's name.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    train_dataloader = dict(dataset=dict(ann_file='', data_root='shapes', data_prefix=''))
    ```

    ```image shapes/disc/1.png
    8 x 8
    ```

    ```image shapes/square/1.png
    8 x 8
    ```

    ## Wrong

    ```image shapes/Wedge/1.png
    8 x 8
    ```

    ## Right

    ```image shapes/wedge/1.png
    8 x 8
    ```
    """
    if not classifier_head(job):
        return
    self_named = [
        (data, labels) for data, facts, labels in job.labelled() if reads(data, "data_list") and facts.categories
    ]
    for dataset, labels in _single_labelled(job) + self_named:
        names = [plain(name) for name in dataset.classes.names or ()]
        label_of = {name: label for name, label in _label_of_folder(labels).items() if 0 <= label < len(names)}
        known = set(names)
        wrong = [name for name, label in label_of.items() if plain(name) in known and plain(name) != names[label]]
        suspect = wrong or _sorted_as_text(dataset, label_of)
        if suspect and _follows_folders(labels):
            yield _misordered(job, dataset, label_of, suspect, is_certain=bool(wrong))
            return


def _sorted_as_text(dataset: Dataset, label_of: dict[str, int]) -> list[str]:
    """The numbered folders whose labels are not in the order of their numbers, unless the names are those numbers."""
    if not reads(dataset, "class_folders") or not all(map(str.isdecimal, label_of)):
        return []
    by_number, names = enumerate(sorted(label_of, key=int)), dataset.classes.names or ()
    return [folder for rank, folder in by_number if label_of[folder] != rank and folder != names[label_of[folder]]]


def _misordered(job: Job, dataset: Dataset, label_of: dict[str, int], wrong: list[str], is_certain: bool) -> Problem:
    names = dataset.classes.names or ()
    pairs = [f"{folder!r} gets label {label_of[folder]}, named {names[label_of[folder]]!r}" for folder in wrong]
    spelled = {plain(name): name for name in names}
    ordered = tuple(spelled.get(plain(folder), folder) for folder in sorted(label_of, key=label_of.__getitem__))
    keys = [data.classes.node for data in job.datasets if data.classes.names == names]
    is_rewritable = sorted(ordered) == sorted(names) and all(isinstance(key.value, (list, tuple)) for key in keys)
    return Problem(
        "error" if is_certain else "warning",
        f"the class names are in another order than the labels of {source_of(dataset)}",
        at=dataset.classes.node,
        details=[f"there, {listing(pairs)}"],
        otherwise="predictions and class-wise scores carry the wrong names",
        help=f"list the classes in the order of their labels: {quoted(ordered, limit=12)}",
        about=[dataset.node],
        fix=Fix({key.path: ordered for key in keys}) if is_rewritable else None,
    )


@rule("labels-conflict", follows=["labels-start-at-one", "stray-class-folder", "id-repeated"], needs_data=True)
def labels_conflict(job: Job) -> Iterator[Problem]:
    """Two lists number the same class folders differently, or one image is given two sets of labels.

    ## Why it matters

    A script that numbers folders as `os.listdir` returns them gives each split its own order. Nothing crashes, and
    right predictions are scored as wrong.

    One image may be in a split twice by its name, by a link or as a copy. The two conflict if they are of different
    classes, or have a different number of boxes or pixels of any class.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    ```

    ## Wrong

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    007.jpg 1
    ```

    ## Right

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 1
    ```
    """
    found = _single_labelled(job)
    for first, second in combinations(_with_disputed_folders(found), 2):
        if reads(first[0], "label_list") or reads(second[0], "label_list"):
            yield from _renumbered(first, second)
    for split in job.splits:
        lists = [(data, labels) for data, labels in found if data.split == split.name and labels.facts.may_repeat]
        by_line = [problem for data, labels in lists for problem in _labelled_twice(data, labels)]
        if by_line or not is_reported_for_validation(job, split):
            yield from by_line or conflicts(job, split.name)


def _with_disputed_folders(found: list[tuple[Dataset, Labels]]) -> list[tuple[Dataset, Labels]]:
    """Those that have a folder to which another gives another label."""
    if len(found) < 2:
        return []
    numberings = [_label_of_folder(labels) for _, labels in found]
    pairs = {pair for numbering in numberings for pair in numbering.items()}
    labels_of_folder = Counter(folder for folder, _ in pairs)
    return [entry for entry, own in zip(found, numberings) if any(labels_of_folder[folder] > 1 for folder in own)]


def _renumbered(first: tuple[Dataset, Labels], second: tuple[Dataset, Labels]) -> Iterator[Problem]:
    ours, theirs = _label_of_folder(first[1]), _label_of_folder(second[1])
    moved = [folder for folder, label in theirs.items() if ours.get(folder, label) != label]
    if moved and _follows_folders(first[1]) and _follows_folders(second[1]):
        yield Problem(
            "error",
            f"{source_of(second[0])} numbers the classes differently from {source_of(first[0])}",
            at=key_of(second[0]),
            details=[listing([f"{folder!r} is label {theirs[folder]}, not {ours[folder]}" for folder in moved])],
            otherwise="the model learns or is scored on mixed-up classes",
            help="write both from one sorted list of the classes",
            about=[second[0].node],
        )


def _labelled_twice(dataset: Dataset, labels: Labels) -> Iterator[Problem]:
    facts = labels.facts
    assert facts.ids is not None
    first_seen: dict[str, tuple[int, int]] = {}
    clashes = []
    for image, label, line in zip(facts.images, labels.label.tolist(), facts.ids.tolist()):
        earlier, earlier_line = first_seen.setdefault(image, (label, line))
        if earlier != label:
            clashes.append(f"{image} is {earlier} on line {earlier_line:,} and {label} on line {line:,}")
    if clashes:
        lines = count(len(facts.images), "line")
        # Some repeat a line for each of an image's classes on purpose, so this is never certain.
        yield Problem(
            "warning",
            f"{source_of(dataset)} repeats an image with a second label, on {len(clashes):,} of {lines}",
            at=key_of(dataset),
            details=[listing(clashes)],
            otherwise="the model can be right about only one of them",
            help="keep one line for each image",
            about=[dataset.node],
        )

"""Looks nearby for images that aren't where a dataset opens them, and says what to change so that they are."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from itertools import compress, islice
from pathlib import PureWindowsPath
from typing import Iterator

from cfglint.plugin import Dataset, Job, each_file, listing

from .hints import first_missing

NAMES_TRIED = 20
MOST_FOLDERS, MOST_ENTRIES, DEEPEST = 500, 10_000, 3


def where_images_are(job: Job, dataset: Dataset, samples: list[int]) -> str | None:
    """Advice, if a nearby folder holds every image that was tried, under its name or the end of its name."""
    assert dataset.facts
    step = math.ceil(len(samples) / NAMES_TRIED)
    names = [dataset.facts.images[sample] for sample in samples[::step]]
    own = os.path.normpath(dataset.image_folder or ".")
    # Another folder is no remedy while some of the images are in this one.
    held = int(dataset.labels.kept_samples.sum()) if dataset.labels else len(dataset.facts.images)
    folders = list(dict.fromkeys(_nearby(job, dataset, own))) if len(samples) == held else [own]
    for head in _heads(names):
        tails = [name[len(head) :].replace("\\", "/") if head else name for name in names]
        fitting = [folder for folder in folders if all(os.path.isfile(os.path.join(folder, tail)) for tail in tails)]
        if fitting:
            return _advice(job, dataset, [own] if own in fitting else fitting, head, own)
    return None


def _heads(names: list[str]) -> Iterator[str]:
    """The leading folders that all the names share and could do without, shortest first."""
    if not _is_absolute(names[0]):
        yield ""
    heads = (names[0][: at + 1] for at, letter in enumerate(names[0]) if letter in "/\\")
    yield from (head for head in heads if all(name.startswith(head) for name in names))


def _is_absolute(name: str) -> bool:
    return os.path.isabs(name) or PureWindowsPath(name).is_absolute()


def _nearby(job: Job, dataset: Dataset, own: str) -> Iterator[str]:
    """The folders under the dataset's own, under the one above it, and under its root."""
    existing = own if os.path.isdir(own) else os.path.dirname(first_missing(own))
    root = dataset.node["data_root"].get(str)
    for top in (existing, os.path.dirname(existing), job.local_path(root) if root else None):
        if top and top != os.sep:
            yield from islice(_folders_under(os.path.normpath(top)), MOST_FOLDERS)


def _folders_under(top: str) -> Iterator[str]:
    """The folders, level by level. One of very many images is not listed to its end."""
    waiting = [(top, 0)]
    for folder, depth in waiting:
        yield folder
        if depth < DEEPEST:
            with suppress(OSError, ValueError), os.scandir(folder) as entries:
                listed = list(islice(entries, MOST_ENTRIES))
                inside = [entry.path for entry in compress(listed, each_file(os.DirEntry.is_dir, listed))]
                waiting += [(os.path.normpath(path), depth + 1) for path in sorted(inside)]


def _advice(job: Job, dataset: Dataset, folders: list[str], head: str, own: str) -> str:
    steps = []
    if head:
        steps.append(f"take {head!r} off the start of each image's name in the annotations")
    if len(folders) > 1:
        steps.append("point the dataset at the right one")
    elif folders != [own]:
        steps.append(_setting(job, dataset, folders[0]) or "point the dataset there")
    why = "; no folder is put in front of an absolute name" if os.path.isabs(head) else ""
    return f"files of these names are in {listing(folders)}: {', and '.join(steps)}{why}"


def _setting(job: Job, dataset: Dataset, folder: str) -> str | None:
    """The assignment that makes the dataset look in a folder. None where its key isn't simply that folder."""
    key, root = dataset.image_node, dataset.node["data_root"].get(str) or ""
    if key is None or not isinstance(key.value, str) or job.path_map:
        return None
    if os.path.normpath(os.path.join(root, key.value)) != os.path.normpath(dataset.image_folder or "."):
        return None
    value = os.path.relpath(folder, root) if root and not os.path.isabs(key.value) else folder
    return f"set {key.key}={os.path.join(value, '')!r}"

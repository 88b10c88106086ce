"""The job that annotations and a class count describe when there is no config, so that the label rules apply."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import cached_property
from typing import Sequence

import numpy as np
from numpy.typing import NDArray

from ..config.loader import Config
from ..config.node import Node
from ..config.origins import Origins
from ..config.trace import Trace
from ..frameworks.generations.description import NO_FRAMEWORK
from ..model.facts import Defect, Facts
from ..model.images import ImageStatus
from ..model.job import Classes, Dataset, Framework, Head, Job, Split, Task
from ..model.labels import Labels
from ..model.sources import Source
from ..readers.yolo.layout import ENDINGS_READ
from ..results import Location
from ..source.environment import Environment
from ..source.index import Index
from ..source.registry import Registry
from ..system.store import Store
from .exports import refusal
from .reading import UNNAMED, Part

NAMES_AND_TASKS: dict[str, tuple[str, Task]] = {
    "coco": ("COCO", "detection"),
    "voc": ("VOC", "detection"),
    "yolo": ("YOLO", "detection"),
    "labelme": ("LabelMe", "detection"),
    "cvat": ("CVAT", "detection"),
    "box_list": ("box list", "detection"),
    "masks": ("masks", "segmentation"),
    "class_folders": ("class folders", "classification"),
    "label_list": ("label list", "classification"),
    "data_list": ("data_list", "classification"),
}
# These trouble only the frameworks' own loaders. Another script may well read them as they are meant.
READ_ANYWAY = (
    *("list-blank-line", "list-separator", "list-label-as-float", "list-several-labels"),
    *("list-byte-order-mark", "list-encoding"),
)
FEWEST_NUMBERS_IN_A_BOX = 4


class _InTheData(Origins):
    def __init__(self, file: str) -> None:
        self.root = Trace(Location(file))


class _Arguments(Config):
    @cached_property
    def origins(self) -> Origins:
        return _InTheData(self.file)


def job_of(source: Source, parts: Sequence[Part], num_classes: int, void: int | None) -> Job:
    name, task = NAMES_AND_TASKS[source.reader]
    registry = Registry(Index(Environment(sys.executable, "", []), 3, Store(False)), "mmengine", [])
    keys = {"model": {"num_classes": num_classes}, "data": {part.split: {} for part in parts}}
    root = Node(_Arguments(source.path, keys, {}), registry)
    harm = "training stops at the first of them, with a failed assert"
    if source.reader == "yolo":
        harm = "Ultralytics leaves out each image that has one, and other loaders stop there"
    head = Head(root["model"], root["model"]["num_classes"], when_smaller=harm)
    splits = tuple(_split(part, root["data"][part.split], num_classes, void) for part in parts)
    return Job(source.path, root, Framework(name, 0, NO_FRAMEWORK), task, splits, (head,))


def _split(part: Part, node: Node, num_classes: int, void: int | None) -> Split:
    name = "train" if part.split == UNNAMED else part.split
    facts = _as_any_script_reads(part.source, part.facts)
    labels = _labels(part.source, facts, num_classes, void)
    dataset = Dataset(name, node, Classes(None, node), source=part.source, facts=facts, labels=labels)
    if part.images is not None or part.source.reader == "yolo":  # Its names are paths, even of absent images.
        dataset = replace(dataset, images=part.images, image_folder=part.image_folder)
    if part.source.reader == "yolo":
        dataset = replace(dataset, labels=replace(labels, filtered=_left_out_by_ultralytics(part)))
    return Split(name, node, node["batch_size"], (dataset,), needed=name != "test")


def _left_out_by_ultralytics(part: Part) -> dict[str, NDArray[np.bool_]]:
    """Labels aren't lost with an image whose converted copy stands beside it."""
    images, files = part.facts.images, part.facts.files or ()
    used = {file for image, file in zip(images, files) if image.lower().endswith(ENDINGS_READ)}
    left_out = {
        "Ultralytics passes over their image for its extension": np.array([file not in used for file in files], bool)
    }
    if part.images is not None:
        status = part.images.status
        left_out["their image can't be found"] = status == ImageStatus.MISSING
        left_out["their image is empty or damaged"] = np.isin(status, [ImageStatus.EMPTY, ImageStatus.UNREADABLE])
    return left_out


def _as_any_script_reads(source: Source, facts: Facts) -> Facts:
    """A list's facts without the defects that only a framework minds. Raises if the file is no list of labels."""
    if source.reader not in ("label_list", "box_list"):
        return facts
    defects = {kind: defect for kind, defect in facts.defects.items() if kind not in READ_ANYWAY}
    unread = [defect for kind, defect in defects.items() if kind.startswith("list-")]
    if unread and not facts.images:
        raise refusal(source.path, f"no line is `path label` or a box list's, starting with {unread[0].examples[0]}")
    if "list-several-labels" in facts.defects:
        widths = set(np.bincount(facts.sample).tolist())
        if len(widths) == 1 or not any(1 < width < FEWEST_NUMBERS_IN_A_BOX for width in widths):
            example = facts.defects["list-several-labels"].examples[0]
            raise refusal(source.path, f"the numbers on {example} need not all be labels")
    if len(unread) == 1 and _is_header(unread[0]):
        return replace(facts, defects={}, complete=True)
    return replace(facts, defects=defects)


def _is_header(defect: Defect) -> bool:
    """Whether it is only in the first line, which names no file."""
    return defect.count == 1 and defect.line == 1 and "." not in defect.examples[0]


def _labels(source: Source, facts: Facts, num_classes: int, void: int | None) -> Labels:
    if source.reader in ("coco", "voc", "labelme", "cvat"):
        return _ranked_labels(facts, num_classes, void)
    of_value = [value if isinstance(value, int) else None for value in facts.values]
    return Labels(facts, of_value, tuple(name for _, name in facts.categories) or None, void=void)


def _ranked_labels(facts: Facts, num_classes: int, void: int | None) -> Labels:
    """The categories in use, numbered from 0. A script may number them in any way, so only their number counts."""
    used = {facts.values[value] for value in np.flatnonzero(np.bincount(facts.value)).tolist()} - {void}
    declared = dict(facts.categories) or {value: str(value) for value in sorted(used, key=str)}
    rank = {value: at for at, value in enumerate(value for value in declared if value in used)}
    parent_names = set(facts.empty_parents)
    parents = {value for value, name in declared.items() if name in parent_names and value not in used}
    names = tuple(name for value, name in declared.items() if value != void and value not in parents)
    return Labels(facts, [rank.get(value) for value in facts.values], names if num_classes < len(names) else None)

"""The job that annotations and a class count describe when there is no config, so that the label rules apply."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..config.loader import Config
from ..config.node import Node
from ..config.origins import Origins
from ..config.trace import Trace
from ..frameworks.generations.description import NO_FRAMEWORK
from ..model.facts import Facts
from ..model.job import Classes, Dataset, Framework, Head, Job, Split, Task
from ..model.labels import Labels
from ..model.sources import Source
from ..results import Location
from ..source.environment import Environment
from ..source.index import Index
from ..source.registry import Registry
from ..system.store import Store
from .detect import refusal

DESCRIPTIONS: dict[str, tuple[str, Task]] = {
    "coco": ("COCO", "detection"),
    "voc": ("VOC", "detection"),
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


def job_of(source: Source, facts: Facts, num_classes: int, void: int | None) -> Job:
    name, task = DESCRIPTIONS[source.reader]
    registry = Registry(Index(Environment(sys.executable, "", []), 3, Store(False)), "mmengine", [])
    root = Node(_Arguments(source.path, {"model": {"num_classes": num_classes}, "data": {}}, {}), registry)
    model, data = root["model"], root["data"]
    facts = _as_any_script_reads(source, facts)
    labels = _labels(source, facts, num_classes, void)
    dataset = Dataset("train", data, Classes(None, data), source=source, facts=facts, labels=labels)
    head = Head(model, model["num_classes"], when_smaller="training stops at the first of them, with a failed assert")
    split = Split("train", data, data["batch_size"], (dataset,))
    return Job(source.path, root, Framework(name, 0, NO_FRAMEWORK), task, (split,), (head,))


def _as_any_script_reads(source: Source, facts: Facts) -> Facts:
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
    is_header = [(defect.count, defect.line) for defect in unread] == [(1, 1)] and "." not in unread[0].examples[0]
    return replace(facts, defects={}, complete=True) if is_header else replace(facts, defects=defects)


def _labels(source: Source, facts: Facts, num_classes: int, void: int | None) -> Labels:
    """Ids and names may be numbered in any way, so only their number counts, and a background may add to it."""
    if source.reader in ("coco", "voc"):
        used = {facts.values[value] for value in np.flatnonzero(np.bincount(facts.value)).tolist()} - {void}
        declared = dict(facts.categories) or {value: str(value) for value in sorted(used, key=str)}
        rank = {value: at for at, value in enumerate(value for value in declared if value in used)}
        names = tuple(name for value, name in declared.items() if value != void)
        return Labels(facts, [rank.get(value) for value in facts.values], names if num_classes < len(names) else None)
    of_value = [value if isinstance(value, int) else None for value in facts.values]
    return Labels(facts, of_value, tuple(name for _, name in facts.categories) or None, void=void)

"""Reads mmengine's own annotation format: an object with `metainfo` and a `data_list`, as JSON or YAML."""

from __future__ import annotations

import json
import math
import os
import reprlib
from dataclasses import replace
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from ..model.facts import Facts, Flag
from ..model.sources import DataListSource
from .columns import Keys, as_value, is_number, printable
from .limits import JSON_BYTES, Unreadable, open_within
from .scanning import Scanning

# One image of the `data_list`, as the file has it.
Entry = Mapping[str, Any]
INSTANCE_KEYS = ("bbox", "bbox_label", "ignore_flag")


class Row(NamedTuple):
    sample: int
    label: int
    is_ignored: bool = False
    box: Any = None
    task: str = ""


def read(source: DataListSource, scanner: Scanning) -> Facts:
    if source.path.endswith((".pkl", ".pickle")) and os.path.isfile(source.path):
        return Facts(complete=False)  # Unpickling runs code, so it is left to the dry run.
    try:
        return _facts(_load(source.path), source)
    except (OSError, ValueError, RecursionError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))


def _load(path: str) -> Any:
    """The file's content, by the parser that mmengine chooses for its extension."""
    with open_within(path, JSON_BYTES) as file:
        text = file.read().decode()
    if path.endswith(".json"):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise Unreadable(f"invalid JSON: {error}", error.lineno) from None
    if not path.endswith((".yaml", ".yml")):
        raise Unreadable("its name must end in .json, .yaml, .yml, .pkl or .pickle")
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise Unreadable(f"invalid YAML: {' '.join(str(error).split())}") from None


def _facts(document: Any, source: DataListSource) -> Facts:
    if not isinstance(document, dict):
        raise Unreadable('it is not an object with "metainfo" and "data_list"')
    if not source.needs_metainfo:
        document.setdefault("metainfo", {})
    for key, kind in ("metainfo", dict), ("data_list", list):
        if not isinstance(document.get(key), kind):
            raise Unreadable(f'it has no "{key}" {"list" if kind is list else "object"}, which mmengine requires')
    entries, classes = document["data_list"], document["metainfo"].get("classes")
    images = [_image(entry, sample) for sample, entry in enumerate(entries)]
    names = classes if isinstance(classes, list) else []
    if source.allows_any_label:
        entries = [entry if _has_whole_labels(entry) else {} for entry in entries]
    rows_of = {"labels": _labels, "instances": _instances, "tasks": _task_labels}[source.rows]
    rows = [row for sample, entry in enumerate(entries) for row in rows_of(entry, sample)]
    labels = Keys()
    value = labels.of([row.label for row in rows])
    facts = Facts(
        unit="label",
        images=images,
        values=list(map(as_value, labels.index)),
        categories=list(enumerate(printable(name if isinstance(name, str) else _short(name)) for name in names)),
        sample=np.array([row.sample for row in rows], np.int32),
        value=value,
        complete=all(entries),
    )
    if source.rows == "instances":
        flags = np.array([Flag.IGNORE.value * row.is_ignored for row in rows], np.uint16)
        boxes = np.array([row.box for row in rows], np.float32).reshape(-1, 4)
        return replace(facts, unit="annotation", flags=flags, boxes=boxes)
    if source.rows == "tasks":
        tasks = Keys()
        tasks.of([printable(str(task)) for entry in entries for task in entry["gt_label"]])
        return replace(facts, tasks=list(tasks.index), task=tasks.of([row.task for row in rows]))
    has_label = np.array(["gt_label" in entry for entry in entries], bool)
    score_width = np.array([len(_listed(entry.get("gt_score", []))) for entry in entries], np.int32)
    return replace(facts, has_label=has_label, score_width=score_width)


def _has_whole_labels(entry: Entry) -> bool:
    return all(map(_is_whole, _listed(entry.get("gt_label", []))))


def _fault(sample: int, what: str) -> Unreadable:
    return Unreadable(f'entry {sample + 1:,} of "data_list" has {what}')


def _short(value: Any) -> str:
    """The start of the value's repr, since YAML's aliases can make a few lines stand for billions of items."""
    return reprlib.repr(value)[:40]


def _image(entry: Any, sample: int) -> str:
    if not isinstance(entry, dict) or not isinstance(entry.get("img_path"), str):
        raise _fault(sample, 'no "img_path"')
    return printable(entry["img_path"])


def _is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def _is_whole(value: Any) -> bool:
    return is_number(value) and float(value).is_integer()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _labels(entry: Entry, sample: int) -> Iterator[Row]:
    if "gt_label" not in entry:
        scores = enumerate(_listed(entry.get("gt_score", [])))
        yield from (Row(sample, label) for label, score in scores if isinstance(score, (int, float)) and score > 0)
    for label in _listed(entry.get("gt_label", [])):
        if not _is_whole(label):
            raise _fault(sample, f'a "gt_label" of {_short(label)}, which is no whole number')
        yield Row(sample, int(label))


def _task_labels(entry: Entry, sample: int) -> Iterator[Row]:
    """A row for each label of each task. Further tasks inside one, and values for its own handler, give none."""
    if not isinstance(entry.get("gt_label"), dict):
        raise _fault(sample, 'no "gt_label" that maps each task to its label')
    for task, given in entry["gt_label"].items():
        yield from (Row(sample, int(label), task=printable(str(task))) for label in _listed(given) if _is_whole(label))


def _instances(entry: Entry, sample: int) -> Iterator[Row]:
    for instance in _listed(entry.get("instances", [])):
        absent = [key for key in INSTANCE_KEYS if not isinstance(instance, dict) or key not in instance]
        if absent:
            raise _fault(sample, f'an instance with no "{absent[0]}"')
        box, label = instance["bbox"], instance["bbox_label"]
        label = int(label) if isinstance(label, str) and label.isdecimal() else label  # NumPy converts it.
        if not (isinstance(box, list) and len(box) == 4 and all(map(_is_finite, box))):
            raise _fault(sample, f'a "bbox" of {_short(box)}, which is not four numbers')
        if not _is_whole(label):
            raise _fault(sample, f'a "bbox_label" of {_short(label)}, which is no whole number')
        yield Row(sample, int(label), bool(instance["ignore_flag"]), box)

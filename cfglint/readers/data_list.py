"""Reads mmengine's own annotation format: an object with `metainfo` and a `data_list`, as JSON or YAML.

Options:
    labels: "instances" for a row for each of an image's boxes, and "tasks" for one for each label in a `gt_label` that
        maps tasks to labels. By default there is a row for each `gt_label`, or else each class in `gt_score` above 0.
    any_label: a `gt_label` that is no whole number is passed over, since the project's code may understand it.
    needs_metainfo: false if the file may lack it.

`extra["has_label"]` and `extra["score_width"]` tell what each image has; the width is 0 without a `gt_score`. With
tasks there are instead `extra["tasks"]`, their names, and `extra["task"]`, each row's index into those.
"""

from __future__ import annotations

import json
import math
import os
import reprlib
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from ..model.facts import Facts, Flag, Source
from .columns import Keys, as_value, is_number, printable
from .limits import JSON_BYTES, Unreadable, open_within
from .scanning import Scanning

INSTANCE_KEYS = ("bbox", "bbox_label", "ignore_flag")


class Row(NamedTuple):
    sample: int
    label: int
    is_ignored: bool = False
    box: Any = None
    task: str = ""


def read(source: Source, scanner: Scanning) -> Facts:
    if source.path.endswith((".pkl", ".pickle")) and os.path.isfile(source.path):
        return Facts(complete=False)  # Unpickling runs code, so it is left to the dry run.
    try:
        return _facts(_load(source.path), source.options)
    except (OSError, ValueError, RecursionError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))


def _load(path: str) -> Any:
    """mmengine chooses the parser by the extension."""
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


def _facts(document: Any, options: Mapping[str, Any]) -> Facts:
    if not isinstance(document, dict):
        raise Unreadable('it is not an object with "metainfo" and "data_list"')
    if not options.get("needs_metainfo", True):
        document.setdefault("metainfo", {})
    for key, kind in ("metainfo", dict), ("data_list", list):
        if not isinstance(document.get(key), kind):
            raise Unreadable(f'it has no "{key}" {"list" if kind is list else "object"}, which mmengine requires')
    entries, classes = document["data_list"], document["metainfo"].get("classes")
    form = options.get("labels")
    facts = Facts(unit="annotation" if form == "instances" else "label")
    facts.images = [_image(entry, sample) for sample, entry in enumerate(entries)]
    names = classes if isinstance(classes, list) else []
    facts.categories = list(enumerate(printable(name if isinstance(name, str) else _short(name)) for name in names))
    rows_of = _instances if form == "instances" else _task_labels if form == "tasks" else _labels
    if options.get("any_label"):
        entries = [entry if all(map(_is_whole, _listed(entry.get("gt_label", [])))) else {} for entry in entries]
        facts.complete = all(entries)
    rows, values = [row for sample, entry in enumerate(entries) for row in rows_of(entry, sample)], Keys()
    facts.sample, facts.value = np.array([row.sample for row in rows], np.int32), values.of([row.label for row in rows])
    facts.values = list(map(as_value, values.index))
    if form == "instances":
        facts.flags = np.array([Flag.IGNORE.value * row.is_ignored for row in rows], np.uint16)
        facts.boxes = np.array([row.box for row in rows], np.float32).reshape(-1, 4)
    elif form == "tasks":
        tasks = Keys()
        tasks.of([printable(str(task)) for entry in entries for task in entry["gt_label"]])
        facts.extra = {"task": tasks.of([row.task for row in rows]), "tasks": list(tasks.index)}
    else:
        facts.extra["has_label"] = np.array(["gt_label" in entry for entry in entries], bool)
        facts.extra["score_width"] = np.array([len(_listed(entry.get("gt_score", []))) for entry in entries], np.int32)
    return facts


def _fault(sample: int, what: str) -> Unreadable:
    return Unreadable(f'entry {sample + 1:,} of "data_list" has {what}')


def _short(value: Any) -> str:
    """YAML's aliases can make a few lines stand for billions of items."""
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


def _labels(entry: dict[str, Any], sample: int) -> Iterator[Row]:
    if "gt_label" not in entry:
        scores = enumerate(_listed(entry.get("gt_score", [])))
        yield from (Row(sample, label) for label, score in scores if isinstance(score, (int, float)) and score > 0)
    for label in _listed(entry.get("gt_label", [])):
        if not _is_whole(label):
            raise _fault(sample, f'a "gt_label" of {_short(label)}, which is no whole number')
        yield Row(sample, int(label))


def _task_labels(entry: dict[str, Any], sample: int) -> Iterator[Row]:
    """A task may hold further tasks, or something for a handler of its own. Those give no row."""
    if not isinstance(entry.get("gt_label"), dict):
        raise _fault(sample, 'no "gt_label" that maps each task to its label')
    for task, given in entry["gt_label"].items():
        yield from (Row(sample, int(label), task=printable(str(task))) for label in _listed(given) if _is_whole(label))


def _instances(entry: dict[str, Any], sample: int) -> Iterator[Row]:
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

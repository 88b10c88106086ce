"""Reads mmengine's own annotation format: an object with `metainfo` and a `data_list`, as JSON or YAML.

Options:
    labels: "instances" for a row for each of an image's boxes; by default, a row for each of its `gt_label`s.
"""

from __future__ import annotations

import json
import math
import os
import reprlib
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

import numpy as np

from .columns import Keys, as_value, is_number, printable
from .facts import Facts, Flag, Source
from .limits import JSON_BYTES, Unreadable, open_within

if TYPE_CHECKING:
    from .scanner import Scanner

INSTANCE_KEYS = ("bbox", "bbox_label", "ignore_flag")


class Row(NamedTuple):
    sample: int
    label: int
    is_ignored: bool = False
    box: Any = None


def read(source: Source, scanner: Scanner) -> Facts:
    if source.path.endswith((".pkl", ".pickle")) and os.path.isfile(source.path):
        return Facts(complete=False)  # Unpickling runs code, so it is left to the dry run.
    try:
        return _facts(_load(source.path), has_boxes=source.options.get("labels") == "instances")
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


def _facts(document: Any, has_boxes: bool) -> Facts:
    if not isinstance(document, dict):
        raise Unreadable('it is not an object with "metainfo" and "data_list"')
    for key, kind in ("metainfo", dict), ("data_list", list):
        if not isinstance(document.get(key), kind):
            raise Unreadable(f'it has no "{key}" {"list" if kind is list else "object"}, which mmengine requires')
    entries, classes = document["data_list"], document["metainfo"].get("classes")
    facts = Facts(unit="annotation" if has_boxes else "label")
    facts.images = [_image(entry, sample) for sample, entry in enumerate(entries)]
    names = classes if isinstance(classes, list) else []
    facts.categories = list(enumerate(printable(name if isinstance(name, str) else _short(name)) for name in names))
    rows_of = _instances if has_boxes else _labels
    rows, values = [row for sample, entry in enumerate(entries) for row in rows_of(entry, sample)], Keys()
    facts.sample, facts.value = np.array([row.sample for row in rows], np.int32), values.of([row.label for row in rows])
    facts.values = list(map(as_value, values.index))
    if has_boxes:
        facts.flags = np.array([Flag.IGNORE.value * row.is_ignored for row in rows], np.uint16)
        facts.boxes = np.array([row.box for row in rows], np.float32).reshape(-1, 4)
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


def _labels(entry: dict[str, Any], sample: int) -> Iterator[Row]:
    given = entry.get("gt_label", [])
    for label in given if isinstance(given, list) else [given]:
        if not _is_whole(label):
            raise _fault(sample, f'a "gt_label" of {_short(label)}, which is no whole number')
        yield Row(sample, int(label))


def _instances(entry: dict[str, Any], sample: int) -> Iterator[Row]:
    instances = entry.get("instances", [])
    for instance in instances if isinstance(instances, list) else [instances]:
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

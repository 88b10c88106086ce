"""Reads the YAML file that describes a YOLO dataset: its class names, and where each split is."""

from __future__ import annotations

import ntpath
import os
from typing import Mapping

from ...model.sources import YoloSource
from ..columns import printable
from ..limits import YOLO_CLASSES, YOLO_YAML_BYTES, Unreadable, read_within
from ..lines import as_whole_number
from .layout import is_present

# CVAT writes its subsets' own names, such as "Train" and "Validation".
SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
NOTHING = ("", "~", "null")


def splits_of(file: str) -> dict[str, YoloSource]:
    """The source of each split that it names, training first. Raises `OSError` or `Unreadable`."""
    document = _load(file)
    names, sources = _names(document), {}
    for key, split in SPLIT_KEYS.items():
        if key in document and split not in sources:
            first, *more = (_located(entry, file, document) for entry in _entries(key, document[key]))
            sources[split] = YoloSource(
                first, more=tuple(more), names=names, is_described=True, has_keypoints="kpt_shape" in document
            )
    if not sources:
        raise Unreadable("it has no `train`, `val` or `test`, which say where the images are")
    return sources


def _load(file: str) -> Mapping[str, object]:
    """The keys that have a value, in lower case. Every scalar is text, so that a class may be called `no`."""
    import yaml

    try:
        document = yaml.load(read_within(file, YOLO_YAML_BYTES), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Unreadable(f"invalid YAML: {error.problem}", line) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise Unreadable(f"invalid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise Unreadable("its YAML is nested deeper than Python's recursion limit") from None
    if not isinstance(document, dict):
        raise Unreadable("it has no keys, such as `train` and `names`")
    return {key.lower(): value for key, value in document.items() if value and value not in NOTHING}


def _names(document: Mapping[str, object]) -> tuple[str, ...]:
    names, stated = document.get("names"), document.get("nc")
    total = as_whole_number(stated) if isinstance(stated, str) else None
    if stated is not None and (total is None or not 0 < total <= YOLO_CLASSES):
        raise Unreadable(f"its `nc` is no whole number from 1 to {YOLO_CLASSES:,}")
    if names is None:
        if total is None:
            raise Unreadable("it has neither `names` nor `nc`")
        return tuple(f"class_{label}" for label in range(total))
    if isinstance(names, dict):
        by_label = {as_whole_number(key): name for key, name in names.items()}
        if by_label.keys() != set(range(len(names))):
            raise Unreadable(f"its {len(names):,} `names` are not numbered from 0 to {len(names) - 1:,}")
        names = [by_label[label] for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Unreadable("its `names` are neither a list of names nor lines such as `0: person`")
    if total is not None and total != len(names):
        raise Unreadable(f"it has `nc: {total}`, and {len(names):,} `names`")
    return tuple(map(printable, names))


def _entries(key: str, value: object) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str) and entry.isprintable() for entry in entries):
        raise Unreadable(f"its `{key}` is neither a path nor a list of paths")
    return list(map(str, entries))


def _located(entry: str, file: str, document: Mapping[str, object]) -> str:
    """The first place where an entry is, or else the likeliest.

    A relative `path` may start at a folder in Ultralytics' settings, so the file's own folder is tried too.
    Roboflow starts each entry with a `../` that Ultralytics takes off if it leads nowhere.
    """
    beside, root = os.path.dirname(file), _entries("path", document.get("path", ""))[0]
    if ntpath.splitdrive(entry)[0]:
        return entry
    roots = [root] if os.path.isabs(root) or ntpath.splitdrive(root)[0] else [os.path.join(beside, root), beside, root]
    spellings = [entry, entry[len("../") :]] if entry.startswith("../") else [entry]
    places = [os.path.normpath(os.path.join(start, spelling)) for start in roots for spelling in spellings]
    return next(filter(is_present, places), places[len(spellings) - 1])

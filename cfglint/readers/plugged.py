"""Turns what a plugin's reader yields into facts."""

from __future__ import annotations

import operator
import os
import sys
from typing import Mapping

import numpy as np

from ..model.extensions import Annotation
from ..model.facts import Facts
from ..model.sources import PluginSource
from ..source.extension import Extension
from ..system.blame import blaming
from ..system.stamps import code_in
from .boxes import corner_flags
from .columns import Keys
from .defects import Defects
from .limits import Unreadable, size_within
from .masks.reader import read_masks
from .scanning import Scanning


def source_for(reader: Extension, path: str, arguments: Mapping[str, object], masks: str) -> PluginSource:
    """The source that a plugin's reader reads. One that may not be cached gets a `code` that never comes again."""
    file = getattr(sys.modules.get(reader.function.__module__), "__file__", None)
    code = code_in(os.path.dirname(os.path.abspath(file))) if file and reader.cache else os.urandom(8).hex()
    return PluginSource(path, plugin=reader, code=f"{reader} {code}", arguments=arguments, masks=masks)


def read(source: PluginSource, scanner: Scanning) -> Facts:
    reader = source.plugin
    assert reader
    try:
        if not os.path.isdir(source.path):
            size_within(source.path, sys.maxsize)
    except (OSError, Unreadable) as error:
        return Facts.unreadable(source.path, error)
    with blaming(f"{reader} failed on {source.path}"):
        try:
            found = [_checked(item) for item in reader.function(source.path, **source.arguments)]
        except (Unreadable, UnicodeDecodeError) as error:
            return Facts.unreadable(source.path, error, getattr(error, "line", None))
    if not any(item.mask for item in found):
        return _labelled(found)
    files = [os.path.join(source.masks, item.mask or "") for item in found]
    return read_masks([item.image for item in found], files, Defects(), scanner)


def _checked(item: object) -> Annotation:
    if not isinstance(item, Annotation) or not isinstance(item.image, str):
        raise TypeError(f"it yielded {item!r}, which is no Annotation with the name of an image")
    label = item.label
    if label is not None and not isinstance(label, str):
        if not hasattr(label, "__index__"):
            raise TypeError(f"it yielded {item!r}, whose label is neither a whole number nor a name")
        label = operator.index(label)
    if item.box is None:
        return item._replace(label=label)
    x1, y1, x2, y2 = map(float, item.box)
    return item._replace(label=label, box=(x1, y1, x2, y2))


def _labelled(found: list[Annotation]) -> Facts:
    images, values = Keys(), Keys()
    images.of([item.image for item in found])
    rows = [item for item in found if item.label is not None]
    sample, value = images.of([row.image for row in rows]), values.of([row.label for row in rows])
    has_boxes = bool(rows) and all(row.box for row in rows)
    boxes = np.array([row.box for row in rows], np.float32) if has_boxes else None
    has_lines = all(row.line for row in rows)
    return Facts(
        images=list(images.index),
        values=list(values.index),
        sample=sample,
        value=value,
        flags=None if boxes is None else corner_flags(boxes),
        boxes=boxes,
        ids=np.array([row.line for row in rows], np.int64) if has_lines else None,
    )

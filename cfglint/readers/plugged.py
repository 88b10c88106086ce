"""Turns what a plugin's reader yields into facts."""

from __future__ import annotations

import operator
import os
import sys
from typing import Any

import numpy as np

from ..model.extensions import Annotation
from ..model.facts import Facts, Source
from ..source.extension import Extension
from ..system.blame import blaming
from ..system.stamps import code_in
from .columns import Keys
from .limits import Unreadable, size_within
from .masks.reader import add_masks
from .scanning import Scanning


def source_for(reader: Extension, path: str, arguments: dict[str, Any], masks: str) -> Source:
    """The plugin's code is among the options, so that a change to it is seen."""
    file = getattr(sys.modules.get(reader.function.__module__), "__file__", None)
    code = code_in(os.path.dirname(os.path.abspath(file))) if file and reader.cache else os.urandom(8).hex()
    return Source("plugged", path, {"code": f"{reader} {code}", "arguments": arguments, "masks": masks}, reader)


def read(source: Source, scanner: Scanning) -> Facts:
    reader = source.plugin
    assert reader
    try:
        if not os.path.isdir(source.path):
            size_within(source.path, sys.maxsize)
    except (OSError, Unreadable) as error:
        return Facts.unreadable(source.path, error)
    with blaming(f"{reader} failed on {source.path}"):
        try:
            found = [_checked(item) for item in reader.function(source.path, **source.options["arguments"])]
        except (Unreadable, UnicodeDecodeError) as error:
            return Facts.unreadable(source.path, error, getattr(error, "line", None))
    if not any(item.mask for item in found):
        return _labelled(found)
    facts = Facts(unit="pixel", images=[item.image for item in found])
    add_masks(facts, [os.path.join(source.options["masks"], item.mask or "") for item in found], scanner)
    return facts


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
    facts = Facts(sample=images.of([row.image for row in rows]), value=values.of([row.label for row in rows]))
    facts.images, facts.values = list(images.index), list(values.index)
    if rows and all(row.box for row in rows):
        facts.boxes = np.array([row.box for row in rows], np.float32)
    if all(row.line for row in rows):
        facts.ids = np.array([row.line for row in rows], np.int64)
    return facts

"""Reads lists with a line for each image: `path label`, or `path label label ...`.

A plain line is a name, one space and an integer. Any other is noted as a defect, and is still read where its meaning
is clear.
"""

from __future__ import annotations

import re

import numpy as np

from ...model.facts import Facts
from ...model.sources import LabelListSource
from ...system.names import Names
from ...system.optional import kernel
from ..defects import Defects
from ..limits import open_within
from ..lines import LIST_BYTES, as_label, as_whole_number, indexed, note_line, read_lines
from ..scanning import Scanning

# The name ends at the last extension that a separator follows, so it may hold spaces and commas of its own.
_NAME_AND_REST = re.compile(r"""["']?(.+\.[a-z][a-z0-9]{1,4})["']?([\s,;|]+)(.+)""", re.IGNORECASE)
_BLOCK = 1 << 16
_SEPARATORS = re.compile(r"""[\s,;|"'\[\]]+""")


def read(source: LabelListSource, scanner: Scanning) -> Facts:
    defects = Defects()
    try:
        if source.is_labelled and (facts := _read_plain(source.path)):
            scanner.skip_cache()  # It would be no quicker.
            return facts
        lines = read_lines(source.path, defects)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error)
    if source.is_labelled:
        return _read_labelled(lines, source.path, defects)
    return _read_names(lines, source.path, defects)


def _read_plain(path: str) -> Facts | None:
    """The facts, by the kernel. None unless each line is a name that ends in a letter, one space and digits."""
    if kernel is None:
        return None
    columns = names, bounds, labels = bytearray(), bytearray(8), bytearray()
    with open_within(path, LIST_BYTES) as file:
        while lines := file.read(_BLOCK) + file.readline(_BLOCK):
            found = len(lines) < 2 * _BLOCK and _is_utf8(lines) and kernel.split_labels(lines, len(names))
            if not found:
                return None
            for column, part in zip(columns, found):
                column += part
    images = Names(names, np.frombuffer(bounds, np.int64))
    values, value = indexed(np.frombuffer(labels, np.int32))
    return Facts(
        unit="label",
        images=images,
        values=values,
        sample=np.arange(len(images), dtype=np.int32),
        value=value,
        ids=np.arange(1, len(images) + 1, dtype=np.int64),
        may_repeat=kernel.may_repeat(names, len(images)),
    )


def _is_utf8(content: bytes) -> bool:
    return content.isascii() or content.decode(errors="ignore").encode() == content


def _read_names(lines: list[str], path: str, defects: Defects) -> Facts:
    images = [line for line in lines if line.strip()]
    if len(images) < len(lines):
        for number, line in enumerate(lines, 1):
            if not line.strip():
                note_line(defects, "list-blank-line", path, number, line)
    return Facts(unit="label", images=images, defects=defects.found())


def _read_labelled(lines: list[str], path: str, defects: Defects) -> Facts:
    is_complete = True
    names: list[str] = []
    labels: list[int] = []
    label_of: dict[str, int | None] = {}
    labels_in_line = np.ones(len(lines), np.int64)
    for line in lines:
        name, _, word = line.strip().rpartition(" ")
        label = label_of[word] if word in label_of else label_of.setdefault(word, as_label(word))
        if label is None or not name[-1:].isalpha():
            position = len(names)
            name, found, defect = _read_odd_line(line.strip(), name, label)
            labels += found
            labels_in_line[position] = len(found)
            if defect:
                note_line(defects, defect, path, position + 1, line)
                is_complete &= bool(found) or not line.strip()
        else:
            labels.append(label)
        names.append(name)
    is_sample = labels_in_line > 0
    images = names if is_sample.all() else [name for name, kept in zip(names, is_sample) if kept]
    values, value = indexed(labels)
    return Facts(
        unit="label",
        images=images,
        values=values,
        sample=np.repeat(np.arange(len(images), dtype=np.int32), labels_in_line[is_sample]),
        value=value,
        ids=np.repeat(np.arange(1, len(lines) + 1, dtype=np.int64), labels_in_line),
        defects=defects.found(),
        complete=is_complete,
        may_repeat=len(set(images)) < len(images),
    )


def _read_odd_line(line: str, plain_name: str, plain_label: int | None) -> tuple[str, list[int], str | None]:
    """The name, the labels and the defect of a line that may not be plain."""
    if not line:
        return "", [], "list-blank-line"
    match = _NAME_AND_REST.fullmatch(line)
    name, rest = (match[1], match[3]) if match else _split_at_last_gap(line)
    words = [word for word in _SEPARATORS.split(rest) if word]
    labels = [label for label in map(as_whole_number, words) if label is not None]
    if not labels or len(labels) < len(words):
        if plain_name and plain_label is not None:
            return plain_name, [plain_label], None
        return "", [], "list-label-not-integer" if words else "list-no-label"
    if len(labels) > 1:
        return name, labels, "list-several-labels"
    if as_label(words[0]) is None:
        return name, labels, "list-label-as-float"
    return name, labels, None if (name, labels[0]) == (plain_name, plain_label) else "list-separator"


def _split_at_last_gap(line: str) -> tuple[str, str]:
    """The name and what follows it, where the name has no extension or the line has no label."""
    if re.search(r"\.[a-zA-Z]\w{1,4}$", line):
        return line, ""
    name, *rest = line.rsplit(None, 1)
    return name, "".join(rest)

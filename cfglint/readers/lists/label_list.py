"""Reads lists with a line for each image: `path label`, or `path label label ...`.

A plain line is a name, one space and an integer. Any other is noted as a defect, and is still read where its meaning
is clear. With the option `labelled: false`, each line is only a name.

`extra["may_repeat"]` is false if no image is named twice.
"""

from __future__ import annotations

import re

import numpy as np

from ...model.facts import Facts, Source
from ...system.names import Names
from ...system.optional import kernel
from ..limits import open_within
from ..lines import LIST_BYTES, as_label, as_whole_number, note_line, read_lines, set_labels
from ..scanning import Scanning

# The name ends at the last extension that a separator follows, so it may hold spaces and commas of its own.
_NAME_AND_REST = re.compile(r"""["']?(.+\.[a-z][a-z0-9]{1,4})["']?([\s,;|]+)(.+)""", re.IGNORECASE)
_BLOCK = 1 << 16
_SEPARATORS = re.compile(r"""[\s,;|"'\[\]]+""")


def read(source: Source, scanner: Scanning) -> Facts:
    facts, is_labelled = Facts(unit="label"), source.options.get("labelled", True)
    try:
        if is_labelled and _read_plain(source.path, facts):
            scanner.skip_cache()  # It would be no quicker.
            return facts
        lines = read_lines(source.path, facts)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error)
    (_read_labelled if is_labelled else _read_names)(lines, source.path, facts)
    return facts


def _read_plain(path: str, facts: Facts) -> bool:
    """The quick way, if each line is a name that ends in a letter, one space and digits. False for any other list."""
    if kernel is None:
        return False
    columns = names, bounds, labels = bytearray(), bytearray(8), bytearray()
    with open_within(path, LIST_BYTES) as file:
        while lines := file.read(_BLOCK) + file.readline(_BLOCK):
            found = len(lines) < 2 * _BLOCK and _is_utf8(lines) and kernel.split_labels(lines, len(names))
            if not found:
                return False
            for column, part in zip(columns, found):
                column += part
    facts.images = Names(names, np.frombuffer(bounds, np.int64))
    count = len(facts.images)
    facts.sample, facts.ids = np.arange(count, dtype=np.int32), np.arange(1, count + 1, dtype=np.int64)
    set_labels(facts, np.frombuffer(labels, np.int32))
    facts.extra["may_repeat"] = kernel.may_repeat(names, count)
    return True


def _is_utf8(content: bytes) -> bool:
    return content.isascii() or content.decode(errors="ignore").encode() == content


def _read_names(lines: list[str], path: str, facts: Facts) -> None:
    facts.images = [line for line in lines if line.strip()]
    for number, line in enumerate(lines, 1) if len(facts.images) < len(lines) else ():
        if not line.strip():
            note_line(facts, "list-blank-line", path, number, line)


def _read_labelled(lines: list[str], path: str, facts: Facts) -> None:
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
                note_line(facts, defect, path, position + 1, line)
                facts.complete &= bool(found) or not line.strip()
        else:
            labels.append(label)
        names.append(name)
    is_sample = labels_in_line > 0
    facts.images = names if is_sample.all() else [name for name, kept in zip(names, is_sample) if kept]
    facts.sample = np.repeat(np.arange(len(facts.images), dtype=np.int32), labels_in_line[is_sample])
    facts.ids = np.repeat(np.arange(1, len(lines) + 1, dtype=np.int64), labels_in_line)
    set_labels(facts, labels)
    facts.extra["may_repeat"] = len(set(facts.images)) < len(facts.images)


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
    """For a name with no extension, or a line with no label."""
    if re.search(r"\.[a-zA-Z]\w{1,4}$", line):
        return line, ""
    name, *rest = line.rsplit(None, 1)
    return name, "".join(rest)

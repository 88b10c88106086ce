"""Reads lists with a line for each image: `path count x y w h label x y w h label ...`."""

from __future__ import annotations

import math

import numpy as np

from ...model.facts import Facts
from ...model.sources import BoxListSource
from ..defects import Defects
from ..lines import as_whole_number, indexed, note_line, read_lines
from ..scanning import Scanning

NUMBERS_IN_BOX = 5


def read(source: BoxListSource, scanner: Scanning) -> Facts:
    defects = Defects()
    try:
        lines = read_lines(source.path, defects)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error)
    images: list[str] = []
    labels: list[int] = []
    numbers: list[int] = []
    counts: list[int] = []
    for number, line in enumerate(lines, 1):
        parsed = parse_line(line)
        if parsed:
            images.append(parsed[0])
            labels += parsed[1]
            numbers.append(number)
            counts.append(len(parsed[1]))
        elif line.strip():
            note_line(defects, "list-box-count", source.path, number, line)
    values, value = indexed(labels)
    return Facts(
        unit="label",
        images=images,
        values=values,
        sample=np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        value=value,
        ids=np.repeat(np.array(numbers, np.int64), counts),
        defects=defects.found(),
        complete=not defects.counts["list-box-count"],
    )


def parse_line(line: str) -> tuple[str, list[int]] | None:
    """The image and the labels of a line, or None if its count doesn't match its numbers."""
    words = line.split()
    first_number = len(words)
    while first_number > 1 and _is_number(words[first_number - 1]):
        first_number -= 1
    # A name may end in a number of its own, as in "scan 12".
    start = first_number + (len(words) - first_number - 1) % NUMBERS_IN_BOX
    if start >= len(words) or as_whole_number(words[start]) != (len(words) - start) // NUMBERS_IN_BOX:
        return None
    if start > first_number and "." in words[first_number - 1]:
        return None
    found = [as_whole_number(word) for word in words[start + NUMBERS_IN_BOX :: NUMBERS_IN_BOX]]
    labels = [label for label in found if label is not None]
    return (" ".join(words[:start]), labels) if len(labels) == len(found) else None


def _is_number(word: str) -> bool:
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False

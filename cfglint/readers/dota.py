"""Reads DOTA labels: a text file for each image, with `x1 y1 x2 y2 x3 y3 x4 y4 class difficulty` on each line.

A line that starts with eight numbers gives a row, even if its class or difficulty is at fault. Any other line is only a
defect. A sample whose file can't be read is left out, and one whose file has no bytes is in the defect "dota-empty".
"""

from __future__ import annotations

import math
import os
from functools import partial
from typing import List, Tuple

import numpy as np

from ..model.facts import Facts, Flag
from ..model.sources import DotaSource
from .columns import Keys
from .defects import Defects
from .limits import DOTA_BYTES, DOTA_LINES, Unreadable
from .line_files import visit_lines
from .lines import EXCERPT_LENGTH, as_label
from .scanning import Failure, File, FileResult, Scanning

COORDINATES = 8
LARGEST_COORDINATE = 1e18  # Its square still fits the 32-bit floats in which boxes are trained.
HEADERS = ("imagesource:", "gsd:")
BYTE_ORDER_MARK = "\ufeff"


class LabelFile(FileResult):
    """
    Attributes:
        lines, names, difficulties: each object's line number, class and difficulty.
        coordinates: eight for each object.
        faults: each a defect's kind, its line's number, and the start of that line.
    """

    lines: List[int]
    names: List[str]
    difficulties: List[int]
    coordinates: List[float]
    faults: List[Tuple[str, int, str]]


def read(source: DotaSource, scanner: Scanning) -> Facts:
    try:
        names = sorted(name for name in os.listdir(source.path) if not name.startswith("."))
    except NotADirectoryError:
        return Facts.unreadable(source.path, Unreadable("it is no folder, and DOTA labels are a folder of .txt files"))
    except OSError as error:
        return Facts.unreadable(source.path, error)
    stems = [name[: -len(".txt")] for name in names if name.endswith(".txt")]
    if source.samples == "images" or (source.samples == "labels, else images" and not stems):
        return Facts(images=[name for name in names if name.endswith(source.image_suffix)])
    named = [os.path.join(source.path, f"{stem}.txt") for stem in stems]
    defects, images, files, parsed = Defects(), [], [], []
    for stem, file, content in zip(stems, named, scanner.map_files(read_label_file, named, LabelFile)):
        if isinstance(content, Failure):
            defects.add(content.defect, file, f"{file}: {content.reason}", content.line)
        else:
            images.append(stem + source.image_suffix)
            files.append(file)
            parsed.append(content)
    _note_faults(files, parsed, defects)
    classes = Keys()
    value = classes.of([name for content in parsed for name in content.names])
    corners = np.array([number for content in parsed for number in content.coordinates], np.float32).reshape(-1, 4, 2)
    starts, ends = corners.min(axis=1), corners.max(axis=1)
    return Facts(
        images=images,
        files=files,
        values=list(classes.index),
        sample=np.repeat(np.arange(len(parsed), dtype=np.int32), [len(content.lines) for content in parsed]),
        value=value,
        flags=np.where((ends - starts < 1).any(axis=1), Flag.TINY.value, 0).astype(np.uint16),
        boxes=np.hstack([starts, ends]),
        ids=np.array([line for content in parsed for line in content.lines], np.int64),
        defects=defects.found(),
        complete=len(parsed) == len(stems),
        corners=corners,
        difficulty=np.array([level for content in parsed for level in content.difficulties], np.int64),
    )


def read_label_file(file: File) -> LabelFile | Failure:
    content = LabelFile([], [], [], [], [])
    failure = visit_lines(file, partial(_add_line, content), "utf-8", DOTA_BYTES, DOTA_LINES)
    if failure is not None:
        return failure
    return content


def _add_line(content: LabelFile, number: int, line: str) -> None:
    fields = line.split(maxsplit=COORDINATES + 2)
    coordinates = _numbers(fields[:COORDINATES])
    if coordinates is None or len(coordinates) < COORDINATES:
        content.faults.append((_why_no_polygon(line, coordinates), number, _excerpt(line)))
        return
    name, level, *_ = *fields[COORDINATES:], "", ""
    difficulty = as_label(level)
    if difficulty is None:
        content.faults.append(("dota-difficulty" if name else "dota-class", number, _excerpt(line)))
    content.lines.append(number)
    content.names.append(name)
    content.difficulties.append(difficulty or 0)
    content.coordinates += coordinates


def _numbers(fields: list[str]) -> list[float] | None:
    """The fields as numbers; None if any is no number, or is one that no box can have."""
    try:
        numbers = list(map(float, fields))
    except ValueError:
        return None
    return numbers if math.hypot(*numbers) < LARGEST_COORDINATE else None


def _why_no_polygon(line: str, coordinates: list[float] | None) -> str:
    """The kind of defect of a line that doesn't start with eight numbers."""
    if coordinates is not None:
        return "dota-short-line" if coordinates else "dota-blank-line"
    if line.startswith(BYTE_ORDER_MARK):
        return "dota-byte-order-mark"
    return "dota-header" if line.startswith(HEADERS) else "dota-coordinates"


def _excerpt(line: str) -> str:
    return line.rstrip("\n")[:EXCERPT_LENGTH]


def _note_faults(files: list[str], parsed: list[LabelFile], defects: Defects) -> None:
    first_row = 0
    for sample, (file, content) in enumerate(zip(files, parsed)):
        if not content.lines and not content.faults:
            defects.add("dota-empty", file, file, sample=sample)
        if content.faults:
            row_of_line = {line: row for row, line in enumerate(content.lines, first_row)}
            for kind, line, text in content.faults:
                defects.add(kind, file, f"line {line:,} of {file} is {text!r}", line, sample, row_of_line.get(line))
        first_row += len(content.lines)

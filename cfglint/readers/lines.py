"""What the readers of text lists share: decoding, and turning labels into rows."""

from __future__ import annotations

import codecs
import io
from typing import Any, Sequence

import numpy as np
from numpy.typing import NDArray

from .defects import Defects
from .limits import read_within

LIST_BYTES = 8 << 30
LABEL_LIMIT = 2**61
SMALL_LABELS = 1 << 20
EXCERPT_LENGTH = 80


def read_lines(path: str, defects: Defects) -> list[str]:
    """The lines as they were meant, without their ends. What a framework's loader would misread is a defect."""
    content = read_within(path, LIST_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        defects.add("list-encoding", path, "it is in UTF-16", 1)
        encoding, errors = "utf-16", "replace"
    else:
        _check_utf8(content, path, defects)
        encoding, errors = "utf-8-sig", "surrogateescape"
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, errors).read().split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _check_utf8(content: bytes, path: str, defects: Defects) -> None:
    if b"\0" in content:
        raise ValueError("it is no text in UTF-8: it holds zero bytes")
    if content.startswith(codecs.BOM_UTF8):
        defects.add("list-byte-order-mark", path, "line 1", 1)
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        defects.add("list-encoding", path, f"line {line:,} holds the byte {content[error.start]:#x}", line)


def note_line(defects: Defects, kind: str, path: str, number: int, line: str) -> None:
    shown = line if len(line) <= EXCERPT_LENGTH else "..." + line[-EXCERPT_LENGTH:]
    defects.add(kind, path, f"line {number:,} ({shown!r})", number)


def as_label(word: str) -> int | None:
    """The integer that `int` reads from a word, if it fits the arrays."""
    try:
        label = int(word)
    except ValueError:
        return None
    return label if abs(label) < LABEL_LIMIT else None


def as_whole_number(word: str) -> int | None:
    """As `as_label`, and also from the likes of "3.0" and "3e0"."""
    try:
        number = float(word)
    except ValueError:
        return None
    return as_label(str(int(number))) if number.is_integer() else None


def indexed(labels: Sequence[int] | NDArray[np.integer[Any]]) -> tuple[list[int], NDArray[np.int32]]:
    """The distinct labels in order, and each label's index into those. Small labels, the usual kind, need no sort."""
    array = labels if isinstance(labels, np.ndarray) else np.array(labels, np.int64)
    if len(array) and 0 <= array.min() <= array.max() < SMALL_LABELS:
        is_used = np.zeros(array.max() + 1, bool)
        is_used[array] = True
        distinct, position = np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[array]
    else:
        distinct, position = np.unique(array, return_inverse=True)
    return distinct.tolist(), position.astype(np.int32, copy=False)

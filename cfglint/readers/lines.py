"""What the readers of text lists share: decoding, and turning labels into rows."""

from __future__ import annotations

import codecs
from typing import Any, Sequence

import numpy as np
from numpy.typing import NDArray

from ..model.facts import Facts
from .limits import read_within

LIST_BYTES = 8 << 30
LABEL_LIMIT = 2**61
SMALL_LABELS = 1 << 20
EXCERPT_LENGTH = 80


def read_lines(path: str, facts: Facts) -> list[str]:
    """Without their ends."""
    lines = _read_text(path, facts).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _read_text(path: str, facts: Facts) -> str:
    """Every line end becomes a line feed. What a plain UTF-8 reader would trip on is noted in `facts`."""
    content = read_within(path, LIST_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        facts.add_defect("list-encoding", path, "it is in UTF-16", 1)
        text = content.decode("utf-16", "replace")
    elif b"\0" in content:
        raise ValueError("it is no text in UTF-8: it holds zero bytes")
    else:
        text = _from_utf8(content, path, facts)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _from_utf8(content: bytes, path: str, facts: Facts) -> str:
    if content.startswith(codecs.BOM_UTF8):
        facts.add_defect("list-byte-order-mark", path, "line 1", 1)
        content = content[len(codecs.BOM_UTF8) :]
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        facts.add_defect("list-encoding", path, f"line {line:,} holds the byte {content[error.start]:#x}", line)
        return content.decode(errors="surrogateescape")


def note_line(facts: Facts, kind: str, path: str, number: int, line: str) -> None:
    shown = line if len(line) <= EXCERPT_LENGTH else "..." + line[-EXCERPT_LENGTH:]
    facts.add_defect(kind, path, f"line {number:,} ({shown!r})", number)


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


def set_labels(facts: Facts, labels: Sequence[int] | NDArray[np.integer[Any]]) -> None:
    """Give `facts` a row for each label. Small labels, the usual kind, need no sorting."""
    array = labels if isinstance(labels, np.ndarray) else np.array(labels, np.int64)
    if len(array) and 0 <= array.min() <= array.max() < SMALL_LABELS:
        is_used = np.zeros(array.max() + 1, bool)
        is_used[array] = True
        distinct, position = np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[array]
    else:
        distinct, position = np.unique(array, return_inverse=True)
    facts.values, facts.value = [*distinct.tolist()], position.astype(np.int32, copy=False)

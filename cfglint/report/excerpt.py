"""The line of source that a finding points at."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import islice

from ..results import Location
from ..system.printable import printable

LONGEST_SHOWN = 140
LARGEST_FILE = 16 << 20


@dataclass(frozen=True)
class Excerpt:
    """A line in three printable parts, of which the middle one is marked."""

    before: str
    marked: str
    after: str


def excerpt(location: Location) -> Excerpt | None:
    if not location.file or not location.line or not os.path.isfile(location.file):
        return None
    try:
        if os.path.getsize(location.file) > LARGEST_FILE:
            return None
        with open(location.file, encoding="utf-8", errors="replace") as file:
            line = next(islice(file, location.line - 1, None), "").rstrip()
    except OSError:
        return None
    if not line:
        return None
    start = location.column - 1 if location.column else len(line) - len(line.lstrip())
    end = location.end_column - 1 if location.end_column else start + 1 if location.column else len(line)
    before, marked, after = line[:start], line[start:end], line[end:]
    if len(line) > LONGEST_SHOWN:
        third = LONGEST_SHOWN // 3
        before = "..." + before[-third:] if len(before) > third else before
        marked, after = (marked[: 2 * third], "...") if len(marked) > 2 * third else (marked, after)
        after = after[:third] + "..." if len(after) > third else after
    return Excerpt(*(printable(part.replace("\t", "    ")) for part in (before, marked, after)))

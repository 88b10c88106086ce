"""How large an annotation file may be. Each limit is far above real data; see docs/performance.md."""

from __future__ import annotations

import os
import stat
from typing import BinaryIO

JSON_BYTES = 32 << 30
JSON_RECORD_BYTES = 64 << 20
JSON_DEPTH = 500
XML_BYTES = 16 << 20
XML_DEPTH = 10_000
DOTA_BYTES = 32 << 20
DOTA_LINES = 500_000
YOLO_BYTES = 32 << 20
YOLO_LINES = 500_000
YOLO_LIST_BYTES = 1 << 30
YOLO_YAML_BYTES = 1 << 20
YOLO_CLASSES = 100_000
LABELME_BYTES = 256 << 20
CVAT_BYTES = 4 << 30


class Unreadable(ValueError):
    """A file that can't be read, with the reason in words that follow its name."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class TooLarge(Unreadable):
    """A file past one of cfglint's own limits, which the job may still read."""


def megabytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MB"


def open_within(path: str, limit: int) -> BinaryIO:
    """Open an ordinary file of at most `limit` bytes. A pipe or a device might never end."""
    size_within(path, limit)
    return open(path, "rb")


def read_within(path: str, limit: int) -> bytes:
    """All of such a file, in half the system calls of a file object."""
    size, parts = size_within(path, limit), []
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while part := os.read(descriptor, size + 1):
            parts.append(part)
            if len(part) == size:
                break
    finally:
        os.close(descriptor)
    return b"".join(parts)


def size_within(path: str, limit: int) -> int:
    """The size of an ordinary file of at most `limit` bytes. Anything else is `Unreadable`."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("it is a folder, not a file" if stat.S_ISDIR(status.st_mode) else "it is no ordinary file")
    if status.st_size > limit:
        raise TooLarge(f"its {megabytes(status.st_size)} are over the limit of {megabytes(limit)}")
    return status.st_size

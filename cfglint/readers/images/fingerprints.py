"""Tells files apart: most by a few of their bytes, and the rest by all of them."""

from __future__ import annotations

import hashlib
import os
import struct
import sys
from typing import IO

from ...system.optional import zlib
from ..limits import Unreadable
from ..scanning import Failure, File, FileResult

# The kernel works out the same number, from the same bytes.
TAIL, MIXER = 64, 0x9E3779B97F4A7C15
MIDDLE = 1 << 14
JPEG_END = b"\xff\xd9"
CHUNK = 1 << 20


class Digest(FileResult):
    sha256: bytes


def fingerprint(file: IO[bytes], is_png: bool) -> int:
    """A number above 0 that equal files share, and that others seldom do.

    The length and last bytes of a PNG or a plain JPEG depend on the whole picture. Other files may all have one length,
    and end in a black border, in padding or in the same tags, so their middle counts too.
    """
    mixed = size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - TAIL))
    tail = file.read(TAIL)
    words = list(struct.unpack(f"={TAIL // 8}Q", tail.ljust(TAIL, b"\0")))
    if not is_png and not tail.endswith(JPEG_END):
        file.seek(max(0, size - MIDDLE) // 2)
        words.append(zlib.crc32(file.read(MIDDLE)))
    for word in words:
        mixed = (mixed ^ word) * MIXER % 2**64
        mixed ^= mixed >> 32
    return mixed >> 1 | 1


def digest_of(file: File) -> Digest | Failure:
    digest = hashlib.sha256()
    try:
        with file.open(sys.maxsize) as stream:
            while chunk := stream.read(CHUNK):
                digest.update(chunk)
    except OSError as error:
        return Failure.of(error)
    except Unreadable as error:
        return Failure("unreadable", str(error))
    return Digest(digest.digest())

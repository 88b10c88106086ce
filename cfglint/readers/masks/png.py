"""Counts the values in a one-channel PNG with the C kernel. Whatever is unusual is left to Pillow."""

from __future__ import annotations

import struct
from typing import Iterator, NamedTuple

from ...system.optional import kernel, zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, PALETTE = 0, 3
DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}
# The whole image is inflated at once. Past this size Pillow starts to suspect a decompression bomb.
MOST_PIXELS = 89_000_000
# The chunks that can't make Pillow refuse a file or read it differently, with their length where it is fixed.
HARMLESS = {b"pHYs": 9, b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"tIME": 7, b"bKGD": None, b"sBIT": None, b"tEXt": None}


class PngCounts(NamedTuple):
    """`counts` has the samples as stored, in order: palette indices, and greys not yet scaled to 8 bits."""

    width: int
    height: int
    depth: int
    colour_type: int
    counts: dict[int, int]
    palette: bytes


def decoder() -> str:
    return "Pillow" if kernel is None else "C kernel"


def count_png(data: bytes) -> PngCounts | None:
    """The counts of a flawless grey or palette PNG without interlacing or transparency, by the kernel; else None."""
    if kernel is None or not data.startswith(SIGNATURE):
        return None
    try:
        return _count(data)
    except (ValueError, struct.error, zlib.error):
        return None


def _count(data: bytes) -> PngCounts | None:
    chunks = list(_chunks(data))
    essential = [
        (kind, body) for kind, body in chunks if kind not in HARMLESS or HARMLESS[kind] not in (None, len(body))
    ]
    width, height, depth, colour_type, *methods = struct.unpack(">II5B", chunks[0][1])
    if depth not in DEPTHS.get(colour_type, ()) or any(methods) or not 0 < width * height <= MOST_PIXELS:
        return None
    stream = [body for kind, body in chunks if kind == b"IDAT"]
    opening = [b"IHDR", b"PLTE"] if colour_type == PALETTE else [b"IHDR"]
    if [kind for kind, _ in essential] != [*opening, *[b"IDAT"] * len(stream), b"IEND"] or chunks[0][0] != b"IHDR":
        return None
    palette = essential[1][1] if colour_type == PALETTE else b""
    is_split = b"IDAT" * len(stream) not in b"".join(kind for kind, _ in chunks)
    if is_split or len(palette) % 3 or len(palette) > 3 * 256:
        return None
    inflater = zlib.decompressobj()
    rows = inflater.decompress(b"".join(stream), height * (1 + (width * depth + 7) // 8) + 1)
    if not inflater.eof:
        return None
    return PngCounts(width, height, depth, colour_type, kernel.count_rows(rows, width, height, depth), palette)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        body = data[at + 8 : at + 8 + length]
        if struct.unpack_from(">I", data, at + 8 + length)[0] != zlib.crc32(body, zlib.crc32(kind)):
            raise ValueError("wrong checksum")
        yield kind, body
        at += length + 12

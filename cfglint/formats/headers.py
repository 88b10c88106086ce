"""Reads one image's header as the frameworks' loader, OpenCV, sees the file: by its content, whatever its name."""

from __future__ import annotations

import enum
import os
import stat
import struct
import warnings
from typing import IO, Any, NamedTuple

from .png import SIGNATURE

BLOCK = 4096
EXIF_ORIENTATION = 0x0112
JPEG_START = b"\xff\xd8\xff"
JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
JPEG_PROGRESSIVE = {0xC2, 0xCA}
JPEG_WITHOUT_LENGTH = {0x00, 0x01, *range(0xD0, 0xD9)}
PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# What every OpenCV reads, in Pillow's words. Whether a build reads GIF or AVIF depends on its age.
COMMON_FORMATS = {"JPEG", "MPO", "PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000", "SUN"}
COMMON_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
TIFF_STARTS = (b"II*\0", b"MM\0*")
# BigTIFF, OpenEXR, Radiance, PAM, PFM and JPEG XL: OpenCV may read what Pillow doesn't.
RARE_STARTS = (b"II+\0", b"MM\0+", b"v/1\x01", b"#?R", b"P7", b"PF", b"Pf", b"\xff\x0a", b"\0\0\0\x0cJXL ")


class ImageStatus(enum.IntEnum):
    """
    Attributes:
        UNKNOWN: a file of a kind that cfglint doesn't read, and that the job's loader still may.
        TRUNCATED: a JPEG that is cut short. Pillow refuses it; OpenCV up to 4.10 fills the rest with grey.
    """

    OK = 0
    MISSING = 1
    EMPTY = 2
    UNREADABLE = 3
    UNKNOWN = 4
    TRUNCATED = 5


class Header(NamedTuple):
    status: ImageStatus
    width: int = 0
    height: int = 0
    channels: int = 0
    orientation: int = 1


def read_header(path: str, decode: bool = False) -> Header:
    """Raises OSError if the file is there and can't be read."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return Header(ImageStatus.MISSING)
    if not stat.S_ISREG(status.st_mode):
        return Header(ImageStatus.UNREADABLE)
    if not status.st_size:
        return Header(ImageStatus.EMPTY)
    with open(path, "rb") as file:
        start = file.read(len(SIGNATURE))
        read = _jpeg if start.startswith(JPEG_START) else _png if start == SIGNATURE else None
        try:
            header = read(file) if read else _by_pillow(file, decode)
        except (struct.error, KeyError, EOFError):
            return Header(ImageStatus.UNREADABLE)
        sides = header.width, header.height
        if max(sides) >= 2**31 or (header.status == ImageStatus.OK and min(sides) <= 0):
            return Header(ImageStatus.UNREADABLE)
        if read and decode and header.status == ImageStatus.OK:
            return header._replace(status=_by_pillow(file, decode).status)
        return header


def _jpeg(file: IO[bytes]) -> Header:
    file.seek(2)
    frame, orientation = None, None
    while (marker := _next_marker(file)) != 0xDA:
        if marker in JPEG_WITHOUT_LENGTH:
            continue
        (length,) = struct.unpack(">H", file.read(2))
        body = file.read(max(0, length - 2))
        if marker in JPEG_FRAMES:
            frame = (marker, *struct.unpack_from(">xHHB", body))
        elif marker == 0xE1 and orientation is None and body.startswith(b"Exif\0\0"):
            orientation = _orientation(body[6:])
    if frame is None or not 0 < frame[3] <= 4:
        return Header(ImageStatus.UNREADABLE)
    kind, height, width, channels = frame
    cut = ImageStatus.UNREADABLE if kind in JPEG_PROGRESSIVE else ImageStatus.TRUNCATED
    return Header(ImageStatus.OK if _has_end(file, b"\xff\xd9") else cut, width, height, channels, orientation or 1)


def _next_marker(file: IO[bytes]) -> int:
    """Like libjpeg, this passes over stray bytes between segments."""
    previous = b""
    while byte := file.read(1):
        if previous == b"\xff" and byte != b"\xff":
            return byte[0]
        previous = byte
    raise EOFError


def _png(file: IO[bytes]) -> Header:
    length, kind, width, height, colour_type = struct.unpack(">I4sIIxB7x", file.read(25))
    if (length, kind) != (13, b"IHDR"):
        return Header(ImageStatus.UNREADABLE)
    orientation = 1
    while kind != b"IDAT":
        length, kind = struct.unpack(">I4s", file.read(8))
        if not kind[0]:
            return Header(ImageStatus.UNREADABLE)
        body = file.tell()
        if kind == b"eXIf":
            orientation = _orientation(file.read(min(length, 1 << 16)))
        file.seek(body if kind == b"IDAT" else body + length + 4)
    status = ImageStatus.OK if _has_end(file, b"IEND\xaeB`\x82") else ImageStatus.UNREADABLE
    return Header(status, width, height, PNG_CHANNELS[colour_type], orientation)


def _has_end(file: IO[bytes], mark: bytes) -> bool:
    """Whether the mark comes anywhere after this point. Cameras and editors append their own data to it."""
    start, size = file.tell(), file.seek(0, os.SEEK_END)
    for end in range(size, start, -BLOCK):
        file.seek(max(start, end - BLOCK))
        if mark in file.read(BLOCK + len(mark)):
            return True
    return False


def _orientation(exif: bytes) -> int:
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (table,) = struct.unpack_from(order + "I", exif, 4)
        for entry in range(struct.unpack_from(order + "H", exif, table)[0]):
            tag, value = struct.unpack_from(order + "H6xH", exif, table + 2 + 12 * entry)
            if tag == EXIF_ORIENTATION:
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1


def _by_pillow(file: IO[bytes], decode: bool) -> Header:
    from PIL import Image

    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image = Image.open(file)
            if image.format not in COMMON_FORMATS:
                return Header(ImageStatus.UNKNOWN)
            if _pixels_end(image) > size:
                return Header(ImageStatus.UNREADABLE)
            width, height = _upright_size(image)
            if decode:
                image.load()
            return Header(ImageStatus.OK, width, height, len(image.getbands()))
        except (Image.DecompressionBombError, MemoryError):
            return Header(ImageStatus.UNKNOWN)
        except Exception:  # Pillow's decoders raise many kinds.
            return Header(_refused(file, size))


def _upright_size(image: Any) -> tuple[int, int]:
    """A TIFF decoder applies the orientation itself. Pillow's own size shows that only from release 11."""
    if image.format != "TIFF":
        return image.width, image.height
    width, height, orientation = image.tag_v2[256], image.tag_v2[257], image.tag_v2.get(274, 1)
    return (height, width) if orientation in (5, 6, 7, 8) else (width, height)


def _pixels_end(image: Any) -> int:
    """Where the header says that the pixels end, in the formats whose header alone satisfies Pillow."""
    if image.format == "TIFF":
        tags = image.tag_v2
        offsets, lengths = tags.get(273) or tags.get(324, ()), tags.get(279) or tags.get(325, ())  # Strips or tiles.
        return max(map(sum, zip(offsets, lengths)), default=0)
    if image.format == "BMP" and image.tile[0][0] == "raw":
        _, _, offset, (_, stride, _) = image.tile[0]
        return int(offset + stride * image.height)
    return 0


def _refused(file: IO[bytes], size: int) -> ImageStatus:
    """Whether a file that Pillow refuses is broken, or only of a kind that Pillow doesn't read."""
    file.seek(0)
    start = file.read(12)
    if start.startswith(TIFF_STARTS):  # Pillow reads few of the layouts that satellites and microscopes write.
        is_broken = int.from_bytes(start[4:8], "little" if start[:1] == b"I" else "big") >= size
    else:
        is_rare = start.startswith(RARE_STARTS) or start[4:12] == b"ftypavif"
        is_common = start.startswith((JPEG_START, SIGNATURE)) or str(file.name).lower().endswith(COMMON_SUFFIXES)
        is_broken = is_common and not is_rare
    return ImageStatus.UNREADABLE if is_broken else ImageStatus.UNKNOWN

"""Reads one image's header as the frameworks' loader, OpenCV, sees the file: by its content, whatever its name."""

from __future__ import annotations

import os
import stat
import struct
import threading
import warnings
import zlib
from contextlib import contextmanager, suppress
from typing import IO, Any, Iterator, NamedTuple

from ...model.images import ImageStatus, ImageTrait
from ..masks.png import PALETTE, SIGNATURE
from .fingerprints import JPEG_END, fingerprint

BLOCK = 4096
EXIF_ORIENTATION = 0x0112
EXIF_PREFIX = b"Exif\0\0"
PADDING = bytes(32)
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
_PILLOW = threading.Lock()


class Header(NamedTuple):
    status: ImageStatus
    width: int = 0
    height: int = 0
    channels: int = 0
    orientation: int = 1
    trait: ImageTrait = ImageTrait.NONE
    is_blank: bool = False

    def turned(self, exif: bytes, trait: ImageTrait) -> Header:
        """This header with the orientation of an EXIF block, which only in a JPEG should come with its prefix."""
        has_prefix = exif.startswith(EXIF_PREFIX)
        orientation = _orientation(exif[len(EXIF_PREFIX) :] if has_prefix else exif)
        if orientation == 1:
            return self
        return self._replace(orientation=orientation, trait=ImageTrait.EXIF_WITH_PREFIX if has_prefix else trait)


def read_header(path: str, decode: bool = False) -> Header:
    """The image's header. Raises OSError if the file is there and can't be read."""
    return read_image(path, decode)[0]


def read_image(path: str, decode: bool = False) -> tuple[Header, int]:
    """The header and the file's fingerprint, which is 0 if no loader can read it."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return Header(ImageStatus.MISSING), 0
    if not stat.S_ISREG(status.st_mode):
        return Header(ImageStatus.UNREADABLE), 0
    if not status.st_size:
        return Header(ImageStatus.EMPTY), 0
    with open(path, "rb") as file:
        start = file.read(len(SIGNATURE))
        header = _header(file, start, decode)
        if header.status == ImageStatus.UNREADABLE:
            return header, 0
        return header, fingerprint(file, is_png=start == SIGNATURE)


def _header(file: IO[bytes], start: bytes, decode: bool) -> Header:
    read = _jpeg if start.startswith(JPEG_START) else _png if start == SIGNATURE else None
    try:
        header = read(file) if read else _by_pillow(file, decode)
        if start.startswith(TIFF_STARTS) and header.status != ImageStatus.UNREADABLE:
            header = header._replace(trait=_tiff_trait(file))
    except (struct.error, KeyError, EOFError):
        return Header(ImageStatus.UNREADABLE)
    sides = header.width, header.height
    if max(sides) >= 2**31 or (header.status == ImageStatus.OK and min(sides) <= 0):
        return Header(ImageStatus.UNREADABLE)
    if read and decode and header.status == ImageStatus.OK:
        decoded = _by_pillow(file, decode)
        return header._replace(status=decoded.status, is_blank=decoded.is_blank)
    return header


def _jpeg(file: IO[bytes]) -> Header:
    file.seek(2)
    frame, exif, trait = None, None, ImageTrait.NONE
    while (marker := _next_marker(file)) != 0xDA:
        if marker in JPEG_WITHOUT_LENGTH:
            continue
        (length,) = struct.unpack(">H", file.read(2))
        body = file.read(max(0, length - 2))
        if marker in JPEG_FRAMES:
            frame = (marker, *struct.unpack_from(">xHHB", body))
        elif marker == 0xE1 and exif is None and body.startswith(EXIF_PREFIX):
            exif = body[len(EXIF_PREFIX) :]
        elif marker == 0xE1 and exif is None:
            trait = ImageTrait.EXIF_AFTER_XMP
    if frame is None or not 0 < frame[3] <= 4:
        return Header(ImageStatus.UNREADABLE)
    kind, height, width, channels = frame
    header = Header(ImageStatus.OK, width, height, channels).turned(exif or b"", trait)
    if _has_end(file, JPEG_END):
        return header
    if kind in JPEG_PROGRESSIVE:
        return header._replace(status=ImageStatus.UNREADABLE)
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(PADDING)))
    trait = header.trait if file.read() == PADDING else ImageTrait.CUT_SHORT
    return header._replace(status=ImageStatus.TRUNCATED, trait=trait)


def _next_marker(file: IO[bytes]) -> int:
    """The code of the next JPEG marker. Like libjpeg, this passes over stray bytes between segments."""
    previous = b""
    while byte := file.read(1):
        if previous == b"\xff" and byte != b"\xff":
            return byte[0]
        previous = byte
    raise EOFError


def _png(file: IO[bytes]) -> Header:
    length, kind, width, height, colour_type = struct.unpack(">I4sIIxB7x", file.read(25))
    if (length, kind) != (13, b"IHDR") or not _checksum_holds(file, len(SIGNATURE), length):
        return Header(ImageStatus.UNREADABLE)
    exif = b""
    while kind != b"IDAT":
        length, kind = struct.unpack(">I4s", file.read(8))
        if not kind[0]:
            return Header(ImageStatus.UNREADABLE)
        body = file.tell()
        if kind == b"eXIf":
            exif = exif or file.read(min(length, 1 << 16))
        elif kind == b"PLTE" and colour_type == PALETTE and not _checksum_holds(file, body - 8, length):
            return Header(ImageStatus.UNREADABLE)
        file.seek(body if kind == b"IDAT" else body + length + 4)
    header = Header(ImageStatus.OK, width, height, PNG_CHANNELS[colour_type])
    if not _has_end(file, b"\0\0\0\0IEND"):  # Newer builds of OpenCV overlook a wrong checksum here.
        return header._replace(status=ImageStatus.UNREADABLE)
    return header.turned(exif or _exif_after_pixels(file, body - 8, length), ImageTrait.EXIF_IN_PNG)


def _checksum_holds(file: IO[bytes], chunk: int, length: int) -> bool:
    """Whether the short PNG chunk at this offset has the right checksum. It leaves the file at the chunk's end."""
    file.seek(chunk + 4)
    return zlib.crc32(file.read(4 + min(length, BLOCK))).to_bytes(4, "big") == file.read(4)


def _exif_after_pixels(file: IO[bytes], first: int, length: int) -> bytes:
    """The EXIF block that follows a PNG's pixels, whose `first` chunk has this `length`; empty if there is none."""
    # Writers cut the pixels into chunks of one length, so the walk tries to start where the last would be.
    size = file.seek(0, os.SEEK_END)
    last = first + max(0, size - 13 - first) // (length + 12) * (length + 12)
    file.seek(last + 4)
    file.seek(last if file.read(4) == b"IDAT" else first)
    while len(start := file.read(8)) == 8 and start[4:].isalpha() and start[4:] != b"IEND":
        length = int.from_bytes(start[:4], "big")
        if start[4:] == b"eXIf":
            return file.read(min(length, 1 << 16))
        file.seek(length + 4, os.SEEK_CUR)
    return b""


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


@contextmanager
def _using_pillow() -> Iterator[None]:
    """Without its warnings, and in one thread at a time: so a slow disk's threads take no more cores or memory."""
    with _PILLOW, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _by_pillow(file: IO[bytes], decode: bool) -> Header:
    from PIL import Image

    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    with _using_pillow():
        try:
            image = Image.open(file)
            if image.format == "GIF":
                return Header(ImageStatus.UNKNOWN, image.width, image.height, 1, trait=ImageTrait.GIF)
            if image.format not in COMMON_FORMATS:
                return Header(ImageStatus.UNKNOWN)
            if _pixels_end(image) > size:
                return Header(ImageStatus.UNREADABLE)
            width, height = _upright_size(image)
            if decode:
                image.load()
            header = Header(ImageStatus.OK, width, height, len(image.getbands()), is_blank=decode and _is_blank(image))
            exif = image.info.get("exif", b"") if image.format == "WEBP" else b""
            return header.turned(exif, ImageTrait.EXIF_IN_WEBP)
        except (Image.DecompressionBombError, MemoryError):
            return Header(ImageStatus.UNKNOWN)
        except Exception:  # Pillow's decoders raise many kinds.
            return Header(_refused(file, size))


def _is_blank(image: Any) -> bool:
    """Whether every pixel of a decoded image is the same. Two pixels show that of most photographs."""
    if image.getpixel((0, 0)) == image.getpixel((image.width // 2, image.height // 2)):
        with suppress(ValueError):  # Pillow has no extremes for big-endian 16-bit samples.
            extremes = image.getextrema() if len(image.getbands()) > 1 else [image.getextrema()]
            return all(lowest == highest for lowest, highest in extremes)
    return False


def _tiff_trait(file: IO[bytes]) -> ImageTrait:
    """A TIFF's trait, from its tags alone, which Pillow reads even where it has no mode for the pixels."""
    from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLESPERPIXEL, ImageFileDirectory_v2

    file.seek(0)
    with _using_pillow():
        try:
            tags = ImageFileDirectory_v2(file.read(8))
            file.seek(tags.next)
            tags.load(file)
            if tags.get(SAMPLESPERPIXEL, 1) > 4:
                return ImageTrait.MANY_BANDS
            return ImageTrait.DEEP_SAMPLES if max(tags.get(BITSPERSAMPLE, (1,))) > 16 else ImageTrait.NONE
        except Exception:  # A damaged tag may be of any type.
            return ImageTrait.NONE


def _upright_size(image: Any) -> tuple[int, int]:
    """The decoded width and height. A TIFF decoder applies the orientation, as `size` does from Pillow 11."""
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

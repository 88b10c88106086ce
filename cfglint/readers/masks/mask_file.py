"""Decodes one mask as Pillow would, and counts its values."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING, Any, List, Tuple

import numpy as np

from ...model.facts import Value
from ..limits import TooLarge, Unreadable
from ..scanning import Failure, File, FileResult
from .png import PALETTE, PngCounts, count_png

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow refuses a larger picture as a decompression bomb.
MOST_PIXELS = 178_956_970
MOST_BYTES = 1 << 30
MOST_COLOURS = 64
MANY_COLOURS = "many colours"
ENCODING_OF_MODE = {"L": "grey", "P": "palette", "1": "1-bit", "F": "float"}


class MaskCounts(FileResult):
    """`size` is the width and height, `encoding` a key of `Facts.encodings`, and `counts` the pixels of each value."""

    size: Tuple[int, int]
    encoding: str
    values: List[Value]
    counts: List[int]
    is_lossy: bool = False


def count_mask(file: File) -> MaskCounts | Failure:
    try:
        data = file.read(MOST_BYTES)
    except Unreadable as error:
        return Failure("undecoded" if isinstance(error, TooLarge) else "unreadable", str(error))
    except NotADirectoryError:
        return Failure("missing", "No such file or directory")
    except OSError as error:
        return Failure.of(error)
    png = count_png(data)
    return _from_png(png) if png else _with_pillow(data)


def _from_png(png: PngCounts) -> MaskCounts:
    is_palette = png.colour_type == PALETTE
    stretch = 1 if is_palette else {2: 85, 4: 17}.get(png.depth, 1)
    return MaskCounts(
        size=(png.width, png.height),
        encoding="palette" if is_palette else {1: "1-bit", 16: "wide"}.get(png.depth, "grey"),
        values=[value * stretch for value in png.counts],
        counts=list(png.counts.values()),
    )


def _with_pillow(data: bytes) -> MaskCounts | Failure:
    from PIL import Image, UnidentifiedImageError

    too_large = Failure("undecoded", f"it has over {MOST_PIXELS:,} pixels, which is Pillow's limit too")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(data)) as image:
                if image.width * image.height > MOST_PIXELS:
                    return too_large
                image.load()
                encoding, counts = _count(image)
                return MaskCounts(image.size, encoding, list(counts), list(counts.values()), _is_lossy(image, data))
    except Image.DecompressionBombError:
        return too_large
    except UnidentifiedImageError:
        return Failure("unreadable", "it is no picture that Pillow knows" if data else "it is empty")
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        return Failure("unreadable", str(error) or type(error).__name__)


def _count(image: Image) -> tuple[str, dict[Any, int]]:
    """The encoding, and the number of pixels of each value."""
    if len(image.getbands()) > 1:
        colours: Any = image.getcolors(MOST_COLOURS)
        if colours is None:
            return "colour", {MANY_COLOURS: image.width * image.height}
        return "colour", {str(colour): pixels for pixels, colour in colours}
    encoding = ENCODING_OF_MODE.get(image.mode, "wide")
    if encoding in ("grey", "palette", "1-bit"):
        counts = {value: pixels for value, pixels in enumerate(image.histogram()) if pixels}
        return encoding, {min(value, 1): n for value, n in counts.items()} if encoding == "1-bit" else counts
    pixels = np.asarray(image)
    whole = np.nan_to_num(pixels).clip(-(2**31), 2**31).astype(np.int64) if encoding == "float" else pixels
    values, amounts = np.unique(whole, return_counts=True)
    is_whole = encoding == "wide" or np.array_equal(whole, pixels)
    return "wide" if is_whole else "float", dict(zip(values.tolist(), amounts.tolist()))


def _is_lossy(image: Image, data: bytes) -> bool:
    if image.format == "WEBP":
        return b"VP8L" not in data[:64]
    return image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))

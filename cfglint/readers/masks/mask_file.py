"""Decodes one mask as Pillow would, and counts its values."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from ..limits import TooLarge, Unreadable, read_within
from .png import PALETTE, PngCounts, count_png

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow refuses a larger picture as a decompression bomb.
MOST_PIXELS = 178_956_970
MOST_BYTES = 1 << 30
MOST_COLOURS = 64
MANY_COLOURS = "many colours"
ENCODING_OF_MODE = {"L": "grey", "P": "palette", "1": "1-bit", "F": "float"}


def count_mask(file: str) -> dict[str, Any]:
    """A mask's `size`, `encoding`, `values` and their `counts`; or its `defect` and the `reason`."""
    try:
        data = read_within(file, MOST_BYTES)
    except Unreadable as error:
        return {"defect": "undecoded" if isinstance(error, TooLarge) else "unreadable", "reason": str(error)}
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {"defect": "missing", "reason": "No such file or directory"}
    except OSError as error:
        return {"defect": "unreadable", "reason": error.strerror, "error": True}
    png = count_png(data)
    return _from_png(png) if png else _with_pillow(data)


def _from_png(png: PngCounts) -> dict[str, Any]:
    is_palette = png.colour_type == PALETTE
    stretch = 1 if is_palette else {2: 85, 4: 17}.get(png.depth, 1)
    return {
        "size": [png.width, png.height],
        "encoding": "palette" if is_palette else {1: "1-bit", 16: "wide"}.get(png.depth, "grey"),
        "values": [value * stretch for value in png.counts],
        "counts": list(png.counts.values()),
    }


def _with_pillow(data: bytes) -> dict[str, Any]:
    from PIL import Image, UnidentifiedImageError

    too_large = {"defect": "undecoded", "reason": f"it has over {MOST_PIXELS:,} pixels, which is Pillow's limit too"}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(data)) as image:
                if image.width * image.height > MOST_PIXELS:
                    return too_large
                image.load()
                encoding, counts = _count(image)
                return {
                    "size": list(image.size),
                    "encoding": encoding,
                    "lossy": _is_lossy(image, data),
                    "values": list(counts),
                    "counts": list(counts.values()),
                }
    except Image.DecompressionBombError:
        return too_large
    except UnidentifiedImageError:
        return {"defect": "unreadable", "reason": "it is no picture that Pillow knows" if data else "it is empty"}
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        return {"defect": "unreadable", "reason": str(error) or type(error).__name__}


def _count(image: Image) -> tuple[str, dict[Any, int]]:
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

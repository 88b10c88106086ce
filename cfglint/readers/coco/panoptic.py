"""Reads COCO panoptic data: the JSON, with a row for each segment, and the PNGs whose colours are the segments' ids.

Options:
    masks: the folder of the PNGs. Without it, only the JSON is read.
    swap: the text to replace in an image's name, and its replacement, to get the name of its PNG.

Extra, beside that of the COCO reader:
    masks: each sample's PNG.
    mask_sizes: its width and height; 0 if it wasn't read.
"""

from __future__ import annotations

import copy
import os
from dataclasses import replace
from typing import Any

import numpy as np

from ...model.facts import Facts, Source
from ...wording import listing
from ..limits import open_within
from ..masks.mask_file import MOST_BYTES
from ..scanning import Scanning

VOID = 0


def read(source: Source, scanner: Scanning) -> Facts:
    listed = scanner.facts(Source("coco", source.path, {"segments": True}))
    folder = source.options.get("masks")
    if folder is None or listed.ids is None:
        return listed
    old, new = source.options.get("swap", (".jpg", ".png"))
    masks = [os.path.join(folder, name.replace(old, new)) for name in listed.images]
    sizes = np.zeros((len(masks), 2), np.int32)
    extra = {**listed.extra, "masks": masks, "mask_sizes": sizes}
    facts = replace(listed, extra=extra, defects=copy.deepcopy(listed.defects))
    order = np.argsort(facts.sample, kind="stable")
    starts = np.searchsorted(facts.sample[order], np.arange(len(masks) + 1)).tolist()
    rows, ids = order.tolist(), listed.ids[order].tolist()
    for sample, (mask, painted) in enumerate(zip(masks, scanner.map_files(_painted, masks))):
        if "ids" not in painted:
            reason = painted.get("error") or painted["reason"]
            facts.add_defect(painted["defect"], mask, f"{mask}: {reason}", sample=sample)
            continue
        sizes[sample] = painted["size"]
        own = slice(starts[sample], starts[sample + 1])
        _compare(facts, sample, mask, dict(zip(ids[own], rows[own])), set(painted["ids"]))
    return facts


def _compare(facts: Facts, sample: int, mask: str, row_of: dict[int, int], painted: set[int]) -> None:
    for segment in sorted(row_of.keys() - painted):
        facts.add_defect("segment-unpainted", mask, f"{segment} in {mask}", sample=sample, row=row_of[segment])
    unlisted = sorted(painted - row_of.keys() - {VOID})
    if unlisted:
        facts.add_defect("segment-unlisted", mask, f"{mask} (id {listing(unlisted)})", sample=sample)


def _painted(file: str) -> dict[str, Any]:
    """A PNG's size and the ids in it. An id is red + 256 * green + 65,536 * blue."""
    from PIL import Image, UnidentifiedImageError

    try:
        with open_within(file, MOST_BYTES) as stream, Image.open(stream) as image:
            if image.mode.startswith("I"):  # OpenCV keeps the high byte of 16-bit grey.
                colours = (np.asarray(image).astype(np.uint32).ravel() >> 8) * 0x010101
            else:
                colours = np.frombuffer(image.convert("RGB").tobytes("raw", "RGBX"), "<u4")
            size = image.size
    except (FileNotFoundError, NotADirectoryError) as error:
        return {"defect": "missing", "reason": error.strerror}
    except UnidentifiedImageError:
        return {"defect": "unreadable", "error": "it is no picture that Pillow knows"}
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return {"defect": "unreadable", "error": getattr(error, "strerror", None) or str(error)}
    runs = np.append(colours[:1], colours[1:][colours[1:] != colours[:-1]])
    return {"size": list(size), "ids": np.unique(runs & 0xFFFFFF).tolist()}

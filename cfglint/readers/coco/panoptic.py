"""Reads COCO panoptic data: the JSON, with a row for each segment, and the PNGs whose colours are the ids."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import List, Tuple

import numpy as np

from ...model.facts import Facts
from ...model.sources import CocoSource, PanopticSource
from ...wording import listing
from ..defects import Defects
from ..masks.mask_file import MOST_BYTES
from ..scanning import Failure, File, FileResult, Scanning

VOID = 0


class Painted(FileResult):
    """A PNG's width and height, and the ids in it. An id is red + 256 * green + 65,536 * blue."""

    size: Tuple[int, int]
    ids: List[int]


def read(source: PanopticSource, scanner: Scanning) -> Facts:
    facts = scanner.facts(CocoSource(source.path, has_segments=True))
    if source.masks is None or facts.ids is None:
        return facts
    masks = [os.path.join(source.masks, name.replace(*source.swap)) for name in facts.images]
    sizes = np.zeros((len(masks), 2), np.int32)
    defects = Defects(*facts.defects.values())
    order = np.argsort(facts.sample, kind="stable")
    starts = np.searchsorted(facts.sample[order], np.arange(len(masks) + 1)).tolist()
    rows, ids = order.tolist(), facts.ids[order].tolist()
    for sample, (mask, painted) in enumerate(zip(masks, scanner.map_files(_painted, masks, Painted))):
        if isinstance(painted, Failure):
            defects.add(painted.defect, mask, f"{mask}: {painted.reason}", sample=sample)
            continue
        sizes[sample] = painted.size
        own = slice(starts[sample], starts[sample + 1])
        _compare(defects, sample, mask, dict(zip(ids[own], rows[own])), set(painted.ids))
    return replace(facts, defects=defects.found(), id_masks=masks, id_mask_sizes=sizes)


def _compare(defects: Defects, sample: int, mask: str, row_of: dict[int, int], painted: set[int]) -> None:
    for segment in sorted(row_of.keys() - painted):
        defects.add("segment-unpainted", mask, f"{segment} in {mask}", sample=sample, row=row_of[segment])
    unlisted = sorted(painted - row_of.keys() - {VOID})
    if unlisted:
        defects.add("segment-unlisted", mask, f"{mask} (id {listing(unlisted)})", sample=sample)


def _painted(file: File) -> Painted | Failure:
    from PIL import Image, UnidentifiedImageError

    try:
        with file.open(MOST_BYTES) as stream, Image.open(stream) as image:
            if image.mode.startswith("I"):  # OpenCV keeps the high byte of 16-bit grey.
                colours = (np.asarray(image).astype(np.uint32).ravel() >> 8) * 0x010101
            else:
                colours = np.frombuffer(image.convert("RGB").tobytes("raw", "RGBX"), "<u4")
            size = image.size
    except UnidentifiedImageError:
        return Failure("unreadable", "it is no picture that Pillow knows")
    except OSError as error:
        return Failure.of(error)
    except (ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return Failure("unreadable", str(error))
    runs = np.append(colours[:1], colours[1:][colours[1:] != colours[:-1]])
    return Painted(size, np.unique(runs & 0xFFFFFF).tolist())

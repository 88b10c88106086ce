"""Reads segmentation masks: a row for each value of each mask.

A colour is a value such as "(128, 0, 0)". The defect "undecoded" is a mask that the job may read though cfglint can't:
one over the size limit, or a TIFF that is beyond Pillow.
"""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np

from ...model.facts import Facts
from ...model.sources import MaskSource
from ..defects import Defects
from ..folders import files_under
from ..lines import read_lines
from ..scanning import Failure, Scanning
from .mask_file import MaskCounts, count_mask

TIFF = (".tif", ".tiff")
PICTURE_EXTENSIONS = (*TIFF, ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
NOTHING = MaskCounts(size=(0, 0), encoding="", values=[], counts=[])


def read(source: MaskSource, scanner: Scanning) -> Facts:
    defects = Defects()
    passed_over: list[str] = []
    try:
        if source.masks is None:
            images = masks = list(filter(_is_picture, files_under(source.path, PICTURE_EXTENSIONS, defects)))
        elif source.is_listed:
            names = _listed_names(source.path, defects)
            images = [name + source.image_suffix for name in names]
            masks = [name + source.mask_suffix for name in names]
        else:
            names = files_under(source.path, (source.image_suffix,), defects)
            images = [name for name in names if name.endswith(source.image_suffix)]
            passed_over = [name for name in names if not name.endswith(source.image_suffix) and _is_picture(name)]
            masks = [_mask_of(image, source) for image in images]
    except (OSError, ValueError) as error:
        return Facts.unreadable(getattr(error, "filename", None) or source.path, error)
    folder = source.path if source.masks is None else source.masks
    files = [os.path.join(folder, mask) for mask in masks]
    return replace(read_masks(images, files, defects, scanner, source.decoder), passed_over=passed_over)


def _is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_EXTENSIONS)


def _mask_of(image: str, source: MaskSource) -> str:
    if source.replaces_every_suffix:
        return image.replace(source.image_suffix, source.mask_suffix)
    return image[: -len(source.image_suffix)] + source.mask_suffix


def _listed_names(file: str, defects: Defects) -> list[str]:
    """The names in a split file. A blank line, which the loader would take for one, is a defect."""
    lines = [line.strip() for line in read_lines(file, defects)]
    for number, line in enumerate(lines, 1):
        if not line:
            defects.add("list-blank-line", file, f"line {number:,}", number)
    return [line for line in lines if line]


def read_masks(
    images: list[str], files: list[str], defects: Defects, scanner: Scanning, decoder: str = "pillow"
) -> Facts:
    """The facts of these images, each of which has its mask at the same place in `files`."""
    masks = []
    encodings = defaultdict(list)
    for sample, (file, mask) in enumerate(zip(files, scanner.map_files(count_mask, files, MaskCounts))):
        if isinstance(mask, Failure):
            job_may_decode = mask.defect == "unreadable" and decoder != "pillow" and file.lower().endswith(TIFF)
            defects.add("undecoded" if job_may_decode else mask.defect, file, f"{file}: {mask.reason}", sample=sample)
            masks.append(NOTHING)
            continue
        encodings[mask.encoding].append(sample)
        if mask.is_lossy:
            encodings["lossy"].append(sample)
        if mask.encoding == "1-bit" and decoder == "cv2":
            mask.values = [value * 255 for value in mask.values]
        masks.append(mask)
    row_values = list(chain.from_iterable(mask.values for mask in masks))
    values = sorted(set(row_values), key=lambda value: (isinstance(value, str), value))
    index_of = {value: index for index, value in enumerate(values)}
    return Facts(
        unit="pixel",
        images=images,
        files=files,
        sizes=np.array([mask.size for mask in masks], np.int32).reshape(-1, 2),
        values=values,
        sample=np.repeat(np.arange(len(masks), dtype=np.int32), [len(mask.values) for mask in masks]),
        value=np.fromiter(map(index_of.__getitem__, row_values), np.int32),
        amount=np.fromiter(chain.from_iterable(mask.counts for mask in masks), np.int64),
        defects=defects.found(),
        complete=all(mask is not NOTHING for mask in masks),
        encodings=dict(encodings),
    )

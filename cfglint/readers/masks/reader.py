"""Reads segmentation masks: a row for each value of each mask.

With no options, `source.path` is a folder and every picture in it is a mask. Otherwise masks are paired with images:

    masks: the folder of the masks.
    image_suffix, mask_suffix: what follows a sample's name in its two files.
    listed: `source.path` is a split file of such names; otherwise it is the folder of the images.
    replace_all: every `image_suffix` in an image's name is swapped, and not only the last.
    decoder: the job's, if not "pillow". For "cv2", a set pixel of a 1-bit mask is 255.

A colour is a value such as "(128, 0, 0)". The defect "undecoded" is a mask that the job may read though cfglint can't:
one over the size limit, or a TIFF that is beyond Pillow. `extra` holds:

    encodings: the samples of each of "grey", "palette", "1-bit", "wide" (over 8 bits), "float", "colour" and "lossy".
    passed_over: the pictures in the folder of the images that lack `image_suffix`.
"""

from __future__ import annotations

import os
from collections import defaultdict
from itertools import chain
from typing import Any, Mapping

import numpy as np

from ...model.facts import Facts, Source, Value
from ..folders import files_under
from ..lines import read_lines
from ..scanning import Scanning
from .mask_file import count_mask

TIFF = (".tif", ".tiff")
PICTURE_EXTENSIONS = (*TIFF, ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm")


def read(source: Source, scanner: Scanning) -> Facts:
    facts, options = Facts(unit="pixel"), source.options
    try:
        if "masks" not in options:
            facts.images = names = list(filter(_is_picture, files_under(source.path, PICTURE_EXTENSIONS, facts)))
        elif options.get("listed"):
            names = _pair_listed(facts, source.path, options)
        else:
            names = _pair_scanned(facts, source.path, options)
    except (OSError, ValueError) as error:
        return Facts.unreadable(getattr(error, "filename", None) or source.path, error)
    folder = options.get("masks", source.path)
    add_masks(facts, [os.path.join(folder, name) for name in names], scanner, options.get("decoder", "pillow"))
    return facts


def _is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_EXTENSIONS)


def _pair_scanned(facts: Facts, folder: str, options: Mapping[str, Any]) -> list[str]:
    suffix, mask_suffix = options["image_suffix"], options["mask_suffix"]
    files = files_under(folder, (suffix,), facts)
    facts.images = [name for name in files if name.endswith(suffix)]
    facts.extra["passed_over"] = [name for name in files if _is_picture(name) and not name.endswith(suffix)]
    if options.get("replace_all"):
        return [name.replace(suffix, mask_suffix) for name in facts.images]
    return [name[: -len(suffix)] + mask_suffix for name in facts.images]


def _pair_listed(facts: Facts, file: str, options: Mapping[str, Any]) -> list[str]:
    """A line that the loader would misread is a defect, and is read as it was meant."""
    lines = [line.strip() for line in read_lines(file, facts)]
    for number, line in enumerate(lines, 1):
        if not line:
            facts.add_defect("list-blank-line", file, f"line {number:,}", number)
    names = [line for line in lines if line]
    facts.images = [name + options["image_suffix"] for name in names]
    return [name + options["mask_suffix"] for name in names]


def add_masks(facts: Facts, files: list[str], scanner: Scanning, decoder: str = "pillow") -> None:
    facts.files, masks = files, scanner.map_files(count_mask, files)
    white = 255 if decoder == "cv2" else 1
    encodings = defaultdict(list)
    values: list[list[Value]] = []
    for sample, (file, mask) in enumerate(zip(files, masks)):
        if "defect" in mask:
            is_foreign = mask["defect"] == "unreadable" and decoder != "pillow" and file.lower().endswith(TIFF)
            facts.add_defect(
                "undecoded" if is_foreign else mask["defect"], file, f"{file}: {mask['reason']}", sample=sample
            )
            facts.complete = False
            values.append([])
            continue
        encodings[mask["encoding"]].append(sample)
        if mask.get("lossy"):
            encodings["lossy"].append(sample)
        values.append([value * white for value in mask["values"]] if mask["encoding"] == "1-bit" else mask["values"])
    facts.extra["encodings"] = dict(encodings)
    facts.values = sorted(set(chain.from_iterable(values)), key=lambda value: (isinstance(value, str), value))
    index_of = {value: index for index, value in enumerate(facts.values)}
    facts.sample = np.repeat(np.arange(len(masks), dtype=np.int32), list(map(len, values)))
    facts.value = np.fromiter(map(index_of.__getitem__, chain.from_iterable(values)), np.int32)
    facts.amount = np.fromiter(chain.from_iterable(mask.get("counts", ()) for mask in masks), np.int64)
    facts.sizes = np.array([mask.get("size", (0, 0)) for mask in masks], np.int32).reshape(-1, 2)

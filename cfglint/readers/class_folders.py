"""Reads a folder that holds a folder of images for each class.

Every folder is a category, hidden and empty ones too, and its value is its rank in a plain sort of the names. The
option `extensions` lists the files that count. With `labelled: false`, the images are listed and nothing has a label.
`extra["emptied"]` names the classes that have only images of other extensions.
"""

from __future__ import annotations

import os

import numpy as np

from ..model.facts import Facts, Source
from .folders import files_under, is_visible_file, note_if_dead
from .scanning import Scanning

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".ppm", ".pgm", ".pbm", ".pnm", ".bmp", ".tif", ".tiff"),
    *(".webp", ".gif", ".jp2", ".heic", ".avif"),
)


def read(source: Source, scanner: Scanning) -> Facts:
    root, facts = source.path or os.curdir, Facts(unit="label")
    extensions = tuple(extension.lower() for extension in source.options.get("extensions", IMAGE_EXTENSIONS))
    try:
        if source.options.get("labelled", True):
            _read_classes(root, extensions, facts)
        else:
            facts.images = _images(root, "", extensions, facts)
    except OSError as error:
        return Facts.unreadable(error.filename or root, error)
    return facts


def _read_classes(root: str, extensions: tuple[str, ...], facts: Facts) -> None:
    with os.scandir(root) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    names: list[str] = []
    sizes: list[int] = []
    for entry in entries:
        if entry.is_dir():
            passed_over = _passed_over(facts)
            images = _images(entry.path, entry.name + "/", extensions, facts)
            if not images and _passed_over(facts) > passed_over:
                facts.extra.setdefault("emptied", []).append(entry.name)
            facts.categories.append((len(sizes), entry.name))
            names += images
            sizes.append(len(images))
        elif is_visible_file(entry) and entry.name.lower().endswith(extensions):
            facts.add_defect("image-outside-class", root, entry.name)
        else:
            note_if_dead(entry, (), facts)
    facts.images = names
    facts.values = [value for value, _ in facts.categories]
    facts.sample = np.arange(len(facts.images), dtype=np.int32)
    facts.value = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _passed_over(facts: Facts) -> int:
    defect = facts.defects.get("extension-not-listed")
    return defect.count if defect else 0


def _images(folder: str, prefix: str, extensions: tuple[str, ...], facts: Facts) -> list[str]:
    images = []
    for name in files_under(folder, extensions, facts, prefix):
        if name.lower().endswith(extensions):
            images.append(name)
        elif name.lower().endswith(IMAGE_EXTENSIONS):
            facts.add_defect("extension-not-listed", folder, name)
    return images

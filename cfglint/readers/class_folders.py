"""Reads a folder that holds a folder of images for each class.

Every folder is a category, hidden and empty ones too, and its value is its rank in a plain sort of the names.
"""

from __future__ import annotations

import os

import numpy as np

from ..model.facts import Facts
from ..model.sources import ClassFolderSource
from ..system import in_flight
from .defects import Defects
from .folders import DeadLink, Tree, kind_of, trees
from .scanning import Scanning

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".ppm", ".pgm", ".pbm", ".pnm", ".bmp", ".tif", ".tiff"),
    *(".webp", ".gif", ".jp2", ".heic", ".avif"),
)


def read(source: ClassFolderSource, scanner: Scanning) -> Facts:
    root, defects = source.path or os.curdir, Defects()
    extensions = tuple(extension.lower() for extension in source.extensions or IMAGE_EXTENSIONS)
    try:
        if source.is_labelled:
            return _read_classes(root, extensions, defects)
        images = _images(root, trees([(root, "")])[0], extensions, defects)
    except OSError as error:
        return Facts.unreadable(error.filename or root, error)
    return Facts(unit="label", images=images, defects=defects.found())


def _read_classes(root: str, extensions: tuple[str, ...], defects: Defects) -> Facts:
    with os.scandir(root) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    kinds = in_flight.each(kind_of, entries)
    classes = [(entry.path, entry.name + "/") for entry, kind in zip(entries, kinds) if kind == "folder"]
    tree_of = dict(zip((path for path, _ in classes), trees(classes)))
    names: list[str] = []
    size_of_class: dict[str, int] = {}
    emptied = []
    for entry, kind in zip(entries, kinds):
        if kind == "folder":
            passed_over = defects.counts["extension-not-listed"]
            images = _images(entry.path, tree_of[entry.path], extensions, defects)
            if not images and defects.counts["extension-not-listed"] > passed_over:
                emptied.append(entry.name)
            names += images
            size_of_class[entry.name] = len(images)
        elif kind == "file" and entry.name.lower().endswith(extensions):
            defects.add("image-outside-class", root, entry.name)
        elif isinstance(kind, DeadLink):
            kind.note((), defects)
    labels = np.arange(len(size_of_class), dtype=np.int32)
    return Facts(
        unit="label",
        images=names,
        values=labels.tolist(),
        categories=list(enumerate(size_of_class)),
        sample=np.arange(len(names), dtype=np.int32),
        value=np.repeat(labels, list(size_of_class.values())),
        defects=defects.found(),
        emptied_classes=emptied,
    )


def _images(folder: str, tree: Tree, extensions: tuple[str, ...], defects: Defects) -> list[str]:
    images = []
    for name in tree.files(extensions, defects):
        if name.lower().endswith(extensions):
            images.append(name)
        elif name.lower().endswith(IMAGE_EXTENSIONS):
            defects.add("extension-not-listed", folder, name)
    return images

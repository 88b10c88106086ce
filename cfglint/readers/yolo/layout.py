"""Pairs the images of a YOLO dataset with their label files."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ...system import in_flight
from ...system.walking import walk
from ..class_folders import IMAGE_EXTENSIONS
from ..folders import visible_files
from ..limits import YOLO_LIST_BYTES, Unreadable, read_within

IMAGE_ENDINGS = (*IMAGE_EXTENSIONS, ".dng", ".heif", ".mpo")
# Ultralytics passes over the others without a word.
ENDINGS_READ = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"),
    *(".jp2", ".avif", ".heic", ".heif", ".dng", ".mpo"),
)
# Where labelImg and Label Studio, CVAT and Darknet, and Roboflow keep the names of the classes.
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
# The text files beside the labels that are none: those names, lists of images, and notes.
NOT_LABELS = re.compile(r"(?i)(_?classes|_annotations|labels|train(val)?|val(id|idation)?|test|readme.*)\.txt")


class Pair(NamedTuple):
    """Either file may be absent. The image of a label file that has none is taken for a JPEG."""

    image: str
    labels: str


def swapped(folder: str, old: str, new: str) -> str:
    """The folder, with the last of its parts that is called `old` renamed."""
    parts = folder.split(os.sep)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return os.sep.join(parts)


def labels_of(image: str) -> str:
    """Under `labels` for an image under `images`, and otherwise beside it."""
    folder, name = os.path.split(image)
    return os.path.join(swapped(folder, "images", "labels"), f"{os.path.splitext(name)[0]}.txt")


def is_present(path: str) -> bool:
    """Whether the path, or its labels, exist. Tools can export the labels without the images."""
    labels = labels_of(path) if path.lower().endswith(IMAGE_ENDINGS) else swapped(path, "images", "labels")
    return os.path.exists(path) or os.path.exists(labels)


def pairs_of(path: str, is_described: bool) -> list[Pair]:
    """The samples of a folder, a list of images or one image.

    Where no YAML file describes them, the path may be that of the labels, and those may lie beside any image.
    """
    if path.lower().endswith(IMAGE_ENDINGS) and is_present(path):
        return [Pair(path, labels_of(path))]
    if os.path.isfile(path) and not is_described and _is_label_file(path):
        return [Pair(_image_of(path), path)]
    if os.path.isfile(path) or not is_present(path):
        return [Pair(image, labels_of(image)) for image in _listed(path)]
    label_folder = swapped(path, "images", "labels")
    images = _under(path if is_described else swapped(path, "labels", "images"), IMAGE_ENDINGS)
    texts = _under(label_folder, (".txt",))
    if not is_described and label_folder != path:
        texts += _under(path, (".txt",))
    return _paired(images, texts, may_be_beside=not is_described)


def _under(folder: str, endings: tuple[str, ...]) -> list[str]:
    return visible_files(folder, endings) if os.path.isdir(folder) else []


def _paired(images: list[str], texts: list[str], may_be_beside: bool) -> list[Pair]:
    known, pairs = set(texts), []
    for image in images:
        labels, beside = labels_of(image), f"{os.path.splitext(image)[0]}.txt"
        pairs.append(Pair(image, beside if may_be_beside and labels not in known and beside in known else labels))
    taken = {pair.labels for pair in pairs}
    alone = [text for text in texts if text not in taken and not NOT_LABELS.fullmatch(os.path.basename(text))]
    if may_be_beside:
        # Text files in the project's other folders are no labels.
        folders = {os.path.dirname(text) for text in texts if text in taken or "labels" in text.split(os.sep)}
        alone = [text for text in alone if os.path.dirname(text) in folders or not folders]
        if alone and taken.isdisjoint(known):
            pairs = []  # The images are laid out in some other way, or are other ones.
    return pairs + [Pair(_image_of(text), text) for text in alone]


def _image_of(labels: str) -> str:
    folder, name = os.path.split(labels)
    return os.path.join(swapped(folder, "labels", "images"), f"{os.path.splitext(name)[0]}.jpg")


def _is_label_file(file: str) -> bool:
    return not any(line.lower().endswith(IMAGE_ENDINGS) for line in _lines(file)[:1])


def _lines(file: str) -> list[str]:
    try:
        text = read_within(file, YOLO_LIST_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("it is not saved as UTF-8") from None
    return [line.strip() for line in text.splitlines() if line.strip()]


def _listed(file: str) -> list[str]:
    """The images in a list. They start at its folder or the current one, and CVAT puts a `data/` before each."""
    images = [line for line in _lines(file) if line.lower().endswith(IMAGE_ENDINGS)]
    if any("\0" in image for image in images):
        raise Unreadable("it holds zero bytes")
    beside = os.path.dirname(file)

    def located(image: str) -> str:
        places = [os.path.join(beside, image), image, os.path.join(beside, re.sub("^data/", "", image))]
        return os.path.normpath(next(filter(is_present, places), places[0]))

    return in_flight.each(located, images)


def names_near(path: str) -> tuple[str, ...]:
    """The classes in a file of names: in the folder, in its `labels`, or above a `labels` that it lies in."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    above = re.sub(r"(^|/)(labels|images|obj_\w+_data)(/[^/]+)?$", r"\1", folder)
    for place in (folder, os.path.join(folder, "labels"), above):
        names = next(walk(place or os.curdir), ("", [], []))[2]
        for file in sorted(os.path.join(place, name) for name in names if name.lower() in NAME_FILES):
            try:
                return tuple(_lines(file))
            except Unreadable as error:
                raise Unreadable(f"the names in {file} can't be read: {error}") from None
    return ()

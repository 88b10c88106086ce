"""Tells the format of annotations from the files alone."""

from __future__ import annotations

import os
from itertools import islice
from typing import Iterator

from ..errors import CfglintError
from ..model import sources
from ..model.sources import Source
from ..readers.class_folders import IMAGE_EXTENSIONS
from ..readers.defects import Defects
from ..readers.limits import open_within
from ..readers.lines import read_lines
from ..readers.lists.box_list import NUMBERS_IN_BOX, parse_line
from ..readers.masks.mask_file import MOST_BYTES
from ..wording import quoted

READERS: dict[str, type[Source]] = {
    "coco": sources.CocoSource,
    "voc": sources.VocSource,
    "masks": sources.MaskSource,
    "folders": sources.ClassFolderSource,
    "list": sources.LabelListSource,
    "boxes": sources.BoxListSource,
    "data-list": sources.DataListSource,
}
NOT_CLASSES = {"train", "training", "val", "valid", "validation", "test", "images", "labels", "masks", "annotations"}
CITYSCAPES_SUFFIX = "_labelTrainIds.png"
LOOKED_AT = 200
PICTURES_LOOKED_AT = 12
MOST_LABELS_IN_A_MASK = 64


def find_source(path: str, layout: str | None = None, suffix: str | None = None) -> Source:
    """`layout` is a key of READERS, and `suffix` picks out the masks among other pictures."""
    if not os.path.exists(path):
        raise CfglintError(f"{path} does not exist")
    layout = layout or ("masks" if suffix else _of_folder(path) if os.path.isdir(path) else _of_file(path))
    if layout == "voc" and os.path.isdir(path):
        return sources.VocSource(_xml_folder(path) or path)
    if layout == "voc":
        return sources.VocSource(path, xml_folder=_xml_folder_of_split(path) or os.path.dirname(path))
    if layout == "masks" and not suffix and any(name.endswith(CITYSCAPES_SUFFIX) for name in _pictures(path)):
        suffix = CITYSCAPES_SUFFIX
    if layout == "masks" and suffix:
        return sources.MaskSource(path, masks=path, image_suffix=suffix, mask_suffix=suffix)
    return READERS[layout](path)


def refusal(path: str, why: str) -> CfglintError:
    return CfglintError(f"can't tell the format of {path}: {why}")


def _of_file(path: str) -> str:
    extension = os.path.splitext(path)[1].lower()
    if extension in (".xml", *IMAGE_EXTENSIONS) or not os.path.isfile(path):
        raise refusal(path, "name a folder of XML files or masks, a JSON file or a list")
    try:
        if extension == ".json":
            with open(path, "rb") as file:
                return "data-list" if b'"data_list"' in file.read(1 << 20) else "coco"
        if _xml_folder_of_split(path):
            return "voc"
        lines = read_lines(path, Defects())
    except (OSError, ValueError, MemoryError):
        return "list"  # Its reader says what is wrong.
    long_lines = list(islice((line for line in lines if len(line.split()) > NUMBERS_IN_BOX + 1), LOOKED_AT))
    with_boxes = [line for line in long_lines if _has_boxes(line)]
    return "boxes" if with_boxes and 2 * len(with_boxes) >= len(long_lines) else "list"


def _has_boxes(line: str) -> bool:
    parsed = parse_line(line)
    return parsed is not None and bool(parsed[1])


def _xml_folder(root: str) -> str | None:
    for folder in (root, os.path.join(root, "Annotations"), os.path.join(root, "annotations")):
        if any(name.endswith(".xml") for name in next(os.walk(folder), ("", [], []))[2]):
            return folder
    return None


def _xml_folder_of_split(file: str) -> str | None:
    """The folder of a VOC split's XML files: VOC2007/Annotations for VOC2007/ImageSets/Main/train.txt."""
    sets = os.path.dirname(os.path.dirname(os.path.abspath(file)))
    root = os.path.normpath(os.path.join(os.path.dirname(file), os.pardir, os.pardir))
    return _xml_folder(root) if os.path.basename(sets) == "ImageSets" else None


def _of_folder(path: str) -> str:
    if _xml_folder(path):
        return "voc"
    _, folders, files = next(os.walk(path), ("", [], []))
    vocs = sorted(name for name in folders if _xml_folder(os.path.join(path, name, "Annotations")))
    if vocs:
        raise refusal(path, f"it holds VOC data in {quoted(vocs)}; name one such folder")
    firsts = (islice(_pictures(os.path.join(path, folder)), 2) for folder in sorted(folders))
    inside = [pictures for pictures in map(list, islice(firsts, LOOKED_AT)) if pictures]
    loose = [name for name in files if name.lower().endswith(IMAGE_EXTENSIONS)]
    if not inside and not loose:
        raise refusal(path, "it holds no XML file and no picture; for a JSON file or a list, name the file")
    if len(inside) < 2 and (loose or not inside):
        return "masks"
    sample = [picture for pictures in inside for picture in pictures][:PICTURES_LOOKED_AT]
    sizes = [_labels_in(picture) for picture in sample]
    if all(sizes) and max(sizes) > 1:
        return "masks"
    parts = sorted(name for name in folders if name.lower().rstrip("_0123456789") in NOT_CLASSES)
    if len(parts) > 1:
        raise refusal(path, f"it holds {quoted(parts)}; name the folder of one split's classes or masks")
    if len(inside) == 1:
        raise refusal(path, "its pictures are all in one folder, and are no masks; name the annotation file")
    return "folders"


def _pictures(folder: str) -> Iterator[str]:
    for place, _, files in os.walk(folder):
        names = sorted(name for name in files if name.lower().endswith(IMAGE_EXTENSIONS) and not name.startswith("."))
        # Cityscapes keeps colour pictures beside its masks.
        names = [name for name in names if name.endswith(CITYSCAPES_SUFFIX)] or names
        yield from (os.path.join(place, name) for name in names)


def _labels_in(file: str) -> int:
    """How many values a picture holds, or 0 if it looks like a photograph."""
    from PIL import Image

    try:
        with open_within(file, MOST_BYTES) as stream, Image.open(stream) as picture:
            if picture.format == "JPEG" or len(picture.getbands()) > 1:
                return 0
            return len(picture.convert("I").getcolors(MOST_LABELS_IN_A_MASK) or ())
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return 0

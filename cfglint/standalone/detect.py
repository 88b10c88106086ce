"""Tells the format of annotations from the files alone."""

from __future__ import annotations

import json
import os
from itertools import islice
from typing import Iterator

from ..errors import CfglintError
from ..model import sources
from ..model.sources import Source
from ..readers.class_folders import IMAGE_EXTENSIONS
from ..readers.defects import Defects
from ..readers.formats import (
    CVAT,
    LABELME,
    VOC,
    YOLO_LABELS,
    YOLO_YAML,
    Format,
    Found,
    format_of,
    formats_under,
    head_of,
)
from ..readers.limits import open_within
from ..readers.lines import read_lines
from ..readers.lists.box_list import NUMBERS_IN_BOX, parse_line
from ..readers.masks.mask_file import MOST_BYTES
from ..readers.voc.reader import may_nest
from ..readers.yolo.layout import NAME_FILES, swapped
from ..system.walking import walk
from ..wording import quoted
from .exports import export_in, only, refusal, unread

READERS: dict[str, type[Source]] = {
    "coco": sources.CocoSource,
    "voc": sources.VocSource,
    "masks": sources.MaskSource,
    "folders": sources.ClassFolderSource,
    "list": sources.LabelListSource,
    "boxes": sources.BoxListSource,
    "data-list": sources.DataListSource,
    "yolo": sources.YoloSource,
    "labelme": sources.LabelMeSource,
    "cvat": sources.CvatSource,
}
# The layouts that start from one file, which may be given by its folder.
ONE_FILE = {"yolo": YOLO_YAML, "cvat": CVAT}
DOCUMENTS = {".json": "JSON", ".xml": "XML", ".yaml": "YAML", ".yml": "YAML"}
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
BINARY = {
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **dict.fromkeys([".npy", ".npz"], "NumPy arrays"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5 data"),
    **dict.fromkeys([".xls", ".xlsx"], "an Excel workbook"),
    ".mat": "MATLAB data",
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
    if layout is None and suffix:
        layout = "masks"
    elif layout is None:
        layout, path = _of_folder(path) if os.path.isdir(path) else (_of_file(path), path)
    elif layout in ONE_FILE and os.path.isdir(path):
        path = _file_in(path, ONE_FILE[layout])
    if layout == "voc" and os.path.isdir(path):
        return sources.VocSource(_xml_folder(path) or path)
    if layout == "voc":
        return sources.VocSource(path, xml_folder=_xml_folder_of_split(path) or os.path.dirname(path))
    if layout == "masks" and not suffix and any(name.endswith(CITYSCAPES_SUFFIX) for name in _pictures(path)):
        suffix = CITYSCAPES_SUFFIX
    if layout == "masks" and suffix:
        return sources.MaskSource(path, masks=path, image_suffix=suffix, mask_suffix=suffix)
    return READERS[layout](path)


def _file_in(folder: str, kind: Format) -> str:
    """The folder's one file of a format, or else the folder."""
    files = [found.file for found in formats_under(folder, depth=0) if found.format == kind]
    return only(folder, files) if files else folder


def _of_file(path: str) -> str:
    extension = os.path.splitext(path)[1].lower()
    if extension in ARCHIVES:
        raise refusal(path, "it is an archive; unpack it, and name the folder")
    if extension in BINARY:
        raise unread(path, BINARY[extension])
    if extension not in (".json", ".xml", *IMAGE_EXTENSIONS) and _xml_folder_of_split(path):
        return "voc"
    kind = format_of(path)
    if kind and kind.layout is None:
        raise unread(path, kind.name)
    if kind and kind.layout and kind != VOC:
        return kind.layout
    if kind == VOC or extension in IMAGE_EXTENSIONS or not os.path.isfile(path):
        raise refusal(path, "name a folder of XML files or masks, a JSON file or a list")
    if extension in DOCUMENTS and not (extension == ".json" and _may_be_coco(path)):
        raise unread(path, f"{DOCUMENTS[extension]} of an unknown kind")
    if os.path.basename(path) in NAME_FILES or extension == ".data":
        raise refusal(path, "it belongs to YOLO labels; name its folder")
    return "coco" if extension == ".json" else _of_list(path)


def _may_be_coco(file: str) -> bool:
    """Whether it is damaged, or too long to tell from its start. The reader of COCO then says what is wrong."""
    try:
        json.loads(head_of(file))
    except (ValueError, RecursionError):
        return not head_of(file).lstrip().startswith("[")
    return False


def _of_list(path: str) -> str:
    try:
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
        walked = islice(walk(folder), LOOKED_AT if may_nest(folder) else 1)
        files = (os.path.join(place, name) for place, _, names in walked for name in names if name.endswith(".xml"))
        if any(format_of(file) in (VOC, None) for file in islice(files, LOOKED_AT)):
            return folder
    return None


def _xml_folder_of_split(file: str) -> str | None:
    """The folder of a VOC split's XML files: VOC2007/Annotations for VOC2007/ImageSets/Main/train.txt."""
    sets = os.path.dirname(os.path.dirname(os.path.abspath(file)))
    root = os.path.normpath(os.path.join(os.path.dirname(file), os.pardir, os.pardir))
    return _xml_folder(root) if os.path.basename(sets) == "ImageSets" else None


def _of_folder(path: str) -> tuple[str, str]:
    """The layout, and the folder or the file in it to read."""
    if _xml_folder(path):
        return "voc", path
    _, folders, files = next(walk(path), ("", [], []))
    vocs = sorted(name for name in folders if _xml_folder(os.path.join(path, name, "Annotations")))
    if vocs:
        raise refusal(path, f"it holds VOC data in {quoted(vocs)}; name one such folder")
    firsts = (islice(_pictures(os.path.join(path, folder)), 2) for folder in sorted(folders))
    inside = [pictures for pictures in map(list, islice(firsts, LOOKED_AT)) if pictures]
    loose = [name for name in files if name.lower().endswith(IMAGE_EXTENSIONS)]
    is_one_folder = len(inside) < 2 and bool(loose or not inside)
    if is_one_folder:
        sample = [os.path.join(path, name) for name in sorted(loose)[:PICTURES_LOOKED_AT]]
    else:
        sample = [picture for pictures in inside for picture in pictures][:PICTURES_LOOKED_AT]
    sizes = [_labels_in(picture) for picture in sample]
    found = list(formats_under(path))
    # Masks may lie beside what they were made from, as in Cityscapes. Grey pictures with few values may be photographs.
    is_export = any(own.format in (YOLO_YAML, YOLO_LABELS, CVAT) for own in found)
    if sizes and all(sizes) and max(sizes) > 1 and not is_export and not _are_annotated(sample):
        return "masks", path
    if export := _export(path, found, sample):
        return export
    if not sample:
        raise refusal(path, "it holds no XML file and no picture; for a JSON file or a list, name the file")
    if is_one_folder:
        return "masks", path
    parts = sorted(name for name in folders if name.lower().rstrip("_0123456789") in NOT_CLASSES)
    if len(parts) > 1:
        raise refusal(path, f"it holds {quoted(parts)}; name the folder of one split's classes or masks")
    if len(inside) == 1:
        raise refusal(path, "its pictures are all in one folder, and are no masks; name the annotation file")
    return "folders", path


def _are_annotated(pictures: list[str]) -> bool:
    """Whether each is the image of a LabelMe file, and so no mask."""
    return all(format_of(f"{os.path.splitext(picture)[0]}.json") == LABELME for picture in pictures)


def _export(path: str, found: list[Found], pictures: list[str]) -> tuple[str, str] | None:
    """The layout and path of the annotations that come with a folder's photographs. Raises if they can't be read."""
    if not found and (labels := swapped(os.path.normpath(path), "images", "labels")) != os.path.normpath(path):
        found = [own for own in formats_under(labels) if own.format == YOLO_LABELS]
    if export := export_in(path, found):
        return export
    if foreign := next((own for own in found if own.format.layout is None), None):
        raise unread(foreign.file, foreign.format.name)
    for extension in (".json", ".xml", ".txt"):
        beside = [os.path.splitext(picture)[0] + extension for picture in pictures]
        if not found and beside and all(map(os.path.isfile, beside)) and len({*map(os.path.dirname, beside)}) == 1:
            raise unread(beside[0], "annotations of an unknown kind")
    return None


def _pictures(folder: str) -> Iterator[str]:
    for place, _, files in walk(folder):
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

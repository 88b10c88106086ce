"""Tells the format of annotation files from how they start, including formats that cfglint doesn't read."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Iterator, NamedTuple

from ..model.facts import Defect, Facts
from ..system.text import searchable
from ..system.walking import walk
from .class_folders import IMAGE_EXTENSIONS
from .limits import Unreadable

HEAD_BYTES = 1 << 20
# How much of a folder is looked at: so many folders, so deep, and so many files of each extension in each.
FOLDERS_LOOKED_AT, DEPTH_LOOKED_AT, FILES_LOOKED_AT = 200, 3, 8
LINES_LOOKED_AT = 20


@dataclass(frozen=True)
class Format:
    """
    Attributes:
        name: as a sentence has it after "holds".
        layout: its `--layout`; None if `cfglint data` doesn't read it.
    """

    name: str
    layout: str | None = None


class Found(NamedTuple):
    format: Format
    file: str


COCO, VOC = Format("COCO JSON", "coco"), Format("VOC XML", "voc")
YOLO_YAML, YOLO_LABELS = Format("a YOLO dataset's YAML", "yolo"), Format("YOLO labels", "yolo")
LABELME, CVAT = Format("LabelMe JSON", "labelme"), Format("CVAT XML", "cvat")
DATA_LIST = Format("mmengine's data_list", "data-list")
LABEL_STUDIO, DOTA = Format("Label Studio's own JSON"), Format("DOTA labels")

# For each extension, the formats in the order in which they are tried. Each has patterns that must all be found.
_JSON = [
    (DATA_LIST, ['"data_list"']),
    (Format("COCO captions"), [r'"image_id"\s*:', r'"caption"\s*:', r'\A(?![\s\S]*"categor)']),
    (COCO, [r"\A\s*\{", r'"images"\s*:\s*\[']),
    (LABELME, [r'"(?:shapes|imageData|imagePath)"\s*:']),
    (LABEL_STUDIO, [r'"(?:from_name|original_width|completed_by|annotator)"\s*:', r"\A\s*\["]),
    (Format("VGG Image Annotator's JSON"), ['"shape_attributes"|"_via_']),
    (Format("CreateML JSON"), [r"\A\s*\[", '"coordinates"', '"annotations?"']),
    (Format("Datumaro JSON"), [r'"items"\s*:\s*\[', r'"categories"\s*:\s*\{']),
    (Format("Supervisely JSON"), ['"classTitle"']),
    (Format("Cityscapes polygons"), ['"imgHeight"', '"objects"']),
    (Format("BDD100K JSON"), ['"(?:box2d|poly2d)"']),
    (Format("VoTT JSON"), ['"asset"', '"regions"']),
    (Format("GeoJSON"), ['"FeatureCollection"']),
    (Format("a detector's COCO results"), [r"\A\s*\[", '"image_id"', '"score"']),
    (COCO, [r"\A\s*\{", r'"annotations"\s*:\s*\[', r'"(?:image_id|category_id|categories)"']),
]
_XML = [
    (CVAT, [r"<annotations[\s>]", r"<(?:meta|image|track)[\s>]"]),
    (Format("the XML of MIT's LabelMe"), [r"<annotation[\s>]", r"<(?:imagesize|pt)\b", r"\A(?![\s\S]*<bndbox)"]),
    (VOC, [r"<annotation[\s>]|<bndbox"]),
    (Format("dlib's imglab XML"), ["<dataset>", "<image file="]),
]
_YAML = [
    (DATA_LIST, [r"(?m)^data_list\s*:"]),
    (YOLO_YAML, [r"(?im)(?:^|[\r{,]) *[\"']?(?:train|val|valid|validation|test)[\"']? *:", r"\b(?:names|nc)[\"']? *:"]),
]
_TABLES = [
    (Format("Open Images CSV"), [r"\AImageID,.*XMin"]),
    (
        Format("a CSV table of boxes"),
        [r"(?i)\A.{0,200}\b(?:x_?min|bbox(?:_x)?|region_shape_attributes)\b.{0,200}[,;\t]"],
    ),
]
SIGNATURES = {".json": _JSON, ".xml": _XML, ".yaml": _YAML, ".yml": _YAML, ".csv": _TABLES, ".tsv": _TABLES}
BY_EXTENSION = {
    **dict.fromkeys([".tfrecord", ".tfrecords", ".record"], Format("TFRecords")),
    **dict.fromkeys([".jsonl", ".ndjson", ".odgt"], Format("JSON Lines")),
    ".geojson": Format("GeoJSON"),
    ".parquet": Format("a Parquet table"),
}
# What each of a text file's first lines must look like.
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
LINE_FORMS = [
    (DOTA, rf"imagesource:.*|gsd:.*|(?:{_NUMBER} ){{8}}[^\d .-]\S*(?: \d)?"),
    (Format("KITTI labels"), rf"[A-Za-z_]+(?: {_NUMBER}){{14,15}}"),
    (Format("MOT or VisDrone lines"), rf"{_NUMBER}(?:, ?{_NUMBER}){{7,9}},?"),
    (Format("Keras YOLO lines"), r"\S+\.\w+(?: -?\d+(?:,-?\d+){4})+"),
    (Format("WIDER FACE's own lines"), r"\d+--\S+\.jpg|\d+(?: -?\d+){3}(?: [0-2]){6}"),
    (YOLO_LABELS, rf"{_NUMBER}(?: {_NUMBER}){{4,}}"),
]
LOOKED_INTO = (*SIGNATURES, *BY_EXTENSION, ".txt")


def format_of(file: str) -> Format | None:
    """None if it has no format's marks, or can't be read."""
    extension = os.path.splitext(file)[1].lower()
    if extension in BY_EXTENSION:
        return BY_EXTENSION[extension]
    if extension not in LOOKED_INTO:
        return None
    head = head_of(file)
    if os.path.basename(file) == "data.yaml" and os.path.isfile(file) and not head.strip():
        return YOLO_YAML
    if extension == ".txt":
        kind = _format_of_lines(head)
        return None if kind == YOLO_LABELS and not _is_like_yolo(file, head) else kind
    fitting = (kind for kind, patterns in SIGNATURES[extension] if all(re.search(mark, head) for mark in patterns))
    return next(fitting, None)


def head_of(file: str) -> str:
    """The start of an ordinary file as text; empty for anything else."""
    if not os.path.isfile(file):
        return ""
    try:
        with open(file, "rb") as stream:
            return searchable(stream.read(HEAD_BYTES))
    except OSError:
        return ""


def _format_of_lines(head: str) -> Format | None:
    """The format that most of the first lines have, so that a faulty line doesn't hide it."""
    lines = [" ".join(line.split()[:100]) for line in head.splitlines()[:LINES_LOOKED_AT] if line.strip()]
    for kind, form in LINE_FORMS:
        if lines and 2 * sum(bool(re.fullmatch(form, line)) for line in lines) >= len(lines):
            return kind
    return None


def _is_like_yolo(file: str, head: str) -> bool:
    """Tells YOLO labels from other tables of numbers: they hold fractions, or lie where labels do."""
    stem = os.path.splitext(file)[0]
    is_beside_image = any(os.path.isfile(stem + extension) for extension in IMAGE_EXTENSIONS)
    return is_beside_image or "labels" in file.split(os.sep) or re.search(r"\s0?\.\d*[1-9]", head) is not None


def formats_under(folder: str, depth: int = DEPTH_LOOKED_AT) -> Iterator[Found]:
    """The format of a few files in each folder, the outer folders first."""
    for place, names in islice(_folders(folder, depth), FOLDERS_LOOKED_AT):
        for extension in LOOKED_INTO:
            own = sorted(name for name in names if name.lower().endswith(extension))
            # Those from all through the folder are taken, since its first ones may all be empty.
            for name in own[:: max(1, len(own) // FILES_LOOKED_AT)]:
                file = os.path.join(place, name)
                if kind := format_of(file):
                    yield Found(kind, file)


def _folders(root: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Each visible folder down to that depth, and its visible files."""
    level = [root]
    for _ in range(depth + 1):
        below = []
        for place in level:
            _, folders, files = next(walk(place), ("", [], []))
            below += [os.path.join(place, name) for name in sorted(folders) if not name.startswith(".")]
            yield place, [name for name in files if not name.startswith(".")]
        level = below


def told_apart(facts: Facts, wanted: Format, path: str, *others: str) -> Facts:
    """The facts of a source that gave no sample, with what its files are if they have another format.

    `path` is the source's own, and `others` are further places where it looked. The defect "other-format" has a file
    and, as its example, the name of that file's format.
    """
    kind = format_of(path)
    if kind and kind != wanted:
        facts = Facts.unreadable(path, Unreadable(f"it holds {kind.name}, and the dataset reads {wanted.name}"))
        found: Found | None = Found(kind, path)
    else:
        found = _other_format_near(wanted, [place for place in (*others, path) if not os.path.isfile(place)])
    if found is None:
        return facts
    defect = Defect("other-format", found.file, count=1, examples=[found.format.name])
    return replace(facts, defects={**facts.defects, defect.kind: defect})


def _other_format_near(wanted: Format, places: list[str]) -> Found | None:
    """What the nearest folder that exists holds, unless the wanted format is there too."""
    for place in places:
        while place and not os.path.isdir(place) and place != os.path.dirname(place):
            place = os.path.dirname(place)
        # A folder this far up holds whatever else the project or the machine has.
        if not place or os.path.join(os.getcwd(), "").startswith(os.path.join(os.path.abspath(place), "")):
            continue
        found = list(formats_under(place, depth=2 if place not in places else 0))
        if found and all(own.format != wanted for own in found):
            return found[0]
    return None

"""The lines and shapes of YOLO, LabelMe and CVAT files that can't be used."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping

from cfglint.plugin import Location, count, listing

from ..common import severity_of_loss
from .detection_files import DetectionFile, Found

YOLO_LINE = "write the class's number, and then centre x, centre y, width and height, or a polygon's points"
# For each defect: what the lines or shapes have, and what to change.
MALFORMED = {
    "yolo-class": ("a class that is no whole number", "give each class as its number, counted from 0"),
    "yolo-fields": (
        "something other than numbers with spaces between them",
        "separate the numbers with spaces, write decimals with a point, and remove any header",
    ),
    "yolo-count": ("neither the four numbers of a box nor the pairs of a polygon", f"{YOLO_LINE}; leave out any score"),
    "yolo-mixed": ("a box in a file that also has polygons", "write such a box as a polygon of its four corners"),
    "shape-label": ("no label", "give each a label, or delete it"),
    "shape-kind": ("a kind that the format doesn't have", "draw them again as boxes or polygons"),
    "shape-numbers": ("a coordinate that is absent or no number", "write each as a number, with a decimal point"),
    "shape-points": ("the wrong number of points", "draw them again: a polygon needs three points or more"),
}
OFF_SCALE = {
    "yolo-over-one": (
        "a number over 1, where YOLO has fractions of the image",
        "divide x and width by the image's width, and y and height by its height",
    ),
    "yolo-negative": ("a negative number", "clip each box to its image, and give it a positive width and height"),
}


def faulty_shapes(file: DetectionFile) -> Iterator[Found]:
    return _found(file, MALFORMED)


def shapes_off_scale(file: DetectionFile) -> Iterator[Found]:
    return _found(file, OFF_SCALE)


def _found(file: DetectionFile, faults: Mapping[str, tuple[str, str]]) -> Iterator[Found]:
    facts = file.facts
    for kind, defect in facts.defects.items():
        if kind not in faults:
            continue
        (what, advice), images = faults[kind], len(set(defect.samples))
        if file.reader == "yolo":
            noun, severity = "line", severity_of_loss(images, len(facts.images))
            otherwise = f"Ultralytics leaves out their whole images: {images:,} of {len(facts.images):,}"
        else:
            noun, severity = "shape", severity_of_loss(defect.count, facts.total())
            otherwise = "a converter raises on them, or leaves them out"
        summary = f"{count(defect.count, noun)} in {file.path} {'has' if defect.count == 1 else 'have'} {what}"
        details = [listing(defect.examples, defect.count)]
        problem = file.problem(severity, summary, details=details, otherwise=otherwise, help=advice)
        yield file, kind, replace(problem, at=Location(defect.file, defect.line))

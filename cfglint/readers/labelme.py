"""Reads LabelMe's JSON files, one for each image, at any depth of a folder.

A sample whose file can't be read is left out. A JSON file of another kind is in the defect "passed-over".
"""

from __future__ import annotations

import json
import math
import os
from typing import Any, Mapping

from ..model.facts import Facts
from ..model.sources import LabelMeSource
from .columns import is_number, printable, shown
from .defects import Defects
from .folders import visible_files
from .limits import LABELME_BYTES
from .scanning import Failure, File, Scanning
from .shapes import BadShape, Box, Shapes, are_coordinates, box_around, facts_of, outline_of, stated_size

# LabelMe's own converters make no class of these.
NO_CLASSES = ("__ignore__", "_background_")
WITHOUT_AREA = ("point", "points", "line", "linestrip")
# How many points each kind of shape has. X-AnyLabeling, which writes the same files, gives a rectangle four.
POINT_COUNTS = {"rectangle": (2, 4), "circle": (2,), "mask": (2,), "oriented_rectangle": (4,), "rotation": (4,)}
FEWEST_IN_POLYGON = 3


def read(source: LabelMeSource, scanner: Scanning) -> Facts:
    defects, files, samples = Defects(), [], []
    try:
        named = visible_files(source.path, (".json",)) if os.path.isdir(source.path) else [source.path]
    except OSError as error:
        return Facts.unreadable(source.path, error)
    for file, shapes in zip(named, scanner.map_files(read_file, named, Shapes)):
        if isinstance(shapes, Failure):
            defects.add(shapes.defect, file, f"{file}: {shapes.reason}", shapes.line)
        else:
            shapes.image = os.path.normpath(os.path.join(os.path.dirname(file), shapes.image))
            files.append(file)
            samples.append(shapes)
    return facts_of(samples, files, defects, "shape")


def read_file(file: File) -> Shapes | Failure:
    try:
        document = json.loads(file.read(LABELME_BYTES))
    except OSError as error:
        return Failure.of(error)
    except UnicodeDecodeError:
        return Failure("unreadable", "it is not saved as UTF-8")
    except json.JSONDecodeError as error:
        return Failure("unreadable", f"invalid JSON: {error}", error.lineno)
    except RecursionError:
        return Failure("unreadable", "its JSON is nested deeper than Python's recursion limit")
    except ValueError as error:
        return Failure("unreadable", str(error))
    if not isinstance(document, dict) or document.keys().isdisjoint(["shapes", "imagePath"]):
        return Failure("passed-over", "it is no LabelMe file")
    if not isinstance(document.get("shapes"), list):
        return Failure("unreadable", 'it has no list of "shapes"')
    # LabelMe shows the picture that a file holds, if it holds one, whatever "imagePath" says.
    stated = None if document.get("imageData") else document.get("imagePath")
    image = printable(str(stated or os.path.basename(file.path))).replace("\\", "/")
    shapes = Shapes(image, stated_size(document.get("imageWidth"), document.get("imageHeight")))
    for place, shape in enumerate(document["shapes"], 1):
        _add(shapes, place, shape if isinstance(shape, dict) else {})
    if isinstance(document.get("flags"), dict):  # They tag the whole image.
        shapes.without_area += [printable(name) for name, is_set in document["flags"].items() if is_set]
    return shapes


def _add(shapes: Shapes, place: int, shape: Mapping[str, Any]) -> None:
    label, kind = shape.get("label"), str(shape.get("shape_type") or "polygon")
    if not isinstance(label, str) or not label:
        shapes.add_faulty(None, place, BadShape("shape-label", f'has "label": {shown(label)}'))
    elif kind in WITHOUT_AREA:
        shapes.without_area.append(printable(label))
    elif label not in NO_CLASSES:
        try:
            box = _box(kind, shape.get("points"))
            shapes.add(printable(label), place, box, outline_of(*zip(*shape["points"])) if kind == "polygon" else 0)
        except BadShape as fault:
            shapes.add_faulty(printable(label), place, fault)


def _box(kind: str, points: object) -> Box:
    """A rectangle's corners come in the order in which they were clicked, so they are sorted like a polygon's."""
    if kind != "polygon" and kind not in POINT_COUNTS:
        raise BadShape("shape-kind", f'has "shape_type": {shown(kind)}')
    if not isinstance(points, list) or not all(map(_is_point, points)):
        raise BadShape("shape-numbers", f'has "points": {shown(points)}')
    fits = len(points) >= FEWEST_IN_POLYGON if kind == "polygon" else len(points) in POINT_COUNTS[kind]
    if not fits:
        raise BadShape("shape-points", f"is a {kind} with {len(points):,}")
    xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
    if kind == "circle":
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        return xs[0] - radius, ys[0] - radius, xs[0] + radius, ys[0] + radius
    left, top, right, bottom = box_around(xs, ys)
    # A mask's second point is its last pixel.
    return (left, top, right + 1, bottom + 1) if kind == "mask" else (left, top, right, bottom)


def _is_point(point: object) -> bool:
    return isinstance(point, list) and len(point) == 2 and all(map(is_number, point)) and are_coordinates(point)

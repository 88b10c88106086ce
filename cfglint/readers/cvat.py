"""Reads CVAT's own XML, "for images" and "for video", without holding its tree.

A video's samples are the frames in which a track has a shape. Its shapes that are marked `outside` only end a track.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import BinaryIO, Mapping
from xml.parsers import expat

from ..model.facts import Facts
from ..model.sources import CvatSource
from .columns import shown
from .defects import Defects
from .limits import CVAT_BYTES, XML_BYTES, XML_DEPTH, TooLarge, Unreadable, megabytes, open_within
from .scanning import Scanning
from .shapes import BadShape, Box, Shapes, are_coordinates, box_around, facts_of, outline_of, stated_size

Attributes = Mapping[str, str]
# The attributes that place each kind of shape. A polygon has "points".
NUMBERS = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "mask": ("left", "top", "width", "height"),
}
# A <track> inside a track is a point of a skeleton, as older releases write it.
WITHOUT_AREA = ("polyline", "points", "skeleton", "cuboid", "tag", "track")
FEWEST_IN_POLYGON = 3
CHUNK_BYTES = 1 << 20


def read(source: CvatSource, scanner: Scanning) -> Facts:
    export = _Export()
    try:
        with open_within(source.path, CVAT_BYTES) as file:
            export.parse(file)
    except expat.ExpatError as error:
        return Facts.unreadable(source.path, Unreadable(f"invalid XML: {error}"), error.lineno)
    except (OSError, ValueError, LookupError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))
    facts = facts_of(export.samples, [source.path] * len(export.samples), Defects(), "line")
    elsewhere = {label for shapes in export.samples for label in shapes.without_area}.difference(facts.values)
    names = dict.fromkeys([*(name for name in export.declared if name not in elsewhere), *map(str, facts.values)])
    return replace(facts, files=None, categories=[(name, name) for name in names])


class _Export:
    """Gathers the shapes as the parser meets them.

    Attributes:
        declared: the labels in <meta> that a shape with an area may have.
    """

    def __init__(self) -> None:
        self.samples: list[Shapes] = []
        self.declared: list[str] = []
        self._parser = expat.ParserCreate()
        self._open: list[str] = []
        self._text: list[str] = []
        self._fields: dict[str, str] = {}
        self._holder: Attributes = {}
        self._frames: dict[tuple[str, str], Shapes] = {}
        self._frame_sizes: dict[str, tuple[int, int]] = {}
        self._task = ""

    def parse(self, file: BinaryIO) -> None:
        parser, given = self._parser, 0
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text.append, self._refuse_entity
        while chunk := file.read(CHUNK_BYTES):
            parser.Parse(chunk, False)
            given += len(chunk)
            if given - parser.CurrentByteIndex > XML_BYTES:
                raise TooLarge(f"one of its tags is over the limit of {megabytes(XML_BYTES)}")
        parser.Parse(b"", True)

    def _refuse_entity(self, name: str, *rest: object) -> None:
        raise Unreadable(f"it declares the XML entity {name!r}, which CVAT never does", self._parser.CurrentLineNumber)

    def _start(self, tag: str, attributes: Attributes) -> None:
        line = self._parser.CurrentLineNumber
        self._open.append(tag)
        self._text.clear()
        depth = len(self._open)
        if depth > XML_DEPTH:
            raise TooLarge(f"its XML is nested deeper than the limit of {XML_DEPTH:,} levels", line)
        if depth == 1 and tag != "annotations":
            raise Unreadable(f"its outer element is <{tag}>, where CVAT writes <annotations>", line)
        if depth == 2:
            self._holder = attributes
            if tag == "image":
                size = stated_size(attributes.get("width"), attributes.get("height"))
                self.samples.append(Shapes(self._named(attributes.get("name", "")), size))
        elif depth == 3 and self._open[1] == "image":
            _add(self.samples[-1], line, tag, attributes.get("label"), attributes)
        elif depth == 3 and self._open[1] == "track" and tag != "attribute" and attributes.get("outside") != "1":
            _add(self._frame(attributes.get("frame", "0")), line, tag, self._holder.get("label"), attributes)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if len(self._open) < 2 or self._open[1] != "meta":
            return
        parent, text = self._open[-1], "".join(self._text)
        self._text.clear()
        if parent in ("label", "original_size"):
            self._fields[tag] = text
        elif (parent, tag) == ("task", "id"):
            self._task = text.strip()
        elif tag == "original_size":
            self._frame_sizes[self._task] = stated_size(self._fields.get("width"), self._fields.get("height"))
        elif (parent, tag) == ("labels", "label"):
            fields, self._fields = self._fields, {}
            if fields.get("name") and not fields.get("parent") and fields.get("type") not in WITHOUT_AREA:
                self.declared.append(fields["name"])

    def _named(self, image: str) -> str:
        """The tasks of a project may each have an image of one name."""
        task = self._holder.get("task_id")
        return f"task_{task}/{image}" if task and image else image

    def _frame(self, number: str) -> Shapes:
        """Only the export of a whole project says which task a track is in."""
        task = self._holder.get("task_id", self._task)
        if (task, number) not in self._frames:
            self._frames[task, number] = Shapes(self._named(f"frame_{number:0>6}"), self._frame_sizes.get(task, (0, 0)))
            self.samples.append(self._frames[task, number])
        return self._frames[task, number]


def _add(shapes: Shapes, line: int, tag: str, label: str | None, attributes: Attributes) -> None:
    if tag in WITHOUT_AREA:
        shapes.without_area.append(label or "")
    elif tag != "polygon" and tag not in NUMBERS:
        shapes.add_faulty(label or None, line, BadShape("shape-kind", f"has <{tag}>"))
    elif not label:
        shapes.add_faulty(None, line, BadShape("shape-label", f"has a <{tag}> without a label"))
    else:
        try:
            box, outline = _polygon(attributes) if tag == "polygon" else (_box(tag, attributes), 0)
            shapes.add(label, line, box, outline)
        except BadShape as fault:
            shapes.add_faulty(label, line, fault)


def _numbers(name: str, text: str | None, count: int) -> list[float]:
    """So many numbers, with commas between them, from the text of an attribute or a part of it."""
    if text is None:
        raise BadShape("shape-numbers", f"has no {name}")
    try:
        numbers = list(map(float, text.split(",")))
    except ValueError:
        numbers = []
    if len(numbers) != count or not are_coordinates(numbers):
        raise BadShape("shape-numbers", f"has {shown(text)} in {name}")
    return numbers


def _polygon(attributes: Attributes) -> tuple[Box, int]:
    points = [_numbers("points", point, 2) for point in attributes.get("points", "").split(";") if point.strip()]
    if len(points) < FEWEST_IN_POLYGON:
        raise BadShape("shape-points", f"has a polygon with {len(points)}")
    xs, ys = zip(*points)
    return box_around(xs, ys), outline_of(xs, ys)


def _box(tag: str, attributes: Attributes) -> Box:
    """The upright box around a box, an ellipse or a mask. Corners that are reversed stay so."""
    x, y, third, fourth = (_numbers(name, attributes.get(name), 1)[0] for name in NUMBERS[tag])
    [degrees] = _numbers("rotation", attributes.get("rotation", "0"), 1)
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    if tag == "mask":
        return x, y, x + third, y + fourth
    if tag == "ellipse":
        across, down = math.hypot(third * cosine, fourth * sine), math.hypot(third * sine, fourth * cosine)
        return x - across, y - down, x + across, y + down
    width, height = third - x, fourth - y
    if not degrees or min(width, height) <= 0:
        return x, y, third, fourth
    wider, higher = (width * cosine + height * sine - width) / 2, (width * sine + height * cosine - height) / 2
    return x - wider, y - higher, third + wider, fourth + higher

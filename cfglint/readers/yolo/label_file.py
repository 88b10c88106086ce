"""Reads one YOLO label file. A line is a class, and then a box's centre and size, or the points of a polygon.

All are fractions of the image. What is a fault here is what makes Ultralytics leave the image out.
"""

from __future__ import annotations

from ..limits import YOLO_BYTES, YOLO_LINES
from ..line_files import visit_lines
from ..lines import EXCERPT_LENGTH, as_whole_number
from ..scanning import Failure, File
from ..shapes import BadShape, Box, Shapes, are_coordinates, box_around, outline_of

NUMBERS_IN_BOX, FEWEST_IN_POLYGON = 4, 6
# Ultralytics allows this much for rounding.
LOWEST, HIGHEST = -0.01, 1.01
VISIBILITIES = {0, 1, 2}


def read_labels(file: File) -> Shapes | Failure:
    return _read(file, has_keypoints=False)


def read_pose_labels(file: File) -> Shapes | Failure:
    """As `read_labels`, where whatever follows a box is its keypoints."""
    return _read(file, has_keypoints=True)


def _read(file: File, has_keypoints: bool) -> Shapes | Failure:
    shapes = Shapes()
    first_lines: dict[str | None, int] = {}

    def visit(number: int, line: str) -> None:
        if line.strip():
            first_lines.setdefault(_add(shapes, number, line, has_keypoints), number)

    failure = visit_lines(file, visit, "utf-8-sig", YOLO_BYTES, YOLO_LINES)
    if failure is not None:
        return failure
    if "box" in first_lines and "polygon" in first_lines:
        shapes.faults.append(("yolo-mixed", first_lines["box"], f"is a box, and line {first_lines['polygon']:,} not"))
    return shapes


def _add(shapes: Shapes, number: int, line: str, has_keypoints: bool) -> str | None:
    """Returns "box" or "polygon", or None for a line that is at fault."""
    first, *fields = line.split()
    label = as_whole_number(first)
    try:
        numbers = _numbers(fields)
        if label is None:
            raise BadShape("yolo-class" if fields else "yolo-fields")
        if has_keypoints or _are_box_and_keypoints(numbers):
            numbers = numbers[:NUMBERS_IN_BOX]
        outline = outline_of(numbers[::2], numbers[1::2]) if len(numbers) > NUMBERS_IN_BOX else 0
        shapes.add(label, number, _box(numbers), outline)
    except BadShape as fault:
        shapes.add_faulty(label, number, BadShape(fault.args[0], f"is {line.strip()[:EXCERPT_LENGTH]!r}"))
        return None
    return "box" if len(numbers) == NUMBERS_IN_BOX else "polygon"


def _numbers(fields: list[str]) -> list[float]:
    try:
        numbers = list(map(float, fields))
    except ValueError:
        raise BadShape("yolo-fields") from None
    if not are_coordinates(numbers):
        raise BadShape("yolo-fields")
    return numbers


def _are_box_and_keypoints(numbers: list[float]) -> bool:
    """Whether x, y and a visibility repeat after a box, and the line can't be a polygon."""
    keypoints = numbers[NUMBERS_IN_BOX:]
    if not keypoints or len(keypoints) % 3 or not VISIBILITIES.issuperset(keypoints[2::3]):
        return False
    return len(numbers) % 2 == 1 or 2 in keypoints[2::3]


def _box(numbers: list[float]) -> Box:
    """Ultralytics judges a polygon by the centre and size of its box, so its points may lie past the image's edge."""
    if len(numbers) >= FEWEST_IN_POLYGON and len(numbers) % 2 == 0:
        left, top, right, bottom = box_around(numbers[::2], numbers[1::2])
        numbers = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    if len(numbers) != NUMBERS_IN_BOX:
        raise BadShape("yolo-count")
    x, y, width, height = numbers
    if max(numbers) > HIGHEST:
        raise BadShape("yolo-over-one")
    if min(x, y) < LOWEST or min(width, height) < 0:
        raise BadShape("yolo-negative")
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2

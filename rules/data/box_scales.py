"""Boxes that aren't in the pixels of their images: percentages, or the pixels of a smaller or a larger copy.

They are told by where they lie. Objects are spread over their images, so boxes that all keep to the top left corner,
or that leave only by the right and the bottom, were measured on something else.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Problem, Severity

from .detection_files import DetectionFile, Rows

Points = NDArray[Any]
SLACK_PIXELS = 2
PERCENT, ROOM_FOR_PERCENT = 100.5, 150
FEWEST, FEWEST_FOR_AN_ERROR = 5, 10
# In a file that mixes units, this share of the images must have only percentages.
TELLING_SHARE_OF_IMAGES = 0.25
# Boxes that leave this much of the right and the bottom empty, and would do so this seldom by chance.
MOST_REACH, BY_CHANCE = 0.85, 1e-4
TELLING_SHARE_LEAVING, TELLING_OVERSHOOT = 0.1, 1.15


class Placed(NamedTuple):
    """The `judged` rows of a file. Each row has the `start` and the `end` of its box, and the `size` of its image."""

    file: DetectionFile
    judged: Rows
    start: Points
    end: Points
    size: NDArray[np.int32]


def _both(pairs: NDArray[np.bool_]) -> Rows:
    both: Rows = pairs[:, 0] & pairs[:, 1]
    return both


def in_percent(boxes: Placed) -> tuple[Rows, Problem] | None:
    """Finds the large images whose boxes all lie between 0 and 100, if they are many and fill that range."""
    file, facts = boxes.file, boxes.file.facts
    if file.reader == "yolo":  # Its labels are fractions, so their pixels say nothing of their unit.
        return None
    roomy = boxes.judged & _both(boxes.size >= ROOM_FOR_PERCENT)
    within = roomy & _both(boxes.end <= PERCENT)
    if np.count_nonzero(within) < FEWEST:
        return None
    has_pixels = np.bincount(facts.sample[roomy & ~within], minlength=len(facts.images)) > 0
    rows = within & ~file.facts.rows_of(has_pixels)
    images = len(facts.samples_of(rows))
    is_mixed = bool(has_pixels.any())
    if is_mixed and images < max(FEWEST, TELLING_SHARE_OF_IMAGES * (images + np.count_nonzero(has_pixels))):
        return None
    start, end = boxes.start[rows], boxes.end[rows]
    distinct = _distinct(end)
    if distinct < FEWEST or (end.max(axis=0) < PERCENT / 2).any():
        return None
    fills_range = (end.max(axis=0) > 0.8 * PERCENT).all() and (start.min(axis=0) < 0.3 * PERCENT).all()
    is_certain = fills_range and distinct >= FEWEST_FOR_AN_ERROR and not is_mixed
    severity: Severity = "error" if is_certain and np.mean(end != end.round()) > 0.5 else "warning"
    return rows, file.problem(
        severity,
        f"the box {'is' if severity == 'error' else 'looks to be'} in percent of the image, not in pixels, "
        f"in {file.share(rows)}",
        details=[f"none reaches past {_spelled(end.max(axis=0))}, in images of up to {_largest(boxes, rows)}"],
        otherwise="they all cover the top left corner, and miss their objects",
        help="multiply them by the image's width and height, and divide by 100",
    )


def on_smaller_images(boxes: Placed) -> tuple[Rows, Problem] | None:
    """Finds boxes that keep to the top left: to one share of every image, or to one size in pixels."""
    rows = boxes.judged
    if np.count_nonzero(rows) < FEWEST:
        return None
    farthest = np.array([boxes.end[:, axis].max(where=rows, initial=0) for axis in (0, 1)])
    beyond = rows & (boxes.size[:, 0] * MOST_REACH > farthest[0]) & (boxes.size[:, 1] * MOST_REACH > farthest[1])
    if 2 * np.count_nonzero(beyond) > np.count_nonzero(rows):
        rows = beyond
    elif any((rows & (boxes.end[:, axis] > MOST_REACH * boxes.size[:, axis])).any() for axis in (0, 1)):
        return None
    start, end = boxes.start[rows] / boxes.size[rows], boxes.end[rows] / boxes.size[rows]
    reach = end.max(axis=0)
    is_centred = (start.min(axis=0) > np.minimum(1 - reach, reach) / 4).any()
    if is_centred or not (reach > 0).all() or float(reach.prod()) ** _distinct(end) > BY_CHANCE:
        return None
    return rows, boxes.file.problem(
        "warning",
        f"the box looks to be drawn on a smaller copy of its image in {boxes.file.share(rows)}",
        details=[
            f"they keep to the top left {reach[0]:.0%} by {reach[1]:.0%}: none reaches past "
            f"{_spelled(boxes.end[rows].max(axis=0))}, in images of up to {_largest(boxes, rows)}"
        ],
        otherwise="they miss their objects",
        help="look at a few; if the images were labelled at another size, scale the boxes to these",
    )


def on_larger_images(boxes: Placed, leaving: Rows) -> tuple[Rows, Problem] | None:
    """Finds boxes that leave by the right and the bottom, some wholly. Cut-off objects leave by any side."""
    if np.count_nonzero(leaving) < max(FEWEST, TELLING_SHARE_LEAVING * np.count_nonzero(boxes.judged)):
        return None
    start, end, size = boxes.start[leaving], boxes.end[leaving], boxes.size[leaving]
    reach = (end / size).max(axis=0)
    if (start < -SLACK_PIXELS).any() or not (start >= size).any() or not (reach > TELLING_OVERSHOOT).all():
        return None
    return leaving, boxes.file.problem(
        boxes.file.loss(leaving & ~_both(boxes.start < boxes.size)),
        f"the box leaves its image by the right or the bottom in {boxes.file.share(leaving)}, "
        "as if drawn on a larger copy",
        details=[f"they reach {_spelled(end.max(axis=0))}, in images of up to {_largest(boxes, leaving)}"],
        otherwise="those outside are lost, and the rest miss their objects",
        help="scale the boxes to the pixels of these images, and not of larger ones",
    )


def _distinct(points: Points) -> int:
    """How many differ among the first thousand. Frames of a video may repeat one box."""
    return len(np.unique(points[:1000], axis=0))


def _largest(boxes: Placed, rows: Rows) -> str:
    sizes = boxes.size[rows]
    return "{} x {}".format(*sizes[sizes.prod(axis=1).argmax()])


def _spelled(point: Points) -> str:
    return "({:.0f}, {:.0f})".format(*point)

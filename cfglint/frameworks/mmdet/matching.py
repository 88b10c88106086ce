"""Which objects the stock assigners of mmdet and mmyolo can give to an anchor or a point."""

from __future__ import annotations

from functools import partial
from typing import Callable

import numpy as np
from numpy.typing import NDArray

from ...config.node import Node
from ...model.effect import BAD_ARGUMENT
from ...model.objects import Lengths, Matcher, Pairs
from ..features import of_package

Rows = NDArray[np.bool_]
# These take only points that lie inside a box. SimOTA also takes those near it, and so misses nothing.
INSIDE_ASSIGNERS = (
    *("mmdet.ATSSAssigner", "mmdet.TaskAlignedAssigner", "mmdet.DynamicSoftLabelAssigner"),
    *("mmyolo.BatchTaskAlignedAssigner", "mmyolo.BatchDynamicSoftLabelAssigner"),
)
FAIR_CHANCE = 0.5
BOXES_AT_ONCE = 1 << 15


def matcher(model: Node, settings: Node) -> Matcher | None:
    """Returns that of the head that must find an object first, given `train_cfg`; None if it isn't known."""
    head, assigner = model["bbox_head"], settings["assigner"]
    if model["rpn_head"].written and model["rpn_head"]:
        head, assigner = model["rpn_head"], settings["rpn"]["assigner"]
    if not model.is_upstream or head.class_name not in MATCHERS:
        return None
    try:
        with np.errstate(all="raise"):
            found = MATCHERS[head.class_name](head, assigner)
    except BAD_ARGUMENT:
        return None
    parts = [part for part in (head, assigner, found.key) if part.type] if found else []
    return found if all(part.is_stock or not part.written for part in parts) else None


def _positive(value: object) -> Pairs:
    numbers = np.array(value, float)
    if not numbers.size or not (np.isfinite(numbers) & (numbers > 0)).all():
        raise ValueError("they are no sizes")
    return numbers


def _strides(key: Node) -> Pairs:
    """Returns each level's stride across and down."""
    return _positive([np.broadcast_to(stride, 2) for stride in key.value])


def _anchors(generator: Node) -> Pairs:
    """Returns the width and height of each anchor of an `AnchorGenerator`."""
    bases, scales = generator["base_sizes"].value, generator["scales"].value
    if bases is None:
        bases = _strides(generator["strides"]).min(axis=1)
    if scales is None:
        steps = generator["scales_per_octave"].value
        scales = generator["octave_base_scale"].value * 2 ** (np.arange(steps) / steps)
    sides, tall = np.outer(_positive(bases), _positive(scales)), np.sqrt(_positive(generator["ratios"].value))
    return np.stack([np.outer(sides, 1 / tall).ravel(), np.outer(sides, tall).ravel()], axis=1)


def _span(anchors: Pairs) -> str:
    sides = np.sqrt(anchors.prod(axis=1))
    least, most = round(float(sides.min())), round(float(sides.max()))
    return f"{least:,} px" if least == most else f"{least:,} to {most:,} px"


def _missing_all(
    anchors: Pairs, fits: Callable[[Lengths, Lengths, float, float], Rows], widths: Lengths, heights: Lengths
) -> Rows:
    """The boxes are taken a few at a time, so that the work on them stays in the processor's cache."""
    matched = np.zeros(len(widths), bool)
    for start in range(0, len(widths), BOXES_AT_ONCE):
        some = slice(start, start + BOXES_AT_ONCE)
        for width, height in anchors.tolist():
            matched[some] |= fits(widths[some], heights[some], width, height)
    return ~matched


def _by_overlap(head: Node, assigner: Node) -> Matcher | None:
    """A box overlaps an anchor most where their centres meet."""
    generator, overlap = head["anchor_generator"], assigner["iou_calculator"]
    if assigner.class_name != "mmdet.MaxIoUAssigner":
        return _by_points("anchor_generator.strides", head, assigner)
    if generator.type != "AnchorGenerator" or (overlap.written and overlap.type != "BboxOverlaps2D"):
        return None
    least = float(assigner["pos_iou_thr"].value)
    if assigner["match_low_quality"].value is not False:
        least = min(least, assigner["min_pos_iou"].value)
    if least <= 0:
        return None

    def fits(widths: Lengths, heights: Lengths, width: float, height: float) -> Rows:
        shared = np.minimum(widths, width) * np.minimum(heights, height)
        overlaps: Rows = shared * (1 + least) >= least * (widths * heights + width * height)
        return overlaps

    anchors = _anchors(generator)
    return Matcher(
        head,
        generator,
        partial(_missing_all, anchors, fits),
        fault=f"match no anchor of {head.type}",
        reason=f"its anchors measure {_span(anchors)}, and {assigner.type} needs an IoU of {least:g}",
        advice="fit the anchors' scales and ratios to the objects",
    )


def _by_ratio(head: Node, assigner: Node) -> Matcher | None:
    generator, most = head["prior_generator"], float(head["prior_match_thr"].value)
    if generator.type != "YOLOAnchorGenerator":
        return None

    def fits(widths: Lengths, heights: Lengths, width: float, height: float) -> Rows:
        return (widths < width * most) & (widths * most > width) & (heights < height * most) & (heights * most > height)

    anchors = _positive([size for level in generator["base_sizes"].value for size in level]).reshape(-1, 2)
    return Matcher(
        head,
        generator,
        partial(_missing_all, anchors, fits),
        fault=f"match no anchor of {head.type}",
        reason=f"its anchors measure {_span(anchors)}, and both sides must be within {most:g} times an anchor's",
        advice="fit base_sizes to the objects, as mmyolo's optimize_anchors.py does",
    )


def _by_points(key: str, head: Node, assigner: Node) -> Matcher | None:
    return _holding_points(head, head.at(key)) if assigner.class_name in INSIDE_ASSIGNERS else None


def _holding_points(head: Node, key: Node) -> Matcher:
    """Whether a box holds a point depends on where it falls, so the chances of all levels are added up."""
    strides = _strides(key)

    def misses(widths: Lengths, heights: Lengths) -> Rows:
        chance = np.zeros_like(widths)
        for across, down in strides.tolist():
            chance += np.minimum(widths / across, 1) * np.minimum(heights / down, 1)
        return chance < FAIR_CHANCE

    return Matcher(
        head,
        key,
        misses,
        fault=f"usually fall between the points of {head.type}",
        reason=f"its finest stride is {strides.min():g} px, and it learns an object from the points inside its box",
        advice="add a level with a finer stride",
    )


MATCHERS: dict[str, Callable[[Node, Node], Matcher | None]] = {
    **of_package("mmdet", "RPNHead AnchorHead RetinaHead RetinaSepBNHead", _by_overlap),
    **of_package(
        "mmdet",
        "ATSSHead GFLHead TOODHead RTMDetHead RTMDetSepBNHead RTMDetInsSepBNHead",
        partial(_by_points, "anchor_generator.strides"),
    ),
    **of_package("mmdet", "FCOSHead NASFCOSHead", lambda head, _: _holding_points(head, head["strides"])),
    **of_package("mmyolo", "YOLOv5Head YOLOv5InsHead YOLOv7Head", _by_ratio),
    **of_package(
        "mmyolo", "YOLOv6Head YOLOv8Head PPYOLOEHead RTMDetHead", partial(_by_points, "prior_generator.strides")
    ),
}

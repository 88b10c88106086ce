"""Says what is wrong with each `segmentation` of COCO annotations that is not plainly sound polygons."""

from __future__ import annotations

import json
import math
from itertools import chain
from typing import Any, Dict, List, Mapping, NamedTuple, Sequence, Union

from msgspec import Raw

from ...model.facts import Flag
from ..columns import shown
from .polygons import SHORTEST_POLYGON
from .rle import NO_RLE, pixel_totals

# Polygons stay text until they are needed.
Segmentation = Union[List[Raw], Dict[str, Any], str, float, bool, None]
LONGEST_UNDECODABLE = 4


class Verdict(NamedTuple):
    """`size` is an RLE's.

    `defect` is "short-polygon" or "malformed-mask" if pycocotools can't decode it, and "long-rle", "short-rle" or
    "blank-rle" if its runs cover more pixels than its size, fewer, or none.
    """

    flags: int = 0
    defect: str | None = None
    why: str = ""
    size: tuple[int, int] | None = None


def parsed(segmentation: Any) -> Any:
    """A `Segmentation` in plain values."""
    if type(segmentation) is list and segmentation and isinstance(segmentation[0], Raw):
        return [json.loads(bytes(polygon)) for polygon in segmentation]
    return segmentation


def verdicts(segmentations: Sequence[Any]) -> list[Verdict]:
    """A verdict on each. Compressed RLEs, of which a file may hold millions, are added up together."""
    texts = [item["counts"] for item in segmentations if _is_compressed(item)]
    totals = iter(pixel_totals(texts).tolist() if texts else ())
    return [_of_rle(item, next(totals)) if _is_compressed(item) else _verdict(item) for item in segmentations]


def _is_compressed(segmentation: Any) -> bool:
    return type(segmentation) is dict and type(segmentation.get("counts")) is str


def _verdict(segmentation: Any) -> Verdict:
    if isinstance(segmentation, dict):
        return _of_rle(segmentation, _sum_of(segmentation.get("counts")))
    if not isinstance(segmentation, list):
        return Verdict(Flag.RLE, "malformed-mask", f'"segmentation": {shown(segmentation)}')
    return _of_polygons(segmentation)


def _of_polygons(polygons: list[Any]) -> Verdict:
    if any(isinstance(polygon, dict) for polygon in polygons):
        is_rle_list = all(isinstance(rle, dict) and isinstance(rle.get("counts"), list) for rle in polygons)
        return Verdict(Flag.BAD_SEGMENTATION, None if is_rle_list else "malformed-mask", "RLE inside a list")
    if not all(isinstance(polygon, list) for polygon in polygons):
        return Verdict(0, "malformed-mask", f"{shown(polygons)}, which is not a list of polygons")
    usable = any(len(polygon) >= SHORTEST_POLYGON and len(polygon) % 2 == 0 for polygon in polygons)
    flags = 0 if usable else Flag.BAD_SEGMENTATION
    for polygon in polygons:
        if not is_numeric(polygon):
            return Verdict(flags, "malformed-mask", f"the polygon {shown(polygon)}, which is no flat list of numbers")
    if len(polygons[0]) <= LONGEST_UNDECODABLE:
        return Verdict(flags, "short-polygon", f"the polygon {shown(polygons[0])}, which has under three points")
    if any(str in map(type, polygon) for polygon in polygons):
        return Verdict(flags, "text-polygon", "a polygon whose numbers are in quotes")
    if usable and all(0 <= number <= 1 for number in chain(*polygons)) and any(map(any, polygons)):
        return Verdict(flags, "normalised-polygon", f"the polygon {shown(polygons[0])}")
    return Verdict(flags)


def is_numeric(polygon: list[Any]) -> bool:
    """Whether it holds only finite numbers. They may be written as strings, which pycocotools converts."""
    try:
        return math.isfinite(sum(map(float, polygon)))
    except (TypeError, ValueError, OverflowError):
        return False


def _of_rle(rle: Mapping[str, object], total: float) -> Verdict:
    counts, size = rle.get("counts"), rle.get("size")
    if size is None or not isinstance(counts, (list, str)):
        return Verdict(Flag.RLE | Flag.BAD_SEGMENTATION, "malformed-mask", 'RLE that lacks "counts" or "size"')
    if not isinstance(size, list) or len(size) < 2 or not (_is_side(size[0]) and _is_side(size[1])):
        return Verdict(Flag.RLE, "malformed-mask", f'RLE whose "size" is {shown(size)}, not [height, width]')
    height, width = int(size[0]), int(size[1])
    if isinstance(counts, list) and total != NO_RLE and min(counts, default=0) < 0:
        return Verdict(Flag.RLE, "malformed-mask", f'RLE whose "counts" hold {min(counts)}', (height, width))
    if total == height * width:
        return Verdict(Flag.RLE, None, "", (height, width))
    if total == NO_RLE:
        fault = f"are {shown(counts)}, which is no compressed RLE" if type(counts) is str else "are not all numbers"
        return Verdict(Flag.RLE, "malformed-mask", f'RLE whose "counts" {fault}', (height, width))
    defect = "blank-rle" if total == 0 else "short-rle" if total < height * width else "long-rle"
    why = f'RLE whose "counts" add up to {total:,.0f} pixels, where its size has {height * width:,}'
    return Verdict(Flag.RLE, defect, why, (height, width))


def _is_side(value: Any) -> bool:
    return isinstance(value, (int, float)) and 0 <= value < 2**31


def _sum_of(counts: Any) -> float:
    try:
        return float(sum(counts))
    except (TypeError, OverflowError):
        return NO_RLE

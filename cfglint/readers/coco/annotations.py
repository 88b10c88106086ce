"""Gathers batches of COCO annotations into arrays, and notes the fields that are absent or of the wrong type."""

from __future__ import annotations

import json
from typing import Any, Dict, Iterable, List, Sequence

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from ...model.facts import Defect, Flag
from ..columns import NO_ID, IdCodes, described, is_id, numbers, positions, quadruples, truths
from ..defects import EXAMPLES_KEPT, Defects
from ..large_json.chunks import as_records
from . import masks as coco_masks
from . import polygons as coco_polygons

ID_FIELDS = ("id", "image_id", "category_id")
# "rle" has the height and width of each RLE, and "rle_rows" says whose they are.
COLUMNS: dict[str, type[np.generic]] = {
    **dict.fromkeys([*ID_FIELDS, "rle", "rle_rows"], np.int64),
    "bbox": np.float64,
    "flags": np.uint16,
}
FALSE_AS_TEXT = ("0", "0.0", "false", "no", "none")


class Annotation(msgspec.Struct, gc=False):
    id: Any = UNSET
    image_id: Any = UNSET
    category_id: Any = UNSET
    bbox: Any = UNSET
    area: Any = UNSET
    iscrowd: Any = None
    ignore: Any = None
    segmentation: coco_masks.Segmentation = None


class SegmentList(msgspec.Struct, gc=False):
    """A panoptic file's annotation: all the segments of one image."""

    image_id: Any = UNSET
    segments_info: Any = UNSET


class Part(msgspec.Struct):
    """What a worker gathered from a part of the list. `odd_ids` is JSON, which can hold a number of any size."""

    columns: Dict[str, bytearray]
    odd_ids: str
    defects: List[Defect]


class Annotations:
    """The columns are growing buffers, so that joining them needs no copy."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.defects = Defects()
        self.codes = IdCodes()
        self._columns = {name: bytearray() for name in COLUMNS}
        self._rows = self._lists = 0

    def column(self, name: str) -> NDArray[Any]:
        return np.frombuffer(self._columns[name], COLUMNS[name])

    def _extend(self, name: str, values: Any) -> None:
        self._columns[name] += np.ascontiguousarray(values, COLUMNS[name]).reshape(-1).data

    @classmethod
    def gather(cls, batches: Iterable[list[Annotation]]) -> Part:
        own = cls("")
        for batch in batches:
            own.add(batch)
        return Part(own._columns, json.dumps(own.codes.odd_ids), list(own.defects.found().values()))

    def add_part(self, part: Part) -> None:
        columns: dict[str, NDArray[Any]] = {name: np.frombuffer(part.columns[name], COLUMNS[name]) for name in COLUMNS}
        odd_ids = json.loads(part.odd_ids)
        for field in ID_FIELDS:
            self.codes.adopt(columns[field], odd_ids)
        columns["rle_rows"] += self._rows
        for name, column in columns.items():
            self._extend(name, column)
        for defect in part.defects:
            self._add_defect(defect.kind, defect.rows, defect.examples)
        self._rows += len(columns["flags"])

    def add_segments(self, batch: list[SegmentList]) -> None:
        segments = []
        for entry in batch:
            self._lists += 1
            fits = {
                "image_id": is_id(entry.image_id),
                "segments_info": isinstance(entry.segments_info, list),
            }
            for field in (field for field, fit in fits.items() if not fit):
                has = described(field, getattr(entry, field))
                self.defects.add("panoptic-field", self.file, f'entry {self._lists:,} of "annotations" has {has}')
            if fits["image_id"] and fits["segments_info"]:
                for segment in as_records(entry.segments_info, Annotation):
                    segment.image_id = entry.image_id
                    segments.append(segment)
        self.add(segments)

    def add(self, batch: list[Annotation]) -> None:
        ids = [entry.id for entry in batch], [entry.image_id for entry in batch], [entry.category_id for entry in batch]
        for field, codes in zip(ID_FIELDS, map(self.codes.encode, ids)):
            self._extend(field, codes)
            self._note(batch, field, positions(codes == NO_ID))
        boxes, bad_boxes = quadruples([entry.bbox for entry in batch])
        areas, bad_areas = numbers([entry.area for entry in batch])
        self._note(batch, "bbox", bad_boxes)
        self._note(batch, "bbox", [place for place in bad_boxes if _is_quoted_box(batch[place].bbox)], "quoted-bbox")
        self._note(batch, "area", bad_areas)
        flags = self._switches(batch) | self._masks(batch, boxes)
        flags[areas <= 0] |= Flag.NO_AREA.value
        flags[(boxes[:, 2] < 1) | (boxes[:, 3] < 1)] |= Flag.TINY.value
        self._extend("bbox", boxes)
        self._extend("flags", flags)
        self._rows += len(batch)

    def _note(self, batch: list[Annotation], field: str, places: Sequence[int], kind: str | None = None) -> None:
        if places:
            examples = [described(field, getattr(batch[place], field)) for place in places[:EXAMPLES_KEPT]]
            self._add_defect(kind or f"annotation-{field}", places, examples)

    def _add_defect(self, kind: str, places: Sequence[int], examples: list[str]) -> None:
        """`places` count from the first row that isn't added yet."""
        self.defects.add_rows(kind, self.file, [self._rows + place for place in places], examples)

    def _switches(self, batch: list[Annotation]) -> NDArray[np.uint16]:
        flags = np.zeros(len(batch), np.uint16)
        crowds, ignores = [entry.iscrowd for entry in batch], [entry.ignore for entry in batch]
        for field, flag, values in (("iscrowd", Flag.CROWD, crowds), ("ignore", Flag.IGNORE, ignores)):
            places = positions(truths(values)) if any(values) else []
            flags[places] |= flag.value
            misread = [place for place in places if str(values[place]).strip().lower() in FALSE_AS_TEXT]
            self._note(batch, field, misread, "false-as-text")
        if set(map(type, crowds)) - {int, bool}:
            flags[[not _converts_to_int(value) for value in crowds]] |= Flag.CROWD_UNSAID.value
        return flags

    def _masks(self, batch: list[Annotation], boxes: NDArray[np.float64]) -> NDArray[np.uint16]:
        segmentations = [entry.segmentation for entry in batch]
        flags = np.where(truths(segmentations), 0, Flag.NO_SEGMENTATION.value).astype(np.uint16)
        places, extents = coco_polygons.survey(segmentations)
        self._note(batch, "bbox", positions(coco_polygons.miss_boxes(extents, boxes)), "polygon-off-box")
        if not places:
            return flags
        verdicts = coco_masks.verdicts([segmentations[place] for place in places])
        flags[places] = [verdict.flags for verdict in verdicts]
        sizes: list[int] = []
        rows = []
        for place, verdict in zip(places, verdicts):
            if verdict.defect:
                self._add_defect(verdict.defect, [place], [verdict.why])
            if verdict.size:
                sizes += verdict.size
                rows.append(self._rows + place)
        self._extend("rle", sizes)
        self._extend("rle_rows", rows)
        return flags


def _converts_to_int(value: Any) -> bool:
    return value.strip().isdigit() if isinstance(value, str) else isinstance(value, (int, float)) and value == value


def _is_quoted_box(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 4 and coco_masks.is_numeric(value)

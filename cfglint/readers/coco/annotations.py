"""Gathers batches of COCO annotations into arrays, and notes the fields that are absent or of the wrong type."""

from __future__ import annotations

import json
from typing import Any, Dict, Iterable, List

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
from .tables import Annotation, Table

ID_FIELDS = ("id", "image_id", "category_id")
# "rle" has the height and width of each RLE, and "rle_rows" says whose they are. "left" and "top" are where a
# box would start within an image of any size, or NaN if it would be outside.
COLUMNS: dict[str, type[np.generic]] = {
    **dict.fromkeys([*ID_FIELDS, "rle_rows"], np.int64),
    "rle": np.int32,
    "corners": np.float32,
    "left": np.float64,
    "top": np.float64,
    "flags": np.uint16,
}
MASK_FLAGS = np.uint16(Flag.NO_SEGMENTATION | Flag.RLE)
NO_SIZE = (-1, -1)
FALSE_AS_TEXT = ("0", "0.0", "false", "no", "none")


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
        self._columns[name] += np.ascontiguousarray(values, COLUMNS[name]).ravel().data

    @classmethod
    def gather(cls, batches: Iterable[Table | list[Annotation]]) -> Part:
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
            self.defects.add_rows(defect.kind, self.file, [self._rows + row for row in defect.rows], defect.examples)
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

    def add(self, batch: Table | list[Annotation]) -> None:
        table = Table.of(batch)
        if table.records:
            self._work_out(table)
        rows = table.rows
        flags, sides = rows["flags"], rows["bbox"].T.copy()
        is_tiny = sides[2:] < 1
        flags[rows["area"] <= 0] |= Flag.NO_AREA.value
        flags[is_tiny[0] | is_tiny[1]] |= Flag.TINY.value
        for name in (*ID_FIELDS, "flags"):
            self._extend(name, rows[name])
        with np.errstate(all="ignore"):
            sides[2:] += sides[:2]
            self._extend("corners", sides.T)
            starts = np.maximum(sides[:2], 0)
            left, top = np.where(sides[2:] > starts, starts, np.nan)
        self._extend("left", left)
        self._extend("top", top)
        with_rle = np.flatnonzero(rows["rle"][:, 0] >= 0)
        self._extend("rle", rows["rle"][with_rle])
        self._extend("rle_rows", self._rows + with_rle)
        self._rows += len(rows)

    def _work_out(self, table: Table) -> None:
        """Fills in the rows of the table's records, and notes their defects."""
        rows, places, batch = table.rows, table.places, table.records
        ids = [entry.id for entry in batch], [entry.image_id for entry in batch], [entry.category_id for entry in batch]
        for field, codes in zip(ID_FIELDS, map(self.codes.encode, ids)):
            rows[field][places] = codes
            self._note(table, field, positions(codes == NO_ID))
        boxes, bad_boxes = quadruples([entry.bbox for entry in batch])
        areas, bad_areas = numbers([entry.area for entry in batch])
        rows["bbox"][places], rows["area"][places] = boxes, areas
        self._note(table, "bbox", bad_boxes)
        self._note(table, "bbox", [place for place in bad_boxes if _is_quoted_box(batch[place].bbox)], "quoted-bbox")
        self._note(table, "area", bad_areas)
        rows["flags"][places] &= MASK_FLAGS
        self._work_out_masks(table)
        rows["flags"][places] |= self._switches(table)
        misses = coco_polygons.miss_boxes(rows["extent"][places], boxes)
        self._note(table, "bbox", positions(misses), "polygon-off-box")

    def _note(self, table: Table, field: str, places: list[int], kind: str | None = None) -> None:
        """`places` are among the table's records."""
        if places:
            examples = [described(field, getattr(table.records[place], field)) for place in places[:EXAMPLES_KEPT]]
            rows = self._rows + table.places[places]
            self.defects.add_rows(kind or f"annotation-{field}", self.file, rows.tolist(), examples)

    def _switches(self, table: Table) -> NDArray[np.uint16]:
        batch = table.records
        flags = np.zeros(len(batch), np.uint16)
        crowds, ignores = [entry.iscrowd for entry in batch], [entry.ignore for entry in batch]
        for field, flag, values in (("iscrowd", Flag.CROWD, crowds), ("ignore", Flag.IGNORE, ignores)):
            places = positions(truths(values)) if any(values) else []
            flags[places] |= flag.value
            misread = [place for place in places if str(values[place]).strip().lower() in FALSE_AS_TEXT]
            self._note(table, field, misread, "false-as-text")
        if set(map(type, crowds)) - {int, bool}:
            flags[[not _converts_to_int(value) for value in crowds]] |= Flag.CROWD_UNSAID.value
        return flags

    def _work_out_masks(self, table: Table) -> None:
        """Sets the extent, the RLE's size and the flags of each row whose segmentation the kernel hasn't read."""
        rows, unread = table.rows, positions(~table.rows["is_mask_plain"][table.places])
        if not unread:
            return
        places = table.places[unread]
        segmentations = [coco_masks.parsed(table.records[place].segmentation) for place in unread]
        doubtful, rows["extent"][places] = coco_polygons.survey(segmentations)
        rows["flags"][places] = np.where(truths(segmentations), 0, Flag.NO_SEGMENTATION.value)
        rows["rle"][places] = NO_SIZE
        if not doubtful:
            return
        places, verdicts = places[doubtful], coco_masks.verdicts([segmentations[place] for place in doubtful])
        rows["flags"][places] = [verdict.flags for verdict in verdicts]
        rows["rle"][places] = [verdict.size or NO_SIZE for verdict in verdicts]
        for place, verdict in zip(places.tolist(), verdicts):
            if verdict.defect:
                self.defects.add(verdict.defect, self.file, verdict.why, row=self._rows + place)


def _converts_to_int(value: Any) -> bool:
    return value.strip().isdigit() if isinstance(value, str) else isinstance(value, (int, float)) and value == value


def _is_quoted_box(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 4 and coco_masks.is_numeric(value)

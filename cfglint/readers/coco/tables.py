"""Holds a batch of COCO annotations as a table. The kernel fills in the plain rows, and leaves the rest to Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, List

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from ...system.optional import kernel
from .masks import Segmentation

# kernel/coco.h describes it.
ROW = np.dtype(
    [
        ("id", np.int64),
        ("image_id", np.int64),
        ("category_id", np.int64),
        ("bbox", np.float64, 4),
        ("area", np.float64),
        ("extent", np.float64, 4),
        ("rle", np.int32, 2),
        ("span", np.int32, 2),
        ("flags", np.uint16),
        ("is_plain", np.bool_),
        ("is_mask_plain", np.bool_),
    ],
    align=True,
)


class Annotation(msgspec.Struct, gc=False):
    id: Any = UNSET
    image_id: Any = UNSET
    category_id: Any = UNSET
    bbox: Any = UNSET
    area: Any = UNSET
    iscrowd: Any = None
    ignore: Any = None
    segmentation: Segmentation = None


DECODER = msgspec.json.Decoder(List[Annotation])


@dataclass
class Table:
    """`rows` has a `ROW` for each annotation. Those at `places` are yet to be worked out, from `records`."""

    rows: NDArray[np.void]
    places: NDArray[np.intp]
    records: list[Annotation]

    @classmethod
    def of(cls, batch: Table | list[Annotation]) -> Table:
        return batch if isinstance(batch, Table) else cls(np.zeros(len(batch), ROW), np.arange(len(batch)), batch)


def decode(text: bytes) -> Table | list[Annotation]:
    """The annotations in a JSON list. It refuses just what `DECODER` does, with or without the kernel."""
    content = kernel and kernel.tabulate_annotations(text)
    if not content:
        return DECODER.decode(text)
    rows = np.frombuffer(content, ROW)
    places = np.flatnonzero(~rows["is_plain"])
    if len(places) < len(rows):
        text = b"[%b]" % b",".join([text[start:end] for start, end in rows["span"][places].tolist()])
    return Table(rows, places, DECODER.decode(text))

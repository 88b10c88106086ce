"""Gathers the `images` of a COCO file. Of two with one id, the later stands in the place of the earlier."""

from __future__ import annotations

import posixpath
from array import array
from itertools import count
from operator import attrgetter
from typing import Any, Callable

import msgspec
import numpy as np
from msgspec import UNSET

from ..columns import described, is_id, is_number, printable, shown
from ..defects import Defects

# For each `CocoSource.naming`: the field that names an image, and what becomes of its text.
NAMINGS: dict[str | None, tuple[str, Callable[[str], str]]] = {
    None: ("file_name", str),
    "lvis0.5": ("file_name", lambda name: name[-16:] if name.startswith("COCO") else name),
    "lvis1": ("coco_url", lambda url: url.replace("http://images.cocodataset.org/", "")),
    "objects365v2": ("file_name", lambda name: posixpath.join(*name.split("/")[-2:])),
}


class Image(msgspec.Struct, gc=False):
    id: Any = UNSET
    file_name: Any = UNSET
    coco_url: Any = UNSET
    width: Any = UNSET
    height: Any = UNSET


class ImageList:
    """`sizes` has a width and a height for each of `names`. One that is no number is 0."""

    def __init__(self, file: str, naming: str | None) -> None:
        self.file = file
        self.names: list[str] = []
        self.defects = Defects()
        self.sample_of: dict[Any, int] = {}
        self.sizes = array("d")
        self._field, self._rename = NAMINGS[naming]
        self._entries = 0

    def add(self, batch: list[Image]) -> None:
        if not self._add_if_sound(batch):
            self._add_each(batch)

    def _add_if_sound(self, batch: list[Image]) -> bool:
        ids, names = [image.id for image in batch], list(map(attrgetter(self._field), batch))
        try:
            array("q", ids)
            sides = array("q", [image.width for image in batch]), array("q", [image.height for image in batch])
            is_sound = "".join(names).isascii()
        except (TypeError, OverflowError):
            return False
        if not is_sound or len(set(ids)) < len(ids) or not self.sample_of.keys().isdisjoint(ids):
            return False
        self.sample_of.update(zip(ids, count(len(self.sample_of))))
        self.names += map(self._rename, names)
        self.sizes.frombytes(np.array(sides, np.float64).T.tobytes())
        self._entries += len(batch)
        return True

    def _add_each(self, batch: list[Image]) -> None:
        names = self.names
        for image in batch:
            self._entries += 1
            if not is_id(image.id):
                self._note("image-id", image, "id")
                continue
            sample = self.sample_of.setdefault(image.id, len(names))
            name = self._name(image, sample)
            size = array("d", [self._side(image, side, sample) for side in ("width", "height")])
            if sample == len(names):
                names.append(name)
                self.sizes += size
                continue
            if name != names[sample]:
                example = f"{shown(image.id)} ({names[sample]} and {name})"
                self.defects.add("repeated-image-id", self.file, example, sample=sample)
            names[sample], self.sizes[2 * sample : 2 * sample + 2] = name, size

    def _name(self, image: Image, sample: int) -> str:
        name = getattr(image, self._field)
        if isinstance(name, str):
            return printable(self._rename(name))
        self._note("image-name", image, self._field, sample)
        return ""

    def _side(self, image: Image, field: str, sample: int) -> float:
        side: float = getattr(image, field)
        if isinstance(side, float) or not is_number(side):
            self._note("float-size" if is_number(side) else "image-size", image, field, sample)
        if side is None:
            self._note("null-size", image, field, sample)
        return side if is_number(side) else 0

    def _note(self, kind: str, image: Image, field: str, sample: int | None = None) -> None:
        is_named = isinstance(image.file_name, str)
        which = printable(image.file_name) if is_named else f'entry {self._entries:,} of "images"'
        self.defects.add(kind, self.file, f"{which} has {described(field, getattr(image, field))}", sample=sample)

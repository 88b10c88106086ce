"""What readers find, in one shape for every format: arrays with a row for each annotation."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Mapping, Sequence, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..source.extension import Extension

Value = Union[int, str]
EXAMPLES_KEPT = 5


@dataclass(frozen=True)
class Source:
    """What to read: a reader's name, the file or folder to start from, and the reader's own options, as plain JSON."""

    reader: str
    path: str
    options: Mapping[str, Any] = field(default_factory=dict)
    plugin: Extension | None = None


class Flag(enum.IntFlag):
    """What a file says, or fails to say, about one annotation. What becomes of it is up to the framework."""

    CROWD = enum.auto()
    IGNORE = enum.auto()
    DIFFICULT = enum.auto()
    NO_AREA = enum.auto()
    TINY = enum.auto()
    OUTSIDE = enum.auto()
    NO_SEGMENTATION = enum.auto()
    BAD_SEGMENTATION = enum.auto()
    RLE = enum.auto()
    STUFF = enum.auto()
    CROWD_UNSAID = enum.auto()


@dataclass
class Defect:
    """One kind of flaw in the files, such as `missing` or `repeated-id`, with its first few instances in words.

    `file` and `line` are those of the first. `samples` and `rows` hold all that it touches, where that is known, in
    the order of the examples.
    """

    kind: str
    file: str
    line: int | None = None
    count: int = 0
    examples: list[str] = field(default_factory=list)
    samples: list[int] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)


def _no_rows() -> NDArray[np.int32]:
    return np.zeros(0, np.int32)


@dataclass
class Facts:
    """Everything in one set of annotation files.

    A sample is an image. A row is one annotation, one line of a list, or all the pixels of one value in one mask.

    Attributes:
        unit: what rows count: "annotation", "pixel" or "label".
        images: each sample's image, as the files name it. A plugin's rule always gets a list.
        files: each sample's own annotation file, in a format that has one.
        sizes: each sample's width and height according to its annotations; 0 where they don't say.
        values: the distinct raw labels: category ids, class names or pixel values.
        categories: the (value, name) pairs that the files declare, in their order, with any repeats.
        sample: each row's index into `images`; -1 if it names an image that isn't listed.
        value: each row's index into `values`.
        amount: how many units each row counts; None if each counts one.
        flags: each row's `Flag` bits.
        boxes: each row's x1, y1, x2, y2.
        ids: each row's annotation id or line number.
        extra: what only this format has, as arrays or plain JSON.
        complete: False if a file could not be read, so that what is absent here proves nothing.
    """

    unit: str = "annotation"
    images: Sequence[str] = field(default_factory=list)
    files: list[str] | None = None
    sizes: NDArray[np.int32] | None = None
    values: list[Value] = field(default_factory=list)
    categories: list[tuple[Value, str]] = field(default_factory=list)
    sample: NDArray[np.int32] = field(default_factory=_no_rows)
    value: NDArray[np.int32] = field(default_factory=_no_rows)
    amount: NDArray[np.int64] | None = None
    flags: NDArray[np.uint16] | None = None
    boxes: NDArray[np.float32] | None = None
    ids: NDArray[np.int64] | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    defects: dict[str, Defect] = field(default_factory=dict)
    complete: bool = True

    def add_defect(
        self,
        kind: str,
        file: str,
        example: str,
        line: int | None = None,
        sample: int | None = None,
        row: int | None = None,
    ) -> None:
        defect = self.defects.setdefault(kind, Defect(kind, file, line))
        defect.count += 1
        defect.examples += [example] if len(defect.examples) < EXAMPLES_KEPT else []
        defect.samples += [] if sample is None else [sample]
        defect.rows += [] if row is None else [row]

    @classmethod
    def unreadable(cls, file: str, error: Exception, line: int | None = None) -> Facts:
        """The facts of a source whose one file is `missing` or `unreadable`."""
        facts = cls(complete=False)
        reason = (error.strerror or str(error)) if isinstance(error, OSError) else str(error)
        facts.add_defect("missing" if isinstance(error, FileNotFoundError) else "unreadable", file, reason, line)
        return facts

    def flagged(self, flags: Flag) -> NDArray[np.bool_]:
        """Which rows have any of these flags."""
        return np.zeros(len(self.value), bool) if self.flags is None else self.flags & int(flags) != 0

    def total(self, rows: NDArray[np.bool_] | None = None) -> int:
        """How many units these rows count, or all rows."""
        if self.amount is None:
            return len(self.value) if rows is None else int(np.count_nonzero(rows))
        return int((self.amount if rows is None else self.amount[rows]).sum())

    def samples_of(self, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The samples that hold any of these rows, in order."""
        return np.flatnonzero(np.bincount(self.sample[rows & (self.sample >= 0)]))

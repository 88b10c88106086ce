"""What readers find, in one shape for every format: arrays with a row for each annotation."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import List, Mapping, Optional, Sequence, Union

import numpy as np
from numpy.typing import NDArray

Value = Union[int, str]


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


@dataclass(frozen=True)
class Defect:
    """One kind of flaw in the files, such as `missing` or `repeated-id`, with its first few instances in words.

    `count` is how many there are, and `file` and `line` are those of the first. `samples` and `rows` hold all that it
    touches, where that is known, in the order of the examples.
    """

    kind: str
    file: str
    line: Optional[int] = None
    count: int = 0
    examples: List[str] = field(default_factory=list)
    samples: List[int] = field(default_factory=list)
    rows: List[int] = field(default_factory=list)


def _no_rows() -> NDArray[np.int32]:
    return np.zeros(0, np.int32)


def make_read_only(record: object) -> None:
    """Make it an error to write to any array that the record holds."""
    for value in vars(record).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False


@dataclass(frozen=True)
class Facts:
    """Everything in one set of annotation files.

    A sample is an image. A row is one annotation, one line of a list, or all the pixels of one value in one mask.
    All rules share the facts, so the fields can't be set and the arrays are read-only.

    Attributes:
        unit: what rows count: "annotation", "pixel" or "label".
        images: each sample's image, as the files name it. It need not be a list, though a slice of it is.
        files: each sample's own annotation file, in a format that has one.
        sizes: each sample's width and height according to its annotations; 0 where they don't say.
        values: the distinct raw labels: category ids, class names or pixel values.
        categories: the (value, name) pairs that the files declare, in their order, with any repeats.
        sample: each row's index into `images`; -1 if it names an image that isn't listed.
        value: each row's index into `values`.
        amount: how many units each row counts; None if each counts one.
        flags: each row's `Flag` bits.
        boxes: each row's x1, y1, x2, y2.
        outlines: a number that is equal for rows with the same polygon, and 0 for a row that has none.
        ids: each row's annotation id or line number.
        defects: the flaws in the files, by their kind.
        complete: False if a file could not be read, so that what is absent here proves nothing.

    Of COCO files:
        top_level_keys: those of the file's outer object.
        image_ids: each sample's id, if all are whole numbers.
        written_ids: each row's id, or None where it has none. It stands in for `ids` unless all are whole numbers.
            In LabelMe files it is each row's number among its file's shapes.
        empty_parents: the names of the categories that have no annotation and only head the others, as Roboflow's do.
        is_thing: for each of a panoptic file's `categories`, whether it is a thing and not stuff.
        id_masks: each sample's panoptic PNG, if those were read.
        id_mask_sizes: the width and height of each; 0 where it can't be read.

    Of DOTA labels, whose `boxes` are the upright ones around the polygons:
        corners: each row's four points, as x and y.
        difficulty: each row's difficulty.

    Of masks:
        encodings: the samples that are "grey", "palette", "1-bit", "wide" (over 8 bits), "float", "colour" or "lossy".
        passed_over: the pictures in the folder of the images that lack the images' suffix.

    Of a classifier's folders, lists and `data_list` files:
        emptied_classes: the class folders that have only images of other extensions.
        may_repeat: whether a list may name an image twice.
        has_label: whether each sample of a `data_list` has a `gt_label`.
        score_width: the length of each such sample's `gt_score`; 0 if it has none.
        tasks: the names of the tasks, where each `gt_label` maps tasks to labels.
        task: each row's index into `tasks`.
    """

    unit: str = "annotation"
    images: Sequence[str] = field(default_factory=list)
    files: Sequence[str] | None = None
    sizes: NDArray[np.int32] | None = None
    values: Sequence[Value] = field(default_factory=list)
    categories: Sequence[tuple[Value, str]] = field(default_factory=list)
    sample: NDArray[np.int32] = field(default_factory=_no_rows)
    value: NDArray[np.int32] = field(default_factory=_no_rows)
    amount: NDArray[np.int64] | None = None
    flags: NDArray[np.uint16] | None = None
    boxes: NDArray[np.float32] | None = None
    outlines: NDArray[np.int64] | None = None
    ids: NDArray[np.int64] | None = None
    defects: Mapping[str, Defect] = field(default_factory=dict)
    complete: bool = True

    top_level_keys: Sequence[str] = field(default_factory=list)
    image_ids: NDArray[np.int64] | None = None
    written_ids: Sequence[Value | None] = field(default_factory=list)
    empty_parents: Sequence[str] = field(default_factory=list)
    is_thing: Sequence[bool] = field(default_factory=list)
    id_masks: Sequence[str] = field(default_factory=list)
    id_mask_sizes: NDArray[np.int32] | None = None

    corners: NDArray[np.float32] | None = None
    difficulty: NDArray[np.int64] | None = None

    encodings: Mapping[str, Sequence[int]] = field(default_factory=dict)
    passed_over: Sequence[str] = field(default_factory=list)

    emptied_classes: Sequence[str] = field(default_factory=list)
    may_repeat: bool = False
    has_label: NDArray[np.bool_] | None = None
    score_width: NDArray[np.int32] | None = None
    tasks: Sequence[str] | None = None
    task: NDArray[np.int32] | None = None

    def __post_init__(self) -> None:
        make_read_only(self)

    @classmethod
    def unreadable(cls, file: str, error: Exception, line: int | None = None) -> Facts:
        """The facts of a source whose one file is `missing` or `unreadable`."""
        kind = "missing" if isinstance(error, FileNotFoundError) else "unreadable"
        reason = (error.strerror or str(error)) if isinstance(error, OSError) else str(error)
        return cls(defects={kind: Defect(kind, file, line, count=1, examples=[reason])}, complete=False)

    def flagged(self, flags: Flag) -> NDArray[np.bool_]:
        """Which rows have any of these flags."""
        return np.zeros(len(self.value), bool) if self.flags is None else self.flags & int(flags) != 0

    def total(self, rows: NDArray[np.bool_] | None = None) -> int:
        """How many units these rows count, or all rows."""
        if self.amount is None:
            return len(self.value) if rows is None else int(np.count_nonzero(rows))
        return int((self.amount if rows is None else self.amount[rows]).sum())

    def rows_of(self, samples: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rows belong to the samples that are marked. One whose image isn't listed belongs to none."""
        return np.append(samples, False)[self.sample]

    def samples_of(self, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The samples that hold any of these rows, in order."""
        is_held = np.zeros(len(self.images) + 1, bool)
        is_held[self.sample[rows]] = True
        return np.flatnonzero(is_held[:-1])

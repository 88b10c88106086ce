"""The messages in which a dry run sends the records of the job's datasets. They are part of `protocol`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Sequence

from .protocol import Observation
from .used import Used
from .wire import Message

if TYPE_CHECKING:
    from typing import Literal

    FlawKind = Literal["record-key", "record-boxes", "record-labels", "record-raises"]


@dataclass(frozen=True)
class Flaw(Message):
    """The samples whose records a loader can't use for one kind of reason, and the first few in words."""

    kind: FlawKind
    samples: Sequence[int]
    examples: Sequence[str]


@dataclass(frozen=True)
class RecordTable(Message):
    """A dataset's records as columns. Paths are joined by NUL, and an array is its bytes in base 64.

    Attributes:
        images, masks, sizes, is_labelled, score_width: for each sample. `sizes` has two int32, and `score_width` one.
        sample, label, is_ignored, boxes: for each annotation, as int32, int64, a byte and four float32.
        label_map, reduces_zero: what the records tell the loader of masks.
        has_more_images: some records name several images, of which `images` has the first.
        doubt: why the labels may not be what they seem.
    """

    images: str
    masks: str | None
    sizes: str
    is_labelled: str
    score_width: str
    sample: str
    label: str
    is_ignored: str
    boxes: str | None
    flaws: Sequence[Flaw]
    label_map: Sequence[tuple[int, int]]
    reduces_zero: bool
    has_more_images: bool
    doubt: str | None


@dataclass(frozen=True)
class BuiltDataset(Message):
    """A dataset object: its class, paths and class names. `table` has up to `total` records, if any were read."""

    kind: str
    paths: Sequence[str]
    classes: Sequence[str] | None
    total: int = 0
    table: RecordTable | None = None


@dataclass(frozen=True)
class Records(Observation):
    """The datasets of a split, inside any wrappers. `inputs` has what they may depend on."""

    split: str
    datasets: Sequence[BuiltDataset]
    inputs: Used

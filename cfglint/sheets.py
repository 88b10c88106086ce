"""What the HTML report shows of a job's samples. As in `results`, msgspec must be able to read the fields' types."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import List, Optional

from .guest.shown import ShownSample

MOST_SHEETS = 8  # Of one report. More would leave no room for any.


@dataclass(frozen=True)
class Strip:
    """Some samples of one split in one stage of the job.

    Attributes:
        names: the config's name for each label.
        void: the label of the pixels to ignore.
        start: the iterations that are done when the stage begins.
        why_files: why these are the files as they are; None if the model got them.
        shortfall: why the model's are fewer than usual.
    """

    split: str
    samples: List[ShownSample]
    names: List[str] = field(default_factory=list)
    void: Optional[int] = None
    start: int = 0
    why_files: Optional[str] = None
    shortfall: Optional[str] = None


@dataclass(frozen=True)
class ClassExamples:
    """Each sample has only this class's target or pixels. `name_in_files` is set if it differs from the config's."""

    label: int
    name: Optional[str]
    name_in_files: Optional[str]
    samples: List[ShownSample]


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        shrunk: how the dry run made the inputs smaller than the job's, in words.
        maps_have_classes: False if the label maps count other things than the classes, as a detector's may.
        classes: examples from the files of `class_split`. `more_classes` are left out.
    """

    config: str
    strips: List[Strip]
    shrunk: Optional[str] = None
    maps_have_classes: bool = True
    class_split: str = "train"
    classes: List[ClassExamples] = field(default_factory=list)
    more_classes: int = 0

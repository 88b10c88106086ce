"""A pipeline, with what is known of a sample before and after each of its steps."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Callable, Mapping

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..config.node import Node
    from .effect import Dtype, Effect, MaskForm, Role, Sizes
    from .job import Dataset


@dataclass(frozen=True, eq=False)
class Shapes:
    """A row for each size that a sample can have at one point of a pipeline, as width and height.

    Attributes:
        group: for each sample, which distinct pair of image and mask sizes it has; -1 if one is unknown.
        origin: the group that each row began as. Until a random step, there is one row for each group.
        loaded, stored: the size of each row's image as it was loaded, and of its mask on the disk.
        image, mask: their sizes now. Without a segmentation mask, `stored` and `mask` stay equal to `loaded`.
        misaligned: the rows that were cropped or padded while image and mask differed.
        changed: the rows whose image the latest step gave another size.
    """

    group: NDArray[np.intp]
    origin: NDArray[np.intp]
    loaded: Sizes
    stored: Sizes
    image: Sizes
    mask: Sizes
    misaligned: NDArray[np.bool_]
    changed: NDArray[np.bool_]

    def samples(self, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Returns the samples that can end up in these rows."""
        return np.flatnonzero(np.isin(self.group, self.origin[rows]))

    def rows(self, samples: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Returns which rows these samples can end up in."""
        return np.isin(self.origin, self.group[samples])

    def first_sample(self, row: int) -> int:
        """Returns the first sample that can end up in this row."""
        return int(np.argmax(self.group == self.origin[row]))


@dataclass(frozen=True, eq=False)
class State:
    """What is known of every sample between two steps. None stands for what isn't known.

    Attributes:
        keys: the keys that it is sure to have, each with the step that set it last.
        possible_keys: the other keys that it may have; None if it may have any.
        size: the width and height that the config brings images to. A `Pad` leaves a larger image as it is.
        size_key: the setting behind `size`.
        channels, dtype: those of the image.
        has_file_channels: True while each image has as many channels as its file.
        masks: the form of the instance masks.
        labels: {label: what the steps so far have made of it}, for those that they change. What the dataset and its
            loader do before that, such as `reduce_zero_label`, is in `Dataset.labels`.
        tensor_by, packed_by: the step that made the image a tensor, and the one that packed or collected the sample.
    """

    find_shapes: Callable[[], Shapes | None] = field(repr=False)
    keys: Mapping[str, Node] = field(default_factory=dict)
    possible_keys: frozenset[str] | None = field(default=None, repr=False)
    size: tuple[int, int] | None = None
    size_key: Node | None = None
    channels: int | None = None
    has_file_channels: bool = False
    dtype: Dtype | None = None
    masks: MaskForm | None = None
    labels: Mapping[int, int] | None = field(default_factory=dict)
    tensor_by: Node | None = None
    packed_by: Node | None = None

    @cached_property
    def shapes(self) -> Shapes | None:
        """The size of each image and mask; None if they weren't read, or can't be followed this far."""
        return self.find_shapes()

    def lacks(self, key: str) -> bool:
        """Returns whether the sample is sure not to have this key."""
        return key not in self.keys and self.possible_keys is not None and key not in self.possible_keys


@dataclass(frozen=True, eq=False)
class Step:
    """
    Attributes:
        node, effect: its dict, and what it needs and does.
        before, after: the state that it gets, and the one that it leaves.
        after_running: as `after`, but only of the samples that it runs on, where a parent may leave it out.
        is_known: whether it is the framework's own class, or a plugin gives its `Effect`.
        is_nested: whether it stands inside another step.
        side_steps: those that it runs on the other images that it mixes in.
    """

    node: Node
    effect: Effect
    before: State
    after: State
    after_running: State
    is_known: bool
    is_nested: bool = False
    side_steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        """Its `type`, or an empty string."""
        return self.node.type or ""

    @property
    def moves(self) -> bool | None:
        """Whether it moves or resizes any image; None if that depends on sizes that aren't known."""
        if not self.effect.is_on:
            return False
        if self.effect.moves:
            return True
        if self.effect.role not in ("resize", "crop", "pad"):
            return False
        shapes = self.after_running.shapes
        return None if shapes is None else bool(shapes.changed.any())


@dataclass(frozen=True, eq=False)
class Trace:
    """One pipeline of a dataset.

    Attributes:
        node: the list in the config.
        steps: in order, with nested ones after their parent. A mosaic's `pre_transform` is in its `side_steps`.
        start: the state before the first step. Its `shapes` are those that the loader will give.
        preprocessor: the model's data preprocessor, as one more step. Without one, it changes nothing.
        hook: the hook that switches to this pipeline during training; None for the dataset's own.
    """

    dataset: Dataset
    node: Node
    steps: tuple[Step, ...]
    start: State
    preprocessor: Step
    hook: Node | None = None

    @property
    def end(self) -> State:
        """The state after the last step."""
        return self.steps[-1].after if self.steps else self.start

    @property
    def is_training(self) -> bool:
        """Whether its dataset is in the training split."""
        return self.dataset.split == "train"

    @property
    def applies_exif(self) -> bool:
        """Whether the loader turns an image by its EXIF orientation. That of the masks never does."""
        return any(step.effect.applies_exif for step in self.steps)

    @property
    def is_known(self) -> bool:
        """Whether the dataset and every step are known, so that what they leave undone is known too."""
        return self.end.possible_keys is not None and all(step.is_known for step in self.steps)

    def with_role(self, *roles: Role) -> list[Step]:
        """Returns the steps that have one of these roles."""
        return [step for step in self.steps if step.effect.role in roles]

    def first(self, *roles: Role) -> Step | None:
        """Returns the first step that has one of these roles, or None."""
        return next((step for step in self.steps if step.effect.role in roles), None)

    def before(self, step: Step) -> tuple[Step, ...]:
        """Returns the steps that run before this one."""
        return self.steps[: self.steps.index(step)]

    def after(self, step: Step) -> tuple[Step, ...]:
        """Returns the steps that run after this one."""
        return self.steps[self.steps.index(step) + 1 :]

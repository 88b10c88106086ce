"""The feature maps that pass from a backbone through the necks to the heads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from ..config.node import Node

Rounding = Callable[[float], int]


@dataclass(frozen=True)
class Widths:
    """A number of channels for each level, as one part of the model has them.

    Attributes:
        key: the setting that gives them, or the part itself if they follow from several.
        unscaled: the channels before the part's `widen_factor` applies.
        rounding: how the part rounds them after that; None for a kind of part that never scales.
    """

    part: Node
    key: Node
    unscaled: tuple[int, ...]
    rounding: Rounding | None = None

    @property
    def factor(self) -> Node:
        """The part's `widen_factor`."""
        return self.part["widen_factor"]

    def channels(self, factor: float | None = None) -> list[int]:
        """The real channels; or, given a factor, those that the part would have with it in place of its own."""
        if self.rounding is None:
            return list(self.unscaled)
        scale = 1 if self.factor.value is None else factor or self.factor.value
        return [self.rounding(channels * scale) for channels in self.unscaled]


@dataclass(frozen=True)
class Features:
    """What a backbone or a neck gives, with the finest level first.

    Attributes:
        levels_key: the setting that decides how many levels there are.
        set_by: the settings that decide the widths.
        strides: how many pixels of the image one cell of each level spans; None if that isn't known.
        is_pooled: whether each level is a vector, and no longer a map.
    """

    widths: Widths
    levels_key: Node
    set_by: tuple[Node, ...]
    strides: tuple[int, ...] | None = None
    is_pooled: bool = False

    @property
    def levels(self) -> int:
        return len(self.widths.unscaled)


@dataclass(frozen=True)
class Intake:
    """What a neck or a head is built to take.

    Attributes:
        levels: the level that each of its widths is for; None if it must have one width for each level.
        levels_key: the setting that picks those levels, such as `in_index`.
        unread: the positions of the widths that it never uses.
        concatenates: whether it joins the levels into one map, so that only the sum of the widths matters.
        needs_vectors: whether it is a linear layer that scores the classes, which can't take a map.
        joins: the pairs of levels that it concatenates into a layer whose width it rounds as one number.
    """

    widths: Widths
    levels: tuple[int, ...] | None = None
    levels_key: Node | None = None
    unread: tuple[int, ...] = ()
    concatenates: bool = False
    needs_vectors: bool = False
    joins: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Joint:
    """A place where features enter a neck or a head: what is `given` to it, and what is `taken`."""

    given: Features
    taken: Intake

    @property
    def has_levels(self) -> bool:
        """Whether each level that the taker picks exists."""
        return all(-self.given.levels <= level < self.given.levels for level in self.taken.levels or ())

    def arriving(self, factor: float | None = None) -> list[int]:
        """The channels of the levels that the taker reads, which must exist. `factor` is as for `Widths.channels`."""
        channels = self.given.widths.channels(factor)
        return channels if self.taken.levels is None else [channels[level] for level in self.taken.levels]

    def fits(self, factor: float | None = None) -> bool:
        """Whether the taker gets the levels and the channels that it is built for."""
        if not self.has_levels:
            return False
        arriving, expected = self.arriving(factor), self.taken.widths.channels(factor)
        if self.taken.concatenates:
            return sum(arriving) == sum(expected)
        if len(arriving) != len(expected):
            return False
        return all(arriving[at] == expected[at] for at in range(len(expected)) if at not in self.taken.unread)


@dataclass(frozen=True)
class StrideList:
    """A setting of a head that lists a stride for each level.

    Attributes:
        key: the setting.
        needs_each_level: whether the head raises if there are fewer levels than strides.
        needs_each_stride: whether it raises if there are more.
        companion: another list of the head's that must be as long.
    """

    key: Node
    needs_each_level: bool = False
    needs_each_stride: bool = False
    companion: Node | None = None


@dataclass(frozen=True)
class Network:
    """What is known of a model's features.

    Attributes:
        features: what reaches the heads; None if that isn't known.
        joints: each place where both sides are known, from the backbone onwards.
        stride_lists: the heads' own accounts of the levels.
    """

    features: Features | None = None
    joints: tuple[Joint, ...] = ()
    stride_lists: tuple[StrideList, ...] = ()

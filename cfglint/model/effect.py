"""What one transform needs and does. A framework declares it for its own, and a plugin for a project's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Literal, Mapping, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..config.node import Node

    # A row for each image, as width and height.
    Sizes = NDArray[np.int64]
    # Returns the new sizes of images or masks, given their own and those of the images.
    Resizing = Callable[[Sizes, Sizes], Sizes]

Aspect = Literal["keys", "size", "channels", "dtype", "labels"]
Dtype = Literal["uint8", "float"]
MaskForm = Literal["bitmap", "polygon", "tensor"]
MaskLimit = Literal["raises", "not mixed", "not moved", "needs bitmaps", "needs polygons"]
Role = Literal[
    "load image",
    "load annotations",
    "resize",
    "crop",
    "pad",
    "flip",
    "warp",
    "mix",
    "normalize",
    "to tensor",
    "pack",
    "collect",
    "compose",
    "test-time copies",
    "other",
]
ASPECTS: tuple[Aspect, ...] = ("keys", "size", "channels", "dtype", "labels")
# What working out an effect raises when a setting has the wrong form.
BAD_ARGUMENT = (TypeError, ValueError, LookupError, ArithmeticError)


class Fill(NamedTuple):
    """A label that a transform writes into the part of a mask that it adds, and the key that sets it."""

    key: Node
    label: int


@dataclass(frozen=True)
class Effect:
    """What a transform needs and does. `Effect()` needs nothing and changes nothing.

    Keys are those of the dict that goes through the pipeline, such as "img" and "gt_masks".

    Attributes:
        role: the kind of step that it is.
        unknown: what it may change in a way that the other fields don't give.
        is_on: False if its probability is 0.

        needs: the keys without which it raises.
        refuses: the keys with which it raises.
        needs_channels, needs_dtype: all that it takes; None if it takes any.
        mask_limit: how it fails on instance masks; None if it handles them.
        needs_wrapper, needs_dataset: the class of dataset wrapper, or of dataset, that hands it other images.

        sets, removes: the keys that it is sure to set, and to remove.
        may_set: other keys that it may set.
        size: the width and height that it brings images to. `size_key` is the setting that gives them.
        resize: how the size that it gives follows from the one that it gets; a random step lists its extremes.
        moves: True if it moves the objects in some images, whatever their size.
        channels, dtype, masks: what the image, or the instance masks, are afterwards; None if they stay.
        keeps_file_channels: True for a loader that gives as many channels as each file has.
        applies_exif: True for a loader that turns an image by its EXIF orientation.
        labels: {old label: new label}, for those that it changes.
        fill: the label that it pads masks with.
    """

    role: Role = "other"
    unknown: tuple[Aspect, ...] = ()
    is_on: bool = True

    needs: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    needs_channels: int | None = None
    needs_dtype: Literal["uint8"] | None = None
    mask_limit: MaskLimit | None = None
    needs_wrapper: str | None = None
    needs_dataset: str | None = None

    sets: tuple[str, ...] = ()
    removes: tuple[str, ...] = ()
    may_set: frozenset[str] = frozenset()
    size: tuple[int, int] | None = None
    size_key: Node | None = None
    resize: tuple[Resizing, ...] = ()
    moves: bool = False
    channels: int | None = None
    dtype: Dtype | None = None
    masks: MaskForm | None = None
    keeps_file_channels: bool = False
    applies_exif: bool = False
    labels: Mapping[int, int] = field(default_factory=dict)
    fill: Fill | None = None

    @property
    def keeps_size(self) -> bool:
        """Whether every image is sure to leave with the size that it came with."""
        return self.size is None and not self.resize and "size" not in self.unknown

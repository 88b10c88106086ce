"""What a framework's losses need of their heads and of their targets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Mapping, Sequence

if TYPE_CHECKING:
    from ...config.node import Node


@dataclass(frozen=True)
class BoxLosses:
    """
    Attributes:
        overlap: the losses that take the corners of boxes.
        offset_heads: the heads that give their loss encoded offsets, unless they have `reg_decoded_bbox`.
        use_sigmoid: the value that each of these class losses asserts.
    """

    overlap: tuple[str, ...] = ()
    offset_heads: tuple[str, ...] = ()
    use_sigmoid: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class LossFault:
    """Why a loss can't work as it is set, as a `Problem`'s `at`, `summary`, `otherwise` and `help`."""

    at: Node
    summary: str
    otherwise: str
    help: str


@dataclass(frozen=True)
class ClassWeightBugs:
    """Lines of an installed loss, without white space, that show a bug in its use of `class_weight`.

    Attributes:
        is_exposed: whether a loss is set up to reach them.
        indexes_by_every_label: the line that looks up a weight for ignored pixels too.
        masks_twice: the lines that together fail under `avg_non_ignore`.
        advice: how to be rid of the first.
    """

    is_exposed: Callable[[Node], bool]
    indexes_by_every_label: str
    masks_twice: tuple[str, ...]
    advice: str


@dataclass(frozen=True)
class PixelLosses:
    """
    Attributes:
        package: the package of the losses that these facts hold for.
        query_heads: the heads that match queries with masks, and never use `loss_decode`.
        self_calling_heads: those that call their losses with other arguments than the base class does.
        unweighted: the losses that take neither the `weight` nor the `ignore_index` that the base class passes.
        is_sigmoid_entropy: whether a loss is the binary cross-entropy of each channel.
        channel_fault: a function of a loss and of its head's channels, if those are known.
        sampler_faults: a function of a head's `sampler`, its losses and its channels.
        class_weight_bugs: None if no release has any.
    """

    package: str
    query_heads: tuple[str, ...]
    self_calling_heads: tuple[str, ...]
    unweighted: tuple[str, ...]
    is_sigmoid_entropy: Callable[[Node], bool]
    channel_fault: Callable[[Node, int | None], LossFault | None]
    sampler_faults: Callable[[Node, Sequence[Node], int | None], Sequence[LossFault]]
    class_weight_bugs: ClassWeightBugs | None = None


@dataclass(frozen=True)
class ClassLosses:
    """Each name includes the classes derived from it.

    Attributes:
        single_label_heads, multi_label_heads: the base classes of the two kinds of head.
        without_accuracy: the single-label heads that ignore `cal_acc`.
        entropy: the losses that take class numbers, or vectors under `use_soft` or `use_sigmoid`.
        smoothing: those that make vectors of class numbers themselves.
        numbers_only: those that can't take vectors.
        multi_label_heads_encode: whether such a head makes vectors of class numbers itself.
        one_hot_advice: how to have the labels turned into vectors.
        leaves_integers: whether some one-hot labels stay integers under these batch augments.
    """

    single_label_heads: tuple[str, ...]
    multi_label_heads: tuple[str, ...]
    without_accuracy: tuple[str, ...]
    entropy: tuple[str, ...]
    smoothing: tuple[str, ...]
    numbers_only: tuple[str, ...]
    multi_label_heads_encode: bool
    one_hot_advice: str
    leaves_integers: Callable[[Sequence[Node]], bool]

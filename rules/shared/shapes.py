"""Follows the size of every image and mask through a pipeline. A random step is tried at its extremes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from cfglint.plugin import Dataset, ImageStatus, Job, Node

from .masks import is_scored_apart

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Sizes = NDArray[np.int64]
    # The new sizes of images or masks, from their own and from those of the images.
    Resizing = Callable[[Sizes, Sizes], Sizes]

RESIZES = ("Resize", "RandomResize", "RandomChoiceResize", "ResizeShortestEdge", "ResizeToMultiple")
RESIZE_TYPES = ("Resize", "ResizeShortestEdge")
CROPS = ("RandomCrop", "CenterCrop")
KEEP_THE_SIZE = (
    *("LoadImageFromFile", "LoadAnnotations", "RandomFlip", "RandomRotate", "RandomCutOut", "GenerateEdge"),
    *("PhotoMetricDistortion", "Normalize", "CLAHE", "Rerange", "RGB2Gray", "AdjustGamma", "RandomGrayscale"),
    *("PackSegInputs", "DefaultFormatBundle", "Collect", "ImageToTensor", "ToTensor", "MultiScaleFlipAug"),
    *("Compose", "RandomChoice", "RandomApply"),
)
JUST_UNDER = 1 - 1e-9


@dataclass
class Shapes:
    """A row for each size that a sample can have at the end of its pipeline, as width and height.

    Attributes:
        kind: for each sample, which distinct pair of image and mask sizes it has; -1 if one is unknown.
        origin: the kind that each row began as.
        loaded, stored: the size of each row's image as it was loaded, and of its mask on the disk.
        torn: the rows that were cropped or padded while image and mask differed.
        changed: for each step, the kinds whose size it may change.
    """

    kind: NDArray[np.intp]
    origin: NDArray[np.intp]
    loaded: Sizes
    stored: Sizes
    image: Sizes
    mask: Sizes
    torn: NDArray[np.bool_]
    changed: dict[Node, NDArray[np.intp]] = field(default_factory=dict)

    def samples(self, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        return self.samples_of_kinds(self.origin[rows])

    def first_sample(self, row: int) -> int:
        return int(np.argmax(self.kind == self.origin[row]))

    def samples_of_kinds(self, kinds: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self.kind, kinds))

    def apply(self, step: Node, outcomes: list[Resizing], has_mask: bool) -> None:
        times, cuts = len(outcomes), step.is_a(*CROPS, "Pad")
        image = np.concatenate([resize(self.image, self.image) for resize in outcomes])
        is_changed = (image != np.tile(self.image, (times, 1))).any(axis=1)
        differs = np.tile((self.image != self.mask).any(axis=1), times)
        self.mask = np.concatenate([resize(self.mask, self.image) if has_mask else self.mask for resize in outcomes])
        self.image, self.origin = image, np.tile(self.origin, times)
        self.loaded, self.stored = np.tile(self.loaded, (times, 1)), np.tile(self.stored, (times, 1))
        self.torn = np.tile(self.torn, times) | (differs & (has_mask and cuts))
        self.changed[step] = self.origin[is_changed]


_followed: WeakKeyDictionary[Dataset, Shapes | None] = WeakKeyDictionary()


def shapes_of(job: Job, dataset: Dataset) -> Shapes | None:
    """None if the sizes weren't read, or a step can't be followed."""
    if dataset not in _followed:
        _followed[dataset] = _follow(job, dataset)
    return _followed[dataset]


def _follow(job: Job, dataset: Dataset) -> Shapes | None:
    shapes, has_mask = as_loaded(dataset), False
    if shapes is None:
        return None
    for step in dataset.pipeline:
        has_mask |= step.is_a("LoadAnnotations") and not is_scored_apart(job, dataset)
        if step.is_stock and step.type in KEEP_THE_SIZE and not step["auto_bound"]:
            continue
        try:
            outcomes = list(_outcomes(job, step)) if step.is_stock and not _is_optional(dataset, step) else []
            if outcomes:
                with np.errstate(all="raise"):
                    shapes.apply(step, outcomes, has_mask)
        except (TypeError, ValueError, LookupError, ArithmeticError):  # An argument that is no size.
            outcomes = []
        if not outcomes:
            job.skip(f"the image sizes in {dataset.node.key}", f"cfglint can't follow them through {step.type}")
            return None
    return shapes


def as_loaded(dataset: Dataset) -> Shapes | None:
    facts, images = dataset.facts, dataset.images
    if facts is None or facts.unit != "pixel" or facts.sizes is None or images is None:
        return None
    sizes = np.hstack([images.upright_sizes if turns_images(dataset) else images.sizes, facts.sizes]).astype(np.int64)
    known = (images.status == ImageStatus.OK) & sizes.all(axis=1)
    if not known.any():
        return None
    kinds, position = np.unique(sizes[known], axis=0, return_inverse=True)
    kind = np.full(len(sizes), -1, np.intp)
    kind[known] = position.reshape(-1)
    image, mask = kinds[:, :2], kinds[:, 2:]
    return Shapes(kind, np.arange(len(kinds)), image, mask, image, mask, np.zeros(len(kinds), bool))


def image_loader(dataset: Dataset) -> Node | None:
    return next((step for step in dataset.pipeline if step.type == "LoadImageFromFile" and step.is_stock), None)


def turns_images(dataset: Dataset) -> bool:
    """Whether the loader applies an image's EXIF orientation. That of the masks never does."""
    loader = image_loader(dataset)
    if loader is None or loader["imdecode_backend"].value not in ("cv2", "pillow"):
        return False
    return loader["color_type"].value in ("color", "grayscale")


def _is_optional(dataset: Dataset, step: Node) -> bool:
    return any(step.is_within(other) for other in dataset.pipeline if other.is_a("RandomChoice", "RandomApply"))


def _outcomes(job: Job, step: Node) -> Iterator[Resizing]:
    """What the step may do to sizes; nothing if that is unknown."""
    is_old = job.framework.era < 3
    if step.type == "RandomCrop":
        yield lambda sizes, _: np.minimum(sizes, pair(step["crop_size"].value)[::-1])
    elif step.type == "ResizeToMultiple":
        yield lambda sizes, _: rounded_up(sizes, step["size_divisor"].value)
    elif step.type == "Pad":
        yield lambda sizes, _: _padded(step, sizes, is_old)
    elif step.type == "ResizeShortestEdge":
        yield partial(_resized, step, step["scale"].value)
    elif step.type == "Resize" and is_old:
        yield from _old_resize(step)
    elif step.type == "Resize" and step["scale"]:
        yield partial(_resized, step, step["scale"].value)
    elif step.type == "Resize":
        yield lambda sizes, image: _fitted(step, sizes, _by_factor(image, np.array(step["scale_factor"].value, float)))
    elif step.type in ("RandomResize", "RandomChoiceResize") and step["resize_type"].value in RESIZE_TYPES:
        scales = step["scales"].value or _within(step["scale"].value, step["ratio_range"].value)
        yield from (partial(_resized, step, scale) for scale in scales)


def _old_resize(step: Node) -> Iterator[Resizing]:
    """Inside `MultiScaleFlipAug` the scale is the wrapper's. A second `Resize` takes over the first one's."""
    assert step.parent is not None and step.parent.parent is not None
    wrapper = step.parent.parent
    if step["min_size"] or sum(other.type == "Resize" for other in step.parent) > 1:
        return
    if wrapper.type == "MultiScaleFlipAug":
        scale, ratios = wrapper["img_scale"].value, np.ravel(wrapper["img_ratios"].value or 1.0).tolist()
    else:
        scale, ratios = step["img_scale"].value, _extremes(step["ratio_range"].value or (1.0, 1.0))
    for one, ratio in product(scale if isinstance(scale, list) else [scale], ratios):
        yield partial(_resized_by_ratio, step, one, ratio)


def _extremes(ratio_range: Sequence[float]) -> list[float]:
    low, high = ratio_range
    return [low] if low == high else [low, (2 * low + high) / 3, high * JUST_UNDER]


def _within(scale: Any, ratio_range: Sequence[float] | None) -> list[Any]:
    if ratio_range is None or not isinstance(scale[0], int):
        return list(scale)
    return [[int(side * ratio) for side in scale] for ratio in _extremes(ratio_range)]


def _resized_by_ratio(step: Node, scale: Any, ratio: float, sizes: Sizes, image: Sizes) -> Sizes:
    return _fitted(step, sizes, ((image if scale is None else pair(scale)) * ratio).astype(np.int64))


def _resized(step: Node, scale: Any, sizes: Sizes, image: Sizes) -> Sizes:
    if "ResizeShortestEdge" not in (step.type, step["resize_type"].value):
        return _fitted(step, sizes, pair(scale))
    factor = np.minimum(pair(scale).min() / image.min(axis=1), step["max_size"].value / image.max(axis=1))
    return _within_box(sizes, _by_factor(image, factor[:, None]))


def _fitted(step: Node, sizes: Sizes, box: Sizes) -> Sizes:
    return _within_box(sizes, box) if step["keep_ratio"] else np.broadcast_to(box, sizes.shape)


def _within_box(sizes: Sizes, box: Sizes) -> Sizes:
    """As large as fits the box, in either orientation."""
    factor = np.minimum(box.max(axis=-1) / sizes.max(axis=1), box.min(axis=-1) / sizes.min(axis=1))
    return _by_factor(sizes, factor[:, None])


def _by_factor(sizes: Sizes, factor: Any) -> Sizes:
    scaled: Sizes = (sizes * factor + 0.5).astype(np.int64)
    return scaled


def _padded(step: Node, sizes: Sizes, is_old: bool) -> Sizes:
    """mmseg 0 gives its `size` as height and width, and mmcv 2 as width and height."""
    if step["pad_to_square"]:
        sizes = np.repeat(sizes.max(axis=1, keepdims=True), 2, axis=1)
    if step["size_divisor"]:
        return rounded_up(sizes, step["size_divisor"].value)
    return np.maximum(sizes, pair(step["size"].value)[:: -1 if is_old else 1]) if step["size"] else sizes


def pair(value: Any) -> Sizes:
    """Two sides, from two or from one. Raises ValueError or TypeError on anything else."""
    return np.broadcast_to(np.array(value, np.int64), 2)


def rounded_up(sizes: Sizes, divisor: int) -> Sizes:
    return -(-sizes // divisor) * divisor


def spelled(size: Sizes) -> str:
    return f"{size[0]} x {size[1]}"

"""The parts of a segmenter that several rules look at: its losses, its preprocessor, and what pads its labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Definition, Head, Job, Node

from ..common import preprocessor_of
from .masks import segmentation_sets
from .shapes import Shapes, pair, rounded_up, shapes_of

if TYPE_CHECKING:
    from .shapes import Sizes


def pixel_heads(job: Job) -> list[Head]:
    """The heads that are known to train on the masks' labels."""
    if job.framework.description.network.pixel_losses is None:
        return []
    return [head for head in job.heads if head.ignore is not None]


def losses_of(job: Job, head: Head) -> list[Node]:
    """The stock losses that compare the head's channels with the mask."""
    kinds = job.framework.description.network.pixel_losses
    if kinds is None or head.node.is_a(*kinds.query_heads):
        return []
    losses = [loss for loss in head.node["loss_decode"].each() if loss.is_stock]
    return [loss for loss in losses if loss.definition and loss.definition.package == kinds.package]


def installed_code(definition: Definition | None) -> str | None:
    """The file of a class, without comments or white space. None where the catalogue stands in."""
    file = definition.location.file if definition else None
    if file is None:
        return None
    with open(file, encoding="utf-8", errors="replace") as lines:
        return "".join("".join(line.partition("#")[0] for line in lines).split())


def stock_segmenter(job: Job) -> Node | None:
    """The model, if it is the framework's own and its decode heads give each pixel a class."""
    model, kinds = job.config["model"], job.framework.description.network.stages.segmenters
    return model if job.heads and model.is_stock and model.is_a(*kinds) else None


def batch_padding(job: Job, dataset: Dataset) -> Node | None:
    """The dict whose `size` and `size_divisor` pad this dataset's batches; None if that can't be told."""
    node = preprocessor_of(job)
    if job.framework.era < 3 or node.type != "SegDataPreProcessor" or not node.is_stock:
        return None
    return node if dataset.split == "train" else node["test_cfg"]


def input_sizes(job: Job, dataset: Dataset) -> tuple[Shapes, Sizes] | None:
    """The size with which each row reaches the model, in a batch of its own."""
    shapes, padding = shapes_of(job, dataset), batch_padding(job, dataset)
    if shapes is None or padding is None:
        return (shapes, shapes.image) if shapes and job.framework.era < 3 else None
    try:
        if padding["size"]:
            return shapes, np.maximum(shapes.image, pair(padding["size"].value)[::-1])
    except (TypeError, ValueError):
        return None
    return shapes, rounded_up(shapes.image, padding["size_divisor"].get(int) or 1)


@dataclass
class Fill:
    """A label that something writes into training masks. `happens` is None where it depends on unknown sizes."""

    key: Node
    label: int
    writer: str
    dataset: Dataset
    happens: bool | None
    sample: int | None = None


def fills(job: Job) -> Iterator[Fill]:
    """Those that may happen."""
    for dataset in segmentation_sets(job):
        if dataset.split == "train":
            found = [*_pipeline_fills(job, dataset), *_batch_fill(job, dataset)]
            yield from (fill for fill in found if fill.happens is not False)


def _pipeline_fills(job: Job, dataset: Dataset) -> Iterator[Fill]:
    shapes, steps = shapes_of(job, dataset), dataset.pipeline
    for position, step in enumerate(steps):
        key, label = _fill_key(step)
        if label is None or not step.is_stock:
            continue
        is_followed = all(node.is_stock for node in steps[position:])
        if step.type != "Pad":
            yield Fill(key, label, str(step.type), dataset, bool(step["prob"]) and (is_followed or None))
        elif shapes is None:
            yield Fill(key, label, "Pad", dataset, None)
        else:
            samples = shapes.samples_of_kinds(shapes.changed[step]).tolist()
            yield Fill(key, label, "Pad", dataset, bool(samples), *samples[:1])


def _fill_key(step: Node) -> tuple[Node, int | None]:
    if step.type == "Pad" and step["padding_mode"].value == "constant":
        key = step["pad_val"]["seg"]
        return key, 255 if key.value is None else key.get(int)
    key = step["seg_fill_in" if step.type == "RandomCutOut" else "seg_pad_val"]
    return key, key.get(int)


def _batch_fill(job: Job, dataset: Dataset) -> Iterator[Fill]:
    padding, sized = batch_padding(job, dataset), input_sizes(job, dataset)
    label = None if padding is None else padding["seg_pad_val"].get(int)
    if padding is None or label is None:
        return
    fill = Fill(padding["seg_pad_val"], label, "the data preprocessor", dataset, None)
    if sized:
        shapes, sizes = sized
        if not padding["size"] and batch_size(job, dataset) > 1:
            sizes = sizes.max(axis=0)
        samples = shapes.samples((sizes != shapes.image).any(axis=1)).tolist()
        fill.happens, fill.sample = bool(samples), next(iter(samples), None)
    yield fill


def batch_size(job: Job, dataset: Dataset) -> int:
    split = job.split(dataset.split)
    return (split.batch_size.get(int) if split else None) or 1


def padded_example(fill: Fill) -> list[str]:
    return [] if fill.sample is None else [f"{fill.dataset.image_path(fill.sample)} is one image that gets padded"]

"""Sizes that the preprocessor can't stack, or the model can't take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, Split, count, rule

from ..common import preprocessor_of, split_word
from ..shared.masks import segmentation_sets
from ..shared.segmenters import batch_padding, batch_size, input_sizes, stock_segmenter
from ..shared.shapes import Shapes, spelled
from .windows import window_of

if TYPE_CHECKING:
    from ..shared.shapes import Sizes


@rule("preprocessor-size-invalid")
def preprocessor_size_invalid(job: Job) -> Iterator[Problem]:
    """mmseg's data preprocessor has neither `size` nor `size_divisor`, or has both.

    ## Why it matters

    It needs exactly one to stack a training batch, and so does its `test_cfg` if there is one. The stock model files
    leave `size` to the config that inherits them, and a top-level `data_preprocessor` doesn't reach a model that has
    its own.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(data_preprocessor=dict(size_divisor=16))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(data_preprocessor=dict(size=None, size_divisor=16))
    ```
    """
    for dataset in segmentation_sets(job) if stock_segmenter(job) else ():
        padding = batch_padding(job, dataset)
        given = [key for key in ("size", "size_divisor") if padding and padding[key].value is not None]
        if padding and given == ["size"] and padding["size"].get(int):
            yield _one_side(job, padding["size"])
        if not padding or len(given) == 1:
            continue
        crops = [step["crop_size"].get(tuple) for step in dataset.pipeline if step.type == "RandomCrop"]
        crop = crops[-1] if crops and not given else None
        yield Problem(
            "error",
            f"{padding.key} has {'both size and' if given else 'neither size nor'} size_divisor",
            at=padding["size_divisor" if given else "size"],
            otherwise='the first batch fails with "only one of size and size_divisor should be valid"',
            help=f"set size={crop} in {padding.key}" if crop else "give it exactly one of them; the other may be None",
            fix=Fix({padding["size"].path: crop}, safe=True) if crop else None,
        )


def _one_side(job: Job, size: Node) -> Problem:
    sides = size.value, size.value
    crops = [step["crop_size"].value for data in job.datasets for step in data.pipeline if step.type == "RandomCrop"]
    is_crop = bool(crops) and all(crop in (sides, size.value) for crop in crops)
    return Problem(
        "error",
        f"{size.key} is the number {size.value}, and not a height and a width",
        at=size,
        otherwise="the first batch fails with a TypeError",
        help=f"set size={sides}" + ("" if is_crop else ", or the crop's size; to pad to a multiple, use size_divisor"),
        fix=Fix({size.path: sides}, safe=is_crop),
    )


@rule("batch-sizes-differ", follows=["preprocessor-size-invalid", "mask-misaligned"], needs_data=True)
def batch_sizes_differ(job: Job) -> Iterator[Problem]:
    """The images of one batch can leave a segmenter's pipeline with different sizes.

    ## Why it matters

    mmseg 1's preprocessor pads up to its `size` but never shrinks, and in evaluation it wants equal images. mmseg 0
    pads such a batch with zeros, masks included, so the border is learned as the first class.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='RandomResize', scale=(48, 48), ratio_range=(1, 2)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.train_dataloader.dataset.pipeline.insert(2, dict(type='RandomResize', scale=(48, 48), ratio_range=(1, 2)))
    ```
    """
    for split in job.splits if stock_segmenter(job) else ():
        if (split.batch_size.get(int) or 1) > 1 and not split.node["batch_sampler"] and not split.node["collate_fn"]:
            yield from _in_training(job, split) if split.name == "train" else _in_evaluation(job, split)


def _example(dataset: Dataset, shapes: Shapes, sizes: Sizes, row: int) -> str:
    return f"{dataset.image_path(shapes.first_sample(row))} can come out as {spelled(sizes[row])}"


def _in_training(job: Job, split: Split) -> Iterator[Problem]:
    examples: dict[tuple[int, ...], str] = {}
    for dataset in split.datasets:
        sized = input_sizes(job, dataset)
        if sized:
            areas = sized[1].prod(axis=1)
            other = (sized[1] != sized[1][areas.argmax()]).any(axis=1).argmax()
            examples.update(
                {tuple(sized[1][row]): _example(dataset, *sized, int(row)) for row in (areas.argmax(), other)}
            )
    size = preprocessor_of(job)["size"]
    if len(examples) > 1 and job.framework.era < 3:
        yield Problem(
            "warning",
            "the training pipeline gives images of different sizes",
            at=split.datasets[0].node["pipeline"],
            details=list(examples.values())[:2],
            otherwise="the batch is padded with zeros, which are learned as the first class",
            help="end it with RandomCrop, and a Pad of the same size",
        )
    elif len(examples) > 1 and size:
        yield Problem(
            "error",
            f"training images can be larger than the preprocessor's size={size.value}, which only pads",
            at=size,
            details=list(examples.values())[:2],
            otherwise='training stops with "stack expects each tensor to be equal size"',
            help=f"make the last step that changes their size a RandomCrop with crop_size={size.value}",
            about=[size, split.node],
        )


def _in_evaluation(job: Job, split: Split) -> Iterator[Problem]:
    """mmseg 0 wants the images of a batch to have been equal before the pipeline too."""
    for dataset in split.datasets[:1]:
        sized = input_sizes(job, dataset)
        if not sized or (sized[0].kind < 0).any():
            continue
        shapes, step, length = sized[0], job.gpus or 1, batch_size(job, dataset)
        sizes, samples = (
            (shapes.image if job.framework.era == 3 else shapes.loaded)[shapes.kind],
            np.arange(len(shapes.kind)),
        )
        first_in_batch = samples - (samples // step % length) * step
        for sample in np.flatnonzero((sizes != sizes[first_in_batch]).any(axis=1))[:1].tolist():
            pair = first_in_batch[sample], sample
            yield Problem(
                "error",
                f"the {split_word(dataset)} {split.batch_size.path[-1]} is {length}, but its images differ in size",
                at=split.batch_size,
                details=[f"{dataset.image_path(one)} is {spelled(sizes[one])}" for one in pair],
                otherwise="evaluation stops at that batch",
                help=f"set {split.batch_size.path[-1]}=1",
                fix=Fix({split.batch_size.path: 1}, safe=True),
            )


@rule("size-not-divisible", follows=["preprocessor-size-invalid", "batch-sizes-differ"], needs_data=True)
def size_not_divisible(job: Job) -> Iterator[Problem]:
    """An image reaches a UNet with a side that is no multiple of its downsampling.

    ## Why it matters

    The backbone asserts it. Training crops usually fit, so the job stops only at validation, on a whole image or on
    one that is smaller than the sliding window.

    ## Given

    ```python unet.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(
        backbone=dict(_delete_=True, type='UNet', base_channels=8),
        decode_head=dict(in_index=4, in_channels=8),
        auxiliary_head=dict(in_index=3, in_channels=16))
    _base_.val_dataloader.dataset.pipeline.insert(1, dict(type='Resize', scale=(100, 75)))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'unet.py'
    ```

    ## Right

    ```python config.py
    _base_ = 'unet.py'
    model = dict(data_preprocessor=dict(test_cfg=dict(size_divisor=16)))
    ```
    """
    model = stock_segmenter(job)
    divisor = _downsampling(model["backbone"]) if model else 1
    for dataset in job.datasets if divisor > 1 else ():
        sized = input_sizes(job, dataset)
        if sized:
            window = None if dataset.split == "train" else window_of(job)
            sizes = sized[1] if window is None else np.minimum(sized[1], window)
            if (sizes % divisor).any():
                yield _indivisible(job, dataset, sized[0], sizes, divisor)


def _downsampling(backbone: Node) -> int:
    if backbone.type != "UNet" or not backbone.is_stock:
        return 1
    stages = range(1, backbone["num_stages"].get(int) or 1)
    return 1 << sum(
        backbone["strides"][stage].value == 2 or bool(backbone["downsamples"][stage - 1]) for stage in stages
    )


def _indivisible(job: Job, dataset: Dataset, shapes: Shapes, sizes: Sizes, divisor: int) -> Problem:
    rows, padding, window = (sizes % divisor).max(axis=1) > 0, batch_padding(job, dataset), window_of(job)
    at, fix = dataset.node["pipeline"], None
    if dataset.split == "train":
        at = padding["size"] if padding and padding["size"] else at
        advice = f"crop and pad to multiples of {divisor}"
    elif window is not None and (window % divisor).any():
        at, advice = job.config["model"]["test_cfg"]["crop_size"], f"make the window's sides multiples of {divisor}"
    elif padding is None:
        advice = f"add dict(type='ResizeToMultiple', size_divisor={divisor}) after the resize"
    else:
        at, advice = padding, f"set {padding.key}=dict(size_divisor={divisor})"
        fix = Fix({padding.path: {"size_divisor": divisor}}) if padding.value is None else None
    total = count(len(shapes.kind), f"{split_word(dataset)} image")
    hides_in_batch = dataset.split == "train" and batch_size(job, dataset) > 1 and not rows.all()
    return Problem(
        "warning" if hides_in_batch and not (padding and padding["size"]) else "error",
        f"UNet needs sides that are divisible by {divisor}, and {len(shapes.samples(rows)):,} of {total} lack them",
        at=at,
        details=[_example(dataset, shapes, sizes, int(rows.argmax()))],
        otherwise="the backbone's assertion stops the job there",
        help=advice,
        about=[dataset.node, *([padding] if padding is not None else [])],
        fix=fix,
    )

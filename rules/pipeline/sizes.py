"""Sizes that the preprocessor can't stack, or the model can't take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, Shapes, Split, Trace, count, rule, trace_of, traces

from ..common import split_word
from ..shared.segmenters import stock_segmenter
from ..shared.shapes import batch_padding, batch_size, first_in_batch, input_shapes, size_example, spelled
from .pipelines import conventions_of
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
    if stock_segmenter(job) is None:
        return
    for trace in traces(job):
        padding = batch_padding(job, trace.dataset)
        if not padding:
            continue
        has_size, has_divisor = padding["size"].value is not None, padding["size_divisor"].value is not None
        if has_size == has_divisor:
            yield _not_exactly_one(trace, padding, has_both=has_size)
        elif padding["size"].get(int):
            yield _one_side(job, padding["size"])


def _crop_sizes(trace: Trace) -> list[Node]:
    return [step.node["crop_size"] for step in trace.with_role("crop")]


def _not_exactly_one(trace: Trace, padding: Node, has_both: bool) -> Problem:
    crops = _crop_sizes(trace)
    crop = crops[-1].get(tuple) if crops and not has_both else None
    return Problem(
        "error",
        f"{padding.key} has {'both size and' if has_both else 'neither size nor'} size_divisor",
        at=padding["size_divisor" if has_both else "size"],
        otherwise='the first batch fails with "only one of size and size_divisor should be valid"',
        help=f"set size={crop} in {padding.key}" if crop else "give it exactly one of them; the other may be None",
        fix=Fix({padding["size"].path: crop}, safe=True) if crop else None,
    )


def _one_side(job: Job, size: Node) -> Problem:
    sides = size.value, size.value
    crops = [crop.value for trace in traces(job) for crop in _crop_sizes(trace)]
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
    if stock_segmenter(job) is None:
        return
    for split in job.splits:
        if (split.batch_size.get(int) or 1) == 1 or split.node["batch_sampler"] or split.node["collate_fn"]:
            continue
        if split.name == "train":
            yield from _in_training(job, split)
        else:
            yield from _in_evaluation(job, split)


def _size_examples(job: Job, split: Split) -> list[str]:
    """Returns an example of each dataset's largest size and of one other, without repeating a size."""
    examples: dict[tuple[int, ...], str] = {}
    for dataset in split.datasets:
        shapes = input_shapes(job, dataset)
        if shapes is None:
            continue
        largest = int(shapes.image.prod(axis=1).argmax())
        other = int((shapes.image != shapes.image[largest]).any(axis=1).argmax())
        for row in largest, other:
            examples[tuple(shapes.image[row])] = size_example(dataset, shapes, shapes.image, row)
    return list(examples.values())


def _in_training(job: Job, split: Split) -> Iterator[Problem]:
    examples, size = _size_examples(job, split), job.preprocessor["size"]
    if len(examples) < 2:
        return
    if not conventions_of(job).has_preprocessor:
        yield Problem(
            "warning",
            "the training pipeline gives images of different sizes",
            at=split.datasets[0].node["pipeline"],
            details=examples[:2],
            otherwise="the batch is padded with zeros, which are learned as the first class",
            help="end it with RandomCrop, and a Pad of the same size",
        )
    elif size:
        yield Problem(
            "error",
            f"training images can be larger than the preprocessor's size={size.value}, which only pads",
            at=size,
            details=examples[:2],
            otherwise='training stops with "stack expects each tensor to be equal size"',
            help=f"make the last step that changes their size a RandomCrop with crop_size={size.value}",
            about=[size, split.node],
        )


def _in_evaluation(job: Job, split: Split) -> Iterator[Problem]:
    """A preprocessor compares the images before it pads them. Without one, their original sizes must be equal."""
    dataset = split.datasets[0]
    shapes = trace_of(job, dataset).end.shapes
    if input_shapes(job, dataset) is None or shapes is None or (shapes.group < 0).any():
        return
    sizes = (shapes.image if conventions_of(job).has_preprocessor else shapes.loaded)[shapes.group]
    length, key = batch_size(job, dataset), split.batch_size
    partners = first_in_batch(job, len(sizes), length)
    differing = np.flatnonzero((sizes != sizes[partners]).any(axis=1))
    if len(differing):
        pair = int(partners[differing[0]]), int(differing[0])
        yield Problem(
            "error",
            f"the {split_word(dataset)} {key.path[-1]} is {length}, but its images differ in size",
            at=key,
            details=[f"{dataset.image_path(one)} is {spelled(sizes[one])}" for one in pair],
            otherwise="evaluation stops at that batch",
            help=f"set {key.path[-1]}=1",
            fix=Fix({key.path: 1}, safe=True),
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
    backbone = job.config["model"]["backbone"]
    if stock_segmenter(job) is None or not backbone.is_upstream:
        return
    if backbone.type not in conventions_of(job).inputs.halving_backbones:
        return
    divisor = _downsampling(backbone)
    for dataset in job.datasets:
        shapes = input_shapes(job, dataset)
        if shapes is None:
            continue
        window = None if dataset.split == "train" else window_of(job)
        sizes = shapes.image if window is None else np.minimum(shapes.image, window)
        if (sizes % divisor).any():
            yield _indivisible(job, dataset, shapes, sizes, divisor)


def _downsampling(backbone: Node) -> int:
    """Returns the factor by which the backbone's last stage is smaller than the image."""
    divisor = 1
    for stage in range(1, backbone["num_stages"].get(int) or 1):
        if backbone["strides"][stage].value == 2 or backbone["downsamples"][stage - 1]:
            divisor *= 2
    return divisor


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
    backbone, total = job.config["model"]["backbone"].type, count(len(shapes.group), f"{split_word(dataset)} image")
    unfit = len(shapes.samples(rows))
    hides_in_batch = dataset.split == "train" and batch_size(job, dataset) > 1 and not rows.all()
    return Problem(
        "warning" if hides_in_batch and not (padding and padding["size"]) else "error",
        f"{backbone} needs sides that are divisible by {divisor}, and {unfit:,} of {total} lack them",
        at=at,
        details=[size_example(dataset, shapes, sizes, int(rows.argmax()))],
        otherwise="the backbone's assertion stops the job there",
        help=advice,
        about=[dataset.node] if padding is None else [dataset.node, padding],
        fix=fix,
    )

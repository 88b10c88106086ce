"""Whether the images fit one batch, and the backbone's features fit the head."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Fix, ImageStatus, Job, Node, Problem, rule

from ..common import is_left_over, split_word
from ..shared.classifiers import scorer

if TYPE_CHECKING:
    from numpy.typing import NDArray

KEEP_THE_SIZE = (
    *("LoadImageFromFile", "RandomFlip", "ColorJitter", "Normalize", "RandomErasing", "Lighting", "RandomGrayscale"),
    *("RandAugment", "AutoAugment", "PackInputs", "ImageToTensor", "ToTensor", "Collect"),
)
RESNETS = ("ResNet", "ResNetV1c", "ResNetV1d", "ResNet_CIFAR", "ResNeXt", "SEResNet", "SEResNeXt")
POOLINGS = ("GlobalAveragePooling", "GeneralizedMeanPooling")
SET_THE_WIDTH = ("type", "depth", "base_channels", "num_stages", "out_indices", "expansion")
# A ratio that differs by less may round to the same size.
RATIO_TOLERANCE = 0.05


@rule("head-input-mismatch")
def head_input_mismatch(job: Job) -> Iterator[Problem]:
    """A classifier's linear head doesn't fit what its ResNet gives: another width, or a map that nothing pools.

    ## Why it matters

    Changing `depth` from 18 to 50 makes the features four times as wide, and the head's `in_channels` doesn't follow.
    The first batch stops with "mat1 and mat2 shapes cannot be multiplied".

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50), head=dict(in_channels=256))
    ```
    """
    model = job.config["model"]
    head, neck, width = model["head"], model["neck"], _width(model["backbone"]) if scorer(job) else None
    is_linear = model.is_a("ImageClassifier") and head.is_a("LinearClsHead", "MultiLabelLinearClsHead")
    if not (width and is_linear and model.is_stock and head.is_stock):
        return
    given, otherwise = head["in_channels"], "the first batch raises in the head's linear layer"
    if neck.value is None:
        summary = f"{head.type} takes a vector, but {model['backbone'].type} gives a feature map and there is no neck"
        yield Problem("error", summary, neck, (), otherwise, "set neck=dict(type='GlobalAveragePooling')")
    elif neck.is_stock and neck.is_a(*POOLINGS) and given.get(int) not in (width, None):
        summary = f"{head.type} has in_channels={given.value}, but {model['backbone'].type} gives {width} channels"
        is_stale = is_left_over(given, *(model["backbone"][key] for key in SET_THE_WIDTH))
        advice = f"set in_channels={width}" + ("" if is_stale else f", or give the backbone {given.value} channels")
        yield Problem("error", summary, given, (), otherwise, advice, fix=Fix({given.path: width}, safe=is_stale))


def _width(backbone: Node) -> int | None:
    """The channels of a classifier ResNet's last output."""
    is_own = backbone.definition is not None and backbone.definition.package in ("mmpretrain", "mmcls")
    stages = [stage.get(int) for stage in backbone["out_indices"]]
    depth, base = backbone["depth"].get(int), backbone["base_channels"].get(int)
    if not is_own or backbone.type not in RESNETS or not depth or not base or not stages or None in stages:
        return None
    expansion = backbone["expansion"].get(int) or (1 if depth < 50 else 4)
    last = max(stage for stage in stages if stage is not None)
    return base * expansion << last if 0 <= last < (backbone["num_stages"].get(int) or 0) else None


@rule("images-not-one-size", needs_data=True)
def images_not_one_size(job: Job) -> Iterator[Problem]:
    """A classifier's pipeline leaves the images of one batch in different sizes.

    ## Why it matters

    The batch is stacked without padding, so it stops with "stack expects each tensor to be equal size". `ResizeEdge`
    and `keep_ratio=True` keep each image's shape, and need a crop after them.

    ## Given

    ```image sample_configs/data/coco/images/008.jpg
    30 x 60
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    _base_.val_dataloader.dataset.pipeline[1] = dict(type='ResizeEdge', scale=48)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    _base_.val_dataloader.dataset.pipeline[1] = dict(type='ResizeEdge', scale=48)
    _base_.val_dataloader.dataset.pipeline.insert(2, dict(type='CenterCrop', crop_size=48))
    ```
    """
    for split in job.splits if scorer(job) else ():
        default = job.config["data"]["samples_per_gpu"].get(int) if job.framework.era < 3 else None
        batch = split.batch_size.get(int) or default or 1
        if batch == 1 or split.node["collate_fn"].type not in (None, "default_collate"):
            continue
        for dataset in split.datasets:
            shapes = _shapes(dataset)
            if shapes is not None and len(shapes) > 1:
                yield from _differing(job, dataset, shapes, batch)


def _keeps_ratio(step: Node) -> bool:
    size = step["size"].value
    is_by_edge = isinstance(size, tuple) and size[1:] == (-1,)
    return step.type == "ResizeEdge" or (step.type == "Resize" and (step["keep_ratio"].value is True or is_by_edge))


def _shapes(dataset: Dataset) -> NDArray[np.float64] | None:
    """What is left of each image's own size, as logarithms: both sides, or their ratio. None if nothing need be."""
    images, steps = dataset.images, dataset.pipeline
    others = [step for step in steps if not (step.is_stock and step.is_a(*KEEP_THE_SIZE))]
    if images is None or (images.status != ImageStatus.OK).any() or not all(map(_keeps_ratio, others)):
        return None
    if not steps or steps[0]["color_type"].value not in ("color", "grayscale") or steps[0]["imdecode_backend"].written:
        return None
    if (images.sizes[1:] == images.sizes[:-1]).all() and (images.orientation == 1).all():
        return None
    sides = images.upright_sizes.astype(np.float64)
    return np.diff(np.log(sides)) / RATIO_TOLERANCE if others else sides


def _differing(job: Job, dataset: Dataset, shapes: NDArray[np.float64], batch: int) -> Iterator[Problem]:
    """Training shuffles, so any two images may meet. Evaluation deals them out in order."""
    samples, gpus = np.arange(len(shapes)), job.gpus or 1
    partners = np.zeros_like(samples) if dataset.split == "train" else samples - samples // gpus % batch * gpus
    assert dataset.images
    for sample in np.flatnonzero((abs(shapes - shapes[partners]) >= 1).any(axis=1))[:1].tolist():
        pair = [(dataset.image_path(one), dataset.images.upright_sizes[one]) for one in (partners[sample], sample)]
        yield Problem(
            "error",
            f"the {split_word(dataset)} pipeline doesn't bring its images to one size, for batches of {batch}",
            at=dataset.node["pipeline"],
            details=[" and ".join(f"{path} is {width} x {height}" for path, (width, height) in pair)],
            otherwise='the batch stops with "stack expects each tensor to be equal size"',
            help="resize to a fixed size, or end the resizing with a CenterCrop",
            about=[dataset.node],
        )

"""Whether the images fit one batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, ImageStatus, Job, Node, Problem, rule

from ..common import split_word
from ..shared.classifiers import scorer

if TYPE_CHECKING:
    from numpy.typing import NDArray

KEEP_THE_SIZE = (
    *("LoadImageFromFile", "RandomFlip", "ColorJitter", "Normalize", "RandomErasing", "Lighting", "RandomGrayscale"),
    *("RandAugment", "AutoAugment", "PackInputs", "ImageToTensor", "ToTensor", "Collect"),
)
# A ratio that differs by less may round to the same size.
RATIO_TOLERANCE = 0.05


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

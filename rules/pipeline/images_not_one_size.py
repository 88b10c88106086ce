from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, Job, Problem, Shapes, rule, trace_of

from ..common import split_word
from ..shared.classifiers import classifier_head
from ..shared.shapes import first_in_batch, size_example, spelled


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
    if not classifier_head(job):
        return
    for split in job.splits:
        batch = split.batch_size.get(int) or job.config["data"]["samples_per_gpu"].get(int) or 1
        if batch == 1 or split.node["collate_fn"].type not in (None, "default_collate"):
            continue
        for dataset in split.datasets:
            trace = trace_of(job, dataset)
            if trace.end.size is not None or trace.first("load image") is None or trace.end.shapes is None:
                continue
            example = _unequal_pair(job, dataset, trace.end.shapes, batch)
            if example is not None:
                yield Problem(
                    "error",
                    f"the {split_word(dataset)} pipeline doesn't bring its images to one size, for batches of {batch}",
                    at=trace.node,
                    details=[example],
                    otherwise='the batch stops with "stack expects each tensor to be equal size"',
                    help="resize to a fixed size, or end the resizing with a CenterCrop",
                    about=[dataset.node],
                )


def _unequal_pair(job: Job, dataset: Dataset, shapes: Shapes, batch: int) -> str | None:
    """Returns the words for two images of one batch that differ; None if there are none.

    Training shuffles, so any two images may meet. Evaluation deals them out in order.
    """
    if len(shapes.group) < 2 or (shapes.group < 0).any() or (shapes.image == shapes.image[0]).all():
        return None
    sizes = shapes.image[shapes.group]
    partners = np.zeros_like(shapes.group) if dataset.split == "train" else first_in_batch(job, len(sizes), batch)
    differing = np.flatnonzero((sizes != sizes[partners]).any(axis=1))
    if len(differing):
        pair = int(partners[differing[0]]), int(differing[0])
        return " and ".join(f"{dataset.image_path(one)} is {spelled(shapes.loaded[shapes.group[one]])}" for one in pair)
    by_chance = np.flatnonzero((shapes.image != shapes.image[shapes.origin]).any(axis=1))
    if len(by_chance):
        row = int(by_chance[0])
        return f"{size_example(dataset, shapes, shapes.image, row)} or {spelled(shapes.image[shapes.origin[row]])}"
    return None

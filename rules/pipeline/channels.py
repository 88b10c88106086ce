from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, ImageStatus, Job, Node, Problem, count, rule

from ..common import grouped, preprocessor_of
from ..shared.masks import segmentation_sets
from ..shared.segmenters import batch_padding, stock_segmenter
from ..shared.shapes import image_loader

CHANNELS_OF_FLAG = {"color": 3, "color_ignore_orientation": 3, "grayscale": 1, "grayscale_ignore_orientation": 1}
CHANGE_CHANNELS = ("RGB2Gray", "RandomGrayscale", "ConcatCDInput", "Albu", "Albumentations", "Normalize")


@rule("input-channels-mismatch")
def input_channels_mismatch(job: Job) -> Iterator[Problem]:
    """Images reach a segmenter or classifier with more or fewer channels than its `mean` or its backbone takes.

    ## Why it matters

    `LoadImageFromFile` gives three channels whatever the file holds, unless `color_type` says otherwise. With
    `color_type='unchanged'` it gives what each file holds, and one RGBA file among RGB ones stops the job.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(backbone=dict(in_channels=4))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(backbone=dict(in_channels=3))
    ```
    """
    datasets = job.datasets if _is_stock_classifier(job) else segmentation_sets(job) if stock_segmenter(job) else []
    found = [fault for dataset in datasets for fault in _faults(job, dataset)]
    for key, group in grouped(found, lambda fault: fault[0]).items():
        _, _, channels, cause = group[0]
        yield Problem(
            "error",
            f"images are loaded with {count(channels, 'channel')}, but {_taken_by(key)}",
            at=key,
            details=[cause],
            otherwise="the job stops at the first such image",
            help="take that step out" if key.type else "make the color_type, the mean and std, and in_channels agree",
            about=[dataset.node for _, dataset, _, _ in group],
        )


def _is_stock_classifier(job: Job) -> bool:
    model, preprocessor = job.config["model"], preprocessor_of(job)
    is_stock = model.is_stock and all(part.is_stock for data in job.datasets for part in (data.node, *data.wrappers))
    return is_stock and model.is_a("ImageClassifier") and preprocessor.type in (None, "ClsDataPreprocessor")


def _taken_by(key: Node) -> str:
    if key.type:
        return f"{key.type} works only on three"
    return f"{key.key} has {count(len(key.value), 'entry')}" if list(key) else f"{key.key} is {key.value!r}"


def _faults(job: Job, dataset: Dataset) -> Iterator[tuple[Node, Dataset, int, str]]:
    is_normalised_plainly = (
        job.framework.era < 3 or _is_stock_classifier(job) or batch_padding(job, dataset) is not None
    )
    for channels, cause in _loaded_channels(dataset) if is_normalised_plainly else ():
        key = next(_refusals(job, dataset, channels), None)
        if key is not None:
            yield key, dataset, channels, cause


def _refusals(job: Job, dataset: Dataset, channels: int) -> Iterator[Node]:
    """What can't take so many channels, in the order in which an image meets it."""
    backbone, mean, std = job.config["model"]["backbone"], preprocessor_of(job)["mean"], preprocessor_of(job)["std"]
    normalised = max(channels, len(list(mean)), len(list(std)))
    takes = backbone["in_channels"].get(int) if backbone.is_stock else None
    yield from (step for step in dataset.pipeline if step.type == "PhotoMetricDistortion" and channels != 3)
    scalers = [key for key in (mean, std) if len(list(key)) > 1 and len(list(key)) != channels]
    if scalers and (channels > 1 or takes == 1):
        yield scalers[0]
    if takes not in (None, normalised):
        yield backbone["in_channels"]


def _loaded_channels(dataset: Dataset) -> Iterator[tuple[int, str]]:
    """Each number of channels that the pipeline is sure to give, and why."""
    loader, images, steps = image_loader(dataset), dataset.images, dataset.pipeline
    if loader is None or loader["imdecode_backend"].value == "tifffile" or not all(step.is_stock for step in steps):
        return
    flag, changers = loader["color_type"].get(str), {step.type for step in steps} & set(CHANGE_CHANNELS)
    if flag in CHANNELS_OF_FLAG and changers <= ({"Normalize"} if CHANNELS_OF_FLAG[flag] == 3 else set()):
        yield CHANNELS_OF_FLAG[flag], f"LoadImageFromFile has color_type={flag!r}"
    elif flag == "unchanged" and images is not None and changers <= {"Normalize"}:
        for channels in 3, 4:  # A file of one channel may hold a palette, which OpenCV expands.
            samples = np.flatnonzero((images.channels == channels) & (images.status == ImageStatus.OK))
            if len(samples):
                first = dataset.image_path(int(samples[0]))
                yield channels, f"color_type='unchanged' keeps them in {count(len(samples), 'file')}, such as {first}"

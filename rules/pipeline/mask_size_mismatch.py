from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Evidence, Job, Problem, Severity, Shapes, Trace, count, listing, rule, trace_of

from ..common import EXAMPLES_SHOWN, evidence_of, severity_of_loss, split_word
from ..shared.masks import is_scored, mask_sets, masks_key, replaces, rows_of, with_value
from ..shared.shapes import batch_size, final_shapes, spelled

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Samples = NDArray[np.intp]

SHAPES_DIFFER = 'evaluation stops with "The shape of the mask does not match the shape of the indexed tensor"'
PREDICTING_METHODS = ("val_step", "forward", "predict", "postprocess_result", "simple_test", "inference")
ASPECT_TOLERANCE = 0.02


@rule("mask-size-mismatch", needs_data=True)
def mask_size_mismatch(job: Job) -> Iterator[Problem]:
    """A mask has another size or orientation than its image.

    ## Why it matters

    Evaluation compares a prediction of the image's size with the mask, and stops. Training crops both at the same
    coordinates, and learns the wrong pixels or fails to stack the batch, unless a resize first brings them to one
    size. The image loader turns a photo by its EXIF tag, and the mask loader doesn't.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```

    ```mask sample_configs/data/masks/labels/val/009.png
    0 1 2 3
    ```

    ## Wrong

    ```image sample_configs/data/masks/images/val/009.jpg
    8 x 2
    ```

    ## Right

    ```image sample_configs/data/masks/images/val/009.jpg
    4 x 1
    ```
    """
    for dataset, _, _ in mask_sets(job):
        trace = trace_of(job, dataset)
        start, images = trace.start.shapes, dataset.images
        if start is None or images is None or not (trace.is_training or is_compared(job, dataset)):
            continue
        differing = start.samples((start.image != start.mask).any(axis=1))
        fatal, suspect = _judge(job, trace, start, differing)
        if len(fatal):
            yield _other_size(trace, start, "error", fatal)
        elif len(suspect):
            yield _other_size(trace, start, "warning", suspect)
        if trace.applies_exif:
            turned = np.flatnonzero((images.orientation > 1) & (start.group >= 0))
            fit_as_stored = turned[(images.sizes[turned] == start.mask[start.group[turned]]).all(axis=1)]
            yield from _turned_alone(dataset, len(start.group), np.setdiff1d(fit_as_stored, differing))


def is_compared(job: Job, dataset: Dataset) -> bool:
    """Returns whether its masks are compared with predictions that the stock code has put back on the loaded images."""
    return is_scored(job, dataset) and not replaces(job.config["model"], *PREDICTING_METHODS)


def _judge(job: Job, trace: Trace, start: Shapes, differing: Samples) -> tuple[Samples, Samples]:
    """Returns which of the differing samples surely do harm, and which may."""
    none = differing[:0]
    end = final_shapes(job, trace) if len(differing) else None
    if end is None or trace.first("load image") is None:
        return none, differing
    if not trace.is_training:
        return np.intersect1d(differing, end.samples((end.mask != end.loaded).any(axis=1))), none

    ends_unequal = (end.mask != end.image).any(axis=1)
    is_uneven = batch_size(job, trace.dataset) > 1 and len(np.unique(end.mask - end.image, axis=0)) > 1
    harmed = end.misaligned | (ends_unequal & is_uneven)
    is_slight = (np.abs(end.stored - end.loaded) <= 1).all(axis=1) & ~ends_unequal
    fatal = np.intersect1d(differing, end.samples(harmed & ~is_slight))
    aspects = start.image[:, 0] * start.mask[:, 1] / (start.image[:, 1] * start.mask[:, 0])
    stretched = start.samples(np.abs(aspects - 1) > ASPECT_TOLERANCE)
    is_crash = is_uneven and ends_unequal.any()
    if is_crash or severity_of_loss(len(fatal), len(start.group)) == "error":
        return fatal, stretched
    return none, np.union1d(fatal, stretched)


def _other_size(trace: Trace, start: Shapes, severity: Severity, samples: Samples) -> Problem:
    dataset = trace.dataset
    assert dataset.images
    is_turned = (dataset.images.orientation >= 5) & trace.applies_exif
    examples = []
    for sample in samples[:EXAMPLES_SHOWN].tolist():
        image, mask = start.image[start.group[sample]], start.mask[start.group[sample]]
        turned = " once its EXIF orientation is applied" if is_turned[sample] else ""
        mask_file, image_file = dataset.sample_file(sample), dataset.image_path(sample)
        examples.append(f"{mask_file} is {spelled(mask)}, but {image_file} is {spelled(image)}{turned}")
    if is_turned[samples].all():
        advice = "turn the masks too, or set color_type='color_ignore_orientation' on the image loader"
    else:
        advice = "export each mask at its image's size, with nearest-neighbour resizing"
    harm = "labels lie on the wrong pixels, or the batch can't be stacked" if trace.is_training else SHAPES_DIFFER
    return Problem(
        severity,
        f"{len(samples):,} of {count(len(start.group), f'{split_word(dataset)} mask')} differ in size from the image",
        at=masks_key(dataset),
        details=examples,
        otherwise=harm,
        help=advice,
        about=[dataset.node],
        evidence=_evidence(dataset, samples),
    )


def _turned_alone(dataset: Dataset, total: int, samples: Samples) -> Iterator[Problem]:
    if not len(samples):
        return
    yield Problem(
        "warning",
        f"{len(samples):,} of {count(total, f'{split_word(dataset)} image')} are turned by an EXIF tag, "
        "and their masks are not",
        at=masks_key(dataset),
        details=[listing([dataset.image_path(sample) for sample in samples[:EXAMPLES_SHOWN]], len(samples))],
        otherwise="the labels lie on the wrong pixels, unless they were drawn on the turned image",
        help="if they don't line up, set color_type='color_ignore_orientation' on the image loader",
        about=[dataset.node],
        evidence=_evidence(dataset, samples),
    )


def _evidence(dataset: Dataset, samples: Samples) -> list[Evidence]:
    """Returns pictures of where the foreground falls on the image."""
    assert dataset.facts
    return list(evidence_of(dataset, rows_of(dataset.facts, samples) & with_value(dataset.facts, bool)))

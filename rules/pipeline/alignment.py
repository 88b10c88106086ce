"""Masks that don't line up with their images: on the disk, or after the pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Dataset, Evidence, Job, Node, Problem, Severity, count, listing, rule

from ..common import EXAMPLES_SHOWN, evidence_of, severity_of_loss, split_word
from ..shared.masks import is_scored, mask_sets, masks_key, replaces, rows_of, segmentation_sets, with_value
from ..shared.segmenters import batch_size
from ..shared.shapes import CROPS, RESIZES, Shapes, as_loaded, image_loader, shapes_of, spelled, turns_images

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOVES = ("RandomFlip", "RandomRotate", "RandomRotFlip", "RandomMosaic", *CROPS)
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
    for dataset, facts, _ in mask_sets(job):
        start = as_loaded(dataset)
        if start is None or dataset.images is None or not (dataset.split == "train" or _is_compared(job, dataset)):
            continue
        differing = start.samples((start.image != start.mask).any(axis=1))
        turned = np.flatnonzero((dataset.images.orientation > 1) & (start.kind >= 0) & turns_images(dataset))
        fatal, suspect = _judge(job, dataset, start, differing)
        if len(fatal) or len(suspect):
            yield _other_size(dataset, start, "error" if len(fatal) else "warning", fatal if len(fatal) else suspect)
        unsure = turned[(dataset.images.sizes[turned] == start.mask[start.kind[turned]]).all(axis=1)]
        unsure = np.setdiff1d(unsure, differing)
        if len(unsure):
            yield Problem(
                "warning",
                f"{len(unsure):,} of {count(len(facts.images), f'{split_word(dataset)} image')} are turned by an EXIF"
                " tag, and their masks are not",
                at=masks_key(dataset),
                details=[listing([dataset.image_path(sample) for sample in unsure[:EXAMPLES_SHOWN]], len(unsure))],
                otherwise="the labels lie on the wrong pixels, unless they were drawn on the turned image",
                help="if they don't line up, set color_type='color_ignore_orientation' on the image loader",
                about=[dataset.node],
                evidence=_evidence(dataset, unsure),
            )


def _is_compared(job: Job, dataset: Dataset) -> bool:
    """Whether its masks are compared with predictions that the stock code has put back on the loaded images."""
    return is_scored(job, dataset) and not replaces(job.config["model"], *PREDICTING_METHODS)


def _judge(
    job: Job, dataset: Dataset, start: Shapes, differing: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Which of the differing samples surely do harm, and which may."""
    end = shapes_of(job, dataset) if len(differing) else None
    if end is None or image_loader(dataset) is None:
        return differing[:0], differing
    if dataset.split != "train":
        return np.intersect1d(differing, end.samples((end.mask != end.loaded).any(axis=1))), differing[:0]
    is_uneven = batch_size(job, dataset) > 1 and len(np.unique(end.mask - end.image, axis=0)) > 1
    harmed = end.torn | ((end.mask != end.image).any(axis=1) & is_uneven)
    is_slight = (np.abs(end.stored - end.loaded) <= 1).all(axis=1) & (end.mask == end.image).all(axis=1)
    fatal = np.intersect1d(differing, end.samples(harmed & ~is_slight))
    aspects = start.image[:, 0] * start.mask[:, 1] / (start.image[:, 1] * start.mask[:, 0])
    stretched = start.samples(np.abs(aspects - 1) > ASPECT_TOLERANCE)
    is_crash = is_uneven and (end.mask != end.image).any()
    if is_crash or severity_of_loss(len(fatal), len(start.kind)) == "error":
        return fatal, stretched
    return fatal[:0], np.union1d(fatal, stretched)


def _other_size(dataset: Dataset, start: Shapes, severity: Severity, samples: NDArray[np.intp]) -> Problem:
    assert dataset.images
    examples, is_turned = [], (dataset.images.orientation >= 5) & turns_images(dataset)
    for sample in samples[:EXAMPLES_SHOWN].tolist():
        image, mask = start.image[start.kind[sample]], start.mask[start.kind[sample]]
        turned = " once its EXIF orientation is applied" if is_turned[sample] else ""
        mask_file, image_file = dataset.sample_file(sample), dataset.image_path(sample)
        examples.append(f"{mask_file} is {spelled(mask)}, but {image_file} is {spelled(image)}{turned}")
    if is_turned[samples].all():
        advice = "turn the masks too, or set color_type='color_ignore_orientation' on the image loader"
    else:
        advice = "export each mask at its image's size, with nearest-neighbour resizing"
    return Problem(
        severity,
        f"{len(samples):,} of {count(len(start.kind), f'{split_word(dataset)} mask')} differ in size from the image",
        at=masks_key(dataset),
        details=examples,
        otherwise="labels lie on the wrong pixels, or the batch can't be stacked"
        if dataset.split == "train"
        else SHAPES_DIFFER,
        help=advice,
        about=[dataset.node],
        evidence=_evidence(dataset, samples),
    )


def _evidence(dataset: Dataset, samples: NDArray[np.intp]) -> list[Evidence]:
    """Shows where the foreground falls on the image."""
    assert dataset.facts
    return list(evidence_of(dataset, rows_of(dataset.facts, samples) & with_value(dataset.facts, bool)))


@rule("mask-misaligned")
def mask_misaligned(job: Job) -> Iterator[Problem]:
    """The order of a pipeline moves an image without its mask, or a mask away from the prediction.

    ## Why it matters

    A transform moves only what is already loaded. In training, `LoadAnnotations` must come before every flip, crop
    and resize, and `GenerateEdge` after them. In mmseg 1's evaluation it must come after them: the prediction is
    brought back to the original image, and the mask is not.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.val_dataloader.dataset.pipeline.insert(2, dict(type='Resize', scale=(96, 96)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    _base_.val_dataloader.dataset.pipeline.insert(1, dict(type='Resize', scale=(96, 96)))
    ```
    """
    for dataset in segmentation_sets(job):
        if dataset.split == "train":
            yield from list(_in_training(job, dataset))[:1]
        elif _is_compared(job, dataset):
            yield from list(_in_evaluation(job, dataset))[:1]


def _around(dataset: Dataset, kind: str) -> tuple[list[Node], list[Node]]:
    """The stock steps that are switched on, before and after the one of this kind."""
    steps = [step for step in dataset.pipeline if step.is_stock]
    position = max((at for at, step in enumerate(steps) if step.type == kind), default=None)
    if position is None:
        return [], []
    return list(filter(_is_on, steps[:position])), list(filter(_is_on, steps[position + 1 :]))


def _is_on(step: Node) -> bool:
    chances = [step[key] for key in ("prob", "flip_ratio") if step[key].written]
    return any(chances) if chances else step.type != "RandomFlip"


def _changes(shapes: Shapes | None, step: Node) -> bool | None:
    """Whether the step moves any pixel; None if that depends on sizes that aren't known."""
    if step.type not in (*MOVES, *RESIZES, "Pad"):
        return False
    if step.type in MOVES and step.type not in CROPS:
        return True
    return None if shapes is None else bool(len(shapes.changed[step]))


def _in_training(job: Job, dataset: Dataset) -> Iterator[Problem]:
    shapes, wrong_pixels = shapes_of(job, dataset), "the labels lie on the wrong pixels"
    is_torn = shapes is not None and bool(shapes.torn.any() or len(np.unique(shapes.mask - shapes.image, axis=0)) > 1)
    for step in _around(dataset, "LoadAnnotations")[0]:
        changes = _changes(shapes, step)
        if changes is None or (changes and (is_torn or step.type not in RESIZES)):
            summary = f"{step.type} comes before LoadAnnotations, so it moves the training image and not its mask"
            yield _problem(dataset, step, changes, summary, wrong_pixels, "put LoadAnnotations before it")
    for step in _around(dataset, "GenerateEdge")[1]:
        changes = _changes(shapes, step)
        if changes is not False:
            summary = f"{step.type} comes after GenerateEdge, and doesn't move the edge map"
            yield _problem(dataset, step, changes, summary, wrong_pixels, "put GenerateEdge after it")


def _in_evaluation(job: Job, dataset: Dataset) -> Iterator[Problem]:
    shapes, split = shapes_of(job, dataset), split_word(dataset)
    before, after = _around(dataset, "LoadAnnotations" if job.framework.era == 3 else "Collect")
    undone = (*RESIZES, "RandomFlip", *(["Pad"] if job.framework.era < 3 else []))
    for step in after:
        summary = f"{step.type} comes after LoadAnnotations, so it changes the {split} masks"
        advice = f"put LoadAnnotations after {step.type}" if step.type in RESIZES else f"take {step.type} out"
        if step.type == "RandomFlip":
            yield _problem(dataset, step, True, summary, "the prediction is flipped back, and the mask is not", advice)
        elif shapes and len(shapes.changed.get(step, ())) and (sizes := _resized_mask(dataset, shapes)):
            yield _problem(dataset, step, True, summary, SHAPES_DIFFER, advice, sizes)
    for step in before:
        if step.type not in undone and _changes(shapes, step):
            advice = "pad with model.data_preprocessor.test_cfg" if step.type == "Pad" else f"take {step.type} out"
            summary = f"{step.type} changes the {split} images, and nothing undoes it in the prediction"
            yield _problem(dataset, step, step.type != "Pad", summary, "the scores are too low", advice)


def _resized_mask(dataset: Dataset, shapes: Shapes) -> str | None:
    """One mask that the pipeline gives another size than its prediction's."""
    moved = (shapes.mask != shapes.loaded).any(axis=1) & (shapes.mask != shapes.stored).any(axis=1)
    if not moved.any():
        return None
    row = int(moved.argmax())
    file = dataset.sample_file(shapes.first_sample(row))
    return f"{file} becomes {spelled(shapes.mask[row])}, but its prediction is {spelled(shapes.loaded[row])}"


def _problem(
    dataset: Dataset, step: Node, is_certain: bool | None, summary: str, otherwise: str, advice: str, *details: str
) -> Problem:
    return Problem(
        "error" if is_certain else "warning", summary, step["type"], details, otherwise, advice, [dataset.node]
    )

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, ImageStatus, ImageTrait, Job, Problem, count, listing, rule

from ..common import EXAMPLES_SHOWN, grouped, severity_of_loss, shown_sample, split_word
from .hints import advice_for, first_missing, lookalike
from .whereabouts import where_images_are

COMMON_SUFFIXES = (".jpg", ".jpeg", ".png")
FLAWS: dict[int, str] = {
    ImageStatus.EMPTY: "empty",
    ImageStatus.UNREADABLE: "damaged",
    ImageStatus.TRUNCATED: "cut short",
    ImageStatus.UNKNOWN: "another format under this name",
}
COPY_AGAIN = "copy or convert the files again, or take them out of the split"
# What one decoder refuses and another may read: the kind of file, and the remedy.
REFUSALS: dict[int, tuple[str, str]] = {
    ImageTrait.CUT_SHORT: ("a JPEG that is cut short", COPY_AGAIN),
    ImageTrait.DEEP_SAMPLES: (
        "to turn a TIFF of 32 or 64 bits a sample into 8 bits",
        "set color_type='unchanged' in LoadImageFromFile, with a mean and std for those values; or convert the files",
    ),
    ImageTrait.MANY_BANDS: (
        "a TIFF of over four bands",
        "set imdecode_backend='tifffile' in LoadImageFromFile, or save only the bands that the model takes",
    ),
    ImageTrait.GIF: ("a GIF, under any name", "convert the files to JPEG or PNG"),
}


def _samples_with(job: Job, *statuses: ImageStatus) -> Iterator[tuple[Dataset, list[int]]]:
    """Each dataset that opens images of these statuses, and those samples. It opens none that it filters out."""
    for dataset in job.datasets:
        if dataset.images is not None:
            at_fault = np.logical_or.reduce([dataset.images.status == int(status) for status in statuses])
            samples = (at_fault & dataset.labels.kept_samples if dataset.labels else at_fault).nonzero()[0].tolist()
            if samples:
                yield dataset, samples


def _share(dataset: Dataset, samples: list[int]) -> str:
    assert dataset.facts
    return f"{len(samples):,} of {count(len(dataset.facts.images), split_word(dataset) + ' image')}"


def _may_load_otherwise(dataset: Dataset, samples: list[int]) -> bool:
    """Whether a loader of the project's likely has its own way to the images, since none at all can be read."""
    assert dataset.facts
    is_own = bool(dataset.pipeline) and not dataset.pipeline[0].is_upstream
    held = dataset.labels.kept_samples.sum() if dataset.labels else len(dataset.facts.images)
    return is_own and len(samples) == held


def _own_loading(dataset: Dataset) -> str | None:
    """The code that may open the images of a dataset's records in a way of its own, in words; None if there is none."""
    if dataset.records is None:
        return None
    if dataset.pipeline and not dataset.pipeline[0].is_stock:
        return f"{dataset.pipeline[0].type} finds and reads them in its own way"
    return dataset.records.doubt


def _problem(
    dataset: Dataset, samples: list[int], summary: str, details: list[str], advice: str, *others: Dataset
) -> Problem:
    when = "training stops at the first of them" if dataset.split == "train" else "the first evaluation stops there"
    at = dataset.image_node if dataset.image_node is not None else dataset.node
    problem = Problem(
        "error",
        summary,
        at=at,
        details=details,
        otherwise=when,
        help=advice,
        about=[data.node for data in (dataset, *others)],
    )
    if own := _own_loading(dataset):
        return replace(problem, doubt=own, evidence=[shown_sample(dataset, samples[0])])
    if _may_load_otherwise(dataset, samples):
        unless = f"unless {dataset.pipeline[0].type} finds and reads them in its own way"
        return replace(problem, severity="warning", details=[*details, unless])
    return problem


@rule("image-missing", follows=["file-missing"], needs_data=True)
def image_missing(job: Job) -> Iterator[Problem]:
    """An image that the annotations name doesn't exist, or one in a scanned folder is a link to nothing.

    ## Why it matters

    Images are opened one at a time, so the job stops only when it gets to this one. If a loader of your own
    comes first and every image is missing, this is a warning, since that loader may look elsewhere.

    A dataset that scans a folder passes over a link to nothing without a message, and trains on what is left.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(data_prefix=dict(img='val/')))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(data_prefix=dict(img='images/')))
    ```
    """
    found = _samples_with(job, ImageStatus.MISSING)
    for (dataset, samples), *rest in grouped(found, lambda item: _cause(*item)).values():
        paths = [dataset.image_path(sample) for sample in samples[:EXAMPLES_SHOWN]]
        summary = f"{_share(dataset, samples)} can't be found: {listing(paths, len(samples))}"
        details = [f"nor can {_share(data, own)}, starting with {data.image_path(own[0])}" for data, own in rest]
        similar = lookalike(paths[0])
        advice = advice_for(paths[0], job.file)
        if similar and os.path.dirname(similar) == os.path.dirname(paths[0]):
            advice = f"{similar} exists, but the loader opens exactly {os.path.basename(paths[0])!r}; make them agree"
        elif not similar or os.path.isabs(dataset.facts.images[samples[0]] if dataset.facts else ""):
            advice = where_images_are(job, dataset, samples) or advice
        yield _problem(dataset, samples, summary, details, advice, *(data for data, _ in rest))
    for dataset in job.datasets:
        yield from _dead_links(dataset)


def _dead_links(dataset: Dataset) -> Iterator[Problem]:
    if dataset.facts is None:
        return
    images, folders = (dataset.facts.defects.get(kind) for kind in ("dead-link", "dead-folder-link"))
    problem = Problem(
        "warning",
        "",
        at=dataset.image_node if dataset.image_node is not None else dataset.node,
        otherwise="the dataset leaves them out without a message",
        help="restore what they lead to, or remove them; if it is on a disk that only the job mounts, check it there",
        about=[dataset.node],
    )
    if images:
        total = images.count + len(dataset.facts.images)
        verb = "is a link" if images.count == 1 else "are links"
        share = f"{images.count:,} of {count(total, f'{split_word(dataset)} image')}"
        summary = f"{share} {verb} to nothing: {listing(images.examples, images.count)}"
        yield replace(problem, severity=severity_of_loss(images.count, total), summary=summary)
    if folders:
        links = f"{count(folders.count, 'link')} to nothing: {listing(folders.examples, folders.count)}"
        summary = f"the {split_word(dataset)} folder holds {links}"
        yield replace(problem, summary=summary, otherwise="any images that were behind them are left out")


def _cause(dataset: Dataset, samples: list[int]) -> str:
    """For the first of these images, the folder that is missing, or else the one that lacks the file."""
    path = dataset.image_path(samples[0])
    missing = first_missing(path)
    return os.path.dirname(path) if missing == path else missing


@rule("image-unreadable", needs_data=True, subject="pipeline")
def image_unreadable(job: Job) -> Iterator[Problem]:
    """An image file is empty or damaged, or of a kind that the job's decoder refuses.

    ## Why it matters

    The decoder returns nothing, and the job stops with an error that seldom names the file. cfglint reads each image's
    header. `--decode-images` also finds damage further in.

    A JPEG that is cut short is an error under Pillow and under OpenCV from 4.11. An older OpenCV fills the rest with
    grey, so there, and where the version isn't known, it is a warning. OpenCV reads a TIFF of 32 or 64 bits a sample
    only with `color_type='unchanged'`, and none of over four bands.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```text sample_configs/data/coco/images/003.jpg
    ```

    ## Right

    ```image sample_configs/data/coco/images/003.jpg
    64 x 48
    ```
    """
    for dataset, samples in _samples_with(job, ImageStatus.EMPTY, ImageStatus.UNREADABLE):
        for trait, own in grouped(samples, partial(_refused_trait, dataset)).items():
            yield _damaged(dataset, own, "can't be read") if trait is None else _refused(dataset, own, trait)
    for dataset, samples in _samples_with(job, ImageStatus.TRUNCATED):
        problem = _damaged(dataset, samples, "can't be read to the end")
        otherwise = "what is missing is filled with grey; Pillow, and OpenCV from 4.11, stop at such a file"
        yield replace(problem, severity="warning", otherwise=otherwise)
    for dataset, samples in _samples_with(job, ImageStatus.UNKNOWN):
        misnamed = [sample for sample in samples if _is_misnamed(dataset, sample)]
        if misnamed:
            problem = _damaged(dataset, misnamed, "may not load")
            yield replace(problem, severity="warning", otherwise="OpenCV reads GIF and AVIF from 4.12, and never HEIC")


def _is_misnamed(dataset: Dataset, sample: int) -> bool:
    assert dataset.images
    is_foreign = dataset.images.trait[sample] in (ImageTrait.NONE, ImageTrait.GIF)
    return is_foreign and dataset.image_path(sample).lower().endswith(COMMON_SUFFIXES)


def _refused_trait(dataset: Dataset, sample: int) -> int | None:
    assert dataset.images
    trait = int(dataset.images.trait[sample])
    return trait if trait in REFUSALS else None


def _refused(dataset: Dataset, samples: list[int], trait: int) -> Problem:
    assert dataset.images
    kind, advice = REFUSALS[trait]
    paths = [dataset.image_path(sample) for sample in samples[:EXAMPLES_SHOWN]]
    summary = f"{_share(dataset, samples)} can't be read: {listing(paths, len(samples))}"
    return _problem(dataset, samples, summary, [f"the loader's {dataset.images.decoder} refuses {kind}"], advice)


def _damaged(dataset: Dataset, samples: list[int], verdict: str) -> Problem:
    assert dataset.images
    named = [f"{dataset.image_path(at)} ({FLAWS[dataset.images.status[at]]})" for at in samples[:EXAMPLES_SHOWN]]
    summary = f"{_share(dataset, samples)} {verdict}: {listing(named, len(samples))}"
    return _problem(dataset, samples, summary, [], COPY_AGAIN)

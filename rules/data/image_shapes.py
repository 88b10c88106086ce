"""Images that aren't what their annotations expect."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Fix, Flag, Images, ImageStatus, Job, Node, Problem, count, listing, rule, trace_of

from ..common import severity_of_loss
from .detection_files import LOSSES, PARSED, READERS, DetectionFile, Found, Rows, detection_files, first, merged

Sizes = NDArray[np.int32]
SLACK_PIXELS = 2
MISPLACED = "their annotations were made at the stated size, and miss their objects"
GREY_FLAGS = ("grayscale", "grayscale_ignore_orientation")


def _with_images(job: Job) -> Iterator[tuple[DetectionFile, Images]]:
    files = detection_files(job, *READERS, *PARSED)
    return ((file, file.dataset.images) for file in files if file.dataset and file.dataset.images is not None)


def _stock_loader(file: DetectionFile) -> Node | None:
    loader = file.step(*file.conventions.image_loaders)
    return loader if loader is not None and loader.is_upstream else None


@rule("image-size-mismatch", explains=LOSSES, needs_data=True)
def image_size_mismatch(job: Job) -> Iterator[Problem]:
    """An image, as it is loaded, doesn't have the width and height that its annotations give.

    ## Why it matters

    Boxes and polygons are never scaled or turned to fit. They miss their objects if the images were resized after
    labelling, or if the loader applies an EXIF orientation that the labelling tool ignored. Where only the stated size
    is wrong, mmdet 2 and the mask evaluator draw polygons on the wrong canvas, and boxes beyond it are dropped.

    A half turn or a mirror keeps the size. Such images are counted only if the file's quarter-turned ones all show
    that the labelling tool and the loader treat the orientation differently.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```image sample_configs/data/coco/images/003.jpg
    128 x 96
    ```

    ## Right

    ```image sample_configs/data/coco/images/003.jpg
    64 x 48
    ```
    """
    return merged(found for file, images in _with_images(job) for found in _sizes(file, images))


def _sizes(file: DetectionFile, images: Images) -> Iterator[Found]:
    stated, loader = file.facts.sizes, _stock_loader(file)
    if stated is None or (loader is None and not file.conventions.detection.has_no_pipeline):
        return
    is_turned = file.dataset is None or loader is None or trace_of(file.job, file.dataset).applies_exif
    loaded = images.upright_sizes if is_turned else images.sizes
    differs = (images.status == ImageStatus.OK) & (stated != loaded).any(axis=1)
    if file.reader in PARSED:
        differs &= stated.all(axis=1)
    for kind in ("no-size", "xml-size", "image-size", "repeated-image-id"):
        if kind in file.facts.defects:
            differs[file.facts.defects[kind].samples] = False
    by_exif = differs & (images.orientation >= 5) & (stated == loaded[:, ::-1]).all(axis=1)
    if by_exif.any():
        problem = _mismatch(file, by_exif, stated, loaded, _turned_alike(images, differs))
        yield (
            file,
            "exif",
            problem if loader is None else _blaming_orientation(problem, loader["color_type"], is_turned),
        )
    if (differs & ~by_exif).any():
        yield file, "size", _mismatch(file, differs & ~by_exif, stated, loaded)


def _turned_alike(images: Images, differs: Rows) -> Rows:
    """The images whose orientation keeps their size, unless another one was labelled as it is loaded."""
    is_turned = (images.status == ImageStatus.OK) & (images.orientation > 1) & ~differs
    would_show = (images.sizes != images.upright_sizes).any(axis=1)
    alike: Rows = is_turned & ~(is_turned & would_show).any()
    return alike


def _rows_of(file: DetectionFile, samples: Rows) -> Rows:
    """The rows of these samples, without those that are known to have no label."""
    return file.facts.rows_of(samples) & file.selected if file.part.labels else file.facts.rows_of(samples)


def _mismatch(
    file: DetectionFile, samples: Rows, stated: Sizes, loaded: Sizes, turned_alike: Rows | None = None
) -> Problem:
    """The problem of these samples' sizes. `turned_alike` is given where the EXIF orientation is the cause."""
    facts, rows = file.facts, _rows_of(file, samples)
    is_swapped = bool((stated == loaded[:, ::-1])[samples].all())
    harmed, otherwise = _harm(file, rows, stated, loaded, turned_alike is not None or not is_swapped)
    examples = [
        "{} is loaded as {} x {}, and stated as {} x {}".format(facts.images[at], *loaded[at], *stated[at])
        for at in first(samples)
    ]
    details = [listing(examples, int(samples.sum()))]
    if otherwise == MISPLACED and turned_alike is not None and turned_alike.any():
        harmed, more = harmed | _rows_of(file, turned_alike), int(turned_alike.sum())
        names = listing([facts.images[at] for at in first(turned_alike)], more)
        details.append(f"the annotations of {more:,} more, turned or mirrored to the same size, miss too: {names}")
    fault = "width and height are swapped" if is_swapped else "width and height are not the image's"
    problem = file.problem(
        severity_of_loss(facts.total(harmed), facts.total()),
        f"the stated {fault} for {int(samples.sum()):,} of {count(len(samples), 'image')} in {file.path}",
        details=details,
        otherwise=otherwise,
        help="write each image's real width and height, and check that its annotations are in those pixels",
    )
    draws_at_loaded_size = file.mask_loader is not None and not file.mask_loading.draws_at_stated_size
    if draws_at_loaded_size and (rows & _rle_of_stated_size(file)).any():
        problem = file.problem(
            "error", problem.summary, details=problem.details, otherwise=file.stops(), help=problem.help or ""
        )
    return replace(problem, evidence=file.evidence(rows))


def _rle_of_stated_size(file: DetectionFile) -> Rows:
    labels = file.part.labels
    rle = file.facts.flagged(Flag.RLE) & ~file.with_defect("rle-size")
    return rle & (labels.targets if labels else False)


def _harm(
    file: DetectionFile, rows: Rows, stated: Sizes, loaded: Sizes, may_be_misplaced: bool
) -> tuple[Rows, str | None]:
    """Which of these rows suffer, and how. The boxes tell whether they were drawn on an image of the stated size."""
    facts = file.facts
    assert facts.boxes is not None
    own_stated, own_loaded, ends = stated[facts.sample], loaded[facts.sample], facts.boxes[:, 2:] - SLACK_PIXELS
    matters = rows & (np.abs(own_stated - own_loaded) > SLACK_PIXELS).any(axis=1)
    fit_stated = np.asarray((ends <= own_stated).all(axis=1))
    leave_image = matters & fit_stated & (ends > own_loaded).any(axis=1)
    have_room = matters & (own_stated < own_loaded).any(axis=1)
    if leave_image.any() or (may_be_misplaced and have_room.any() and fit_stated[have_room].all()):
        return matters, MISPLACED
    if any(other.part.split == file.part.split and other.scored("segm").any() for other in detection_files(file.job)):
        return rows, "the evaluator draws their polygons at the stated size, so that no predicted mask matches"
    if file.mask_loader is not None and file.mask_loading.draws_at_stated_size:
        return matters, "their masks are drawn at the stated size, and are cut off or misplaced"
    image_filter = file.conventions.detection.image_filter
    drops_small_images = image_filter is None or bool(file.part.node.at(image_filter))
    if drops_small_images and file.part.split == "train" and not own_stated[rows].all():
        return rows & ~own_stated.all(axis=1), "the images are filtered out for being too small"
    dropped = rows & facts.flagged(Flag.OUTSIDE) & (file.reader == "coco")
    return dropped, "boxes beyond the stated size are dropped" if dropped.any() else None


def _blaming_orientation(problem: Problem, flag: Node, is_turned: bool) -> Problem:
    plain = "grayscale" if flag.value in GREY_FLAGS else "color"
    other = f"{plain}_ignore_orientation" if is_turned else plain
    cause = f"their EXIF orientation rotates them, which the loader {'applies' if is_turned else 'ignores'}"
    return replace(
        problem,
        details=[*problem.details, cause],
        help=f"if they were labelled as stated, set color_type={other!r} in LoadImageFromFile; else correct the sizes",
        related=[("the images are loaded here", flag)],
        fix=Fix({flag.path: other}),
    )

"""Boxes that are written in another convention than their format's, or that have no extent."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Flag, ImageStatus, Job, Problem, listing, rule

from .box_scales import SLACK_PIXELS, Placed, in_percent, on_larger_images, on_smaller_images
from .detection_files import (
    EXPORTS,
    LOSSES,
    PARSED,
    READERS,
    DetectionFile,
    Found,
    Rows,
    detection_files,
    first,
    merged,
)
from .shapes import shapes_off_scale

Boxes = NDArray[Any]
# Another convention is the explanation once this many boxes leave the image, and nearly all would fit under it.
TELLING_SHARE, TELLING_COUNT, FITTING_SHARE = 0.05, 3, 0.99
FAR_SHARE_OF_IMAGE, SUSPECT_SHARE_FAR = 0.1, 0.25
# What the four numbers may be in place of [x, y, width, height], and the corners that they then give.
CONVENTIONS: dict[str, Callable[[Boxes, Boxes], tuple[Boxes, Boxes]]] = {
    "[x1, y1, x2, y2]": lambda start, extent: (start, extent),
    "[centre x, centre y, width, height]": lambda start, extent: (start - extent / 2, start + extent / 2),
    "[y, x, height, width]": lambda start, extent: (start[:, ::-1], (start + extent)[:, ::-1]),
}
# The same for what a project's parser gives in place of [x1, y1, x2, y2].
PARSED_CONVENTIONS: dict[str, Callable[[Boxes, Boxes], tuple[Boxes, Boxes]]] = {
    "[x, y, width, height]": lambda start, end: (start, start + end),
    "[centre x, centre y, width, height]": lambda start, end: (start - end / 2, start + end / 2),
    "[y1, x1, y2, x2]": lambda start, end: (start[:, ::-1], end[:, ::-1]),
}
# The same for a YOLO line's numbers, in place of its centre and size.
YOLO_CONVENTIONS: dict[str, Callable[[Boxes, Boxes], tuple[Boxes, Boxes]]] = {
    "[x1, y1, x2, y2]": lambda centre, extent: (centre, extent),
    "[x, y, width, height]": lambda centre, extent: (centre, centre + extent),
}
FORMS = {
    "voc": "xmin, ymin, xmax, ymax = {}",
    "yolo": "the centre and size {}",
    **dict.fromkeys(["dota", "labelme", "cvat"], "its corners within [{}]"),
}


def _shown(file: DetectionFile, rows: Rows) -> str:
    """The first of these boxes, as their file writes them."""
    assert file.facts.boxes is not None
    boxes = file.facts.boxes[first(rows)].astype(float)
    boxes[:, 2:] -= 0 if file.has_corners else boxes[:, :2]
    if file.reader == "yolo" and file.facts.sizes is not None:
        sizes = np.tile(file.facts.sizes[file.facts.sample[first(rows)]], 2)
        boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / sizes
    written = (", ".join(f"{round(number, 3):g}" for number in box) for box in boxes.tolist())
    form = FORMS.get(file.reader, "[{}]")
    named = [f"{file.name(row)} has {form.format(box)}" for row, box in zip(first(rows), written)]
    return listing(named, file.facts.total(rows))


def _found(file: DetectionFile, kind: str, rows: Rows, problem: Problem) -> Found:
    return file, kind, replace(problem, details=[_shown(file, rows), *problem.details], evidence=file.evidence(rows))


def _judged(file: DetectionFile) -> Rows:
    """The rows that have a box and a label."""
    broken = file.with_defect("annotation-bbox", "xml-object")
    if file.reader in EXPORTS and file.facts.boxes is not None:
        broken |= np.isnan(file.facts.boxes[:, 0])
    return (file.selected if file.part.labels else file.listed) & ~broken & ~file.facts.flagged(Flag.IGNORE)


def _are_fractions(file: DetectionFile) -> Rows:
    """Which boxes hold nothing over 1. A loader of XML cuts such numbers to 0."""
    boxes, tiny = file.facts.boxes, np.flatnonzero(file.facts.flagged(Flag.TINY))
    assert boxes is not None
    if file.reader == "yolo":  # Its fractions have been turned into pixels.
        return file.rows(())
    start, end = boxes[tiny, :2], boxes[tiny, 2:]
    written = np.hstack([start, end if file.has_corners else end - start])
    is_fraction = ((written > -0.5) & (written <= 1.001)).all(axis=1)
    return file.rows(tiny[is_fraction & (file.reader == "voc" or written[:, 2:].all(axis=1))].tolist())


@rule("box-convention", explains=LOSSES, follows=["image-size-mismatch"], needs_data=True)
def box_convention(job: Job) -> Iterator[Problem]:
    """Boxes are fractions, percentages, corners or centres, or are in the pixels of an image of another size.

    ## Why it matters

    A COCO box is `[x, y, width, height]` in pixels, from its top left corner. Fractions are dropped for being under a
    pixel. Any other convention trains without a complaint, on the wrong regions. It shows in boxes that leave the
    image, and that would all fit if they were read the other way. YOLO labels are the opposite: a centre and a size,
    in fractions.

    Percentages, as Label Studio exports them, show in boxes that fill the top left 100 x 100 pixels of larger images.
    Boxes that were drawn on smaller copies keep to the top left too, and those of larger copies leave their images
    only by the right and the bottom.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [0.3, 0.1, 0.3, 0.4], "area": 1, "iscrowd": 0}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    files = [file for file in detection_files(job, *READERS, "dota", *PARSED) if not _expects_fractions(file)]
    checks = (_fractions, _overflowing, shapes_off_scale)
    return merged(found for file in files for check in checks for found in check(file))


def _expects_fractions(file: DetectionFile) -> bool:
    """Whether the loader multiplies a parser's boxes by the size of the image."""
    loader = file.step(*file.conventions.annotation_loaders)
    return file.reader in PARSED and loader is not None and bool(loader["denorm_bbox"])


def _fractions(file: DetectionFile) -> Iterator[Found]:
    rows = _are_fractions(file) & _judged(file)
    if rows.any():
        summary = f"the box is normalised to fractions of the image, not in pixels, in {file.share(rows)}"
        otherwise = "they shrink to a point" if file.has_corners else "they are dropped for being under a pixel"
        advice = "multiply them by the image's width and height"
        yield _found(file, "fractions", rows, file.problem(file.loss(rows), summary, otherwise=otherwise, help=advice))


def _overflowing(file: DetectionFile) -> Iterator[Found]:
    facts = file.facts
    image_sizes = _image_sizes(file)
    if facts.boxes is None or image_sizes is None:
        return
    judged = _judged(file) & file.facts.rows_of(np.asarray(image_sizes.all(axis=1)))
    total = facts.total(judged)
    if not total:
        return
    sizes, start, end = image_sizes.take(facts.sample, axis=0), facts.boxes[:, :2], facts.boxes[:, 2:]
    placed = Placed(file, judged, start, end, sizes)
    leaving = judged & ~_fit(start, end, sizes)
    if file.reader in PARSED:
        leaving |= judged & (end < start).any(axis=1) & ~_are_fractions(file)
    if facts.total(leaving) < max(TELLING_SHARE * total, TELLING_COUNT - 1):
        placed = placed._replace(judged=judged & ~leaving & ~facts.flagged(Flag.TINY))
        if scaled := in_percent(placed) or on_smaller_images(placed):
            yield _found(file, "scale", *scaled)
        return
    convention = _fitting_convention(file, judged, sizes)
    if convention:
        read_as, harm = "[x, y, width, height]", "reach outside their image"
        advice = 'convert each "bbox" to [x, y, width, height], from the top left corner'
        if file.reader in PARSED:
            read_as, harm = "[x1, y1, x2, y2]", "are reversed or reach outside their image"
            advice = "have the parser convert each box to [x1, y1, x2, y2]"
        elif file.reader == "yolo":
            read_as = "[centre x, centre y, width, height]"
            advice = "write each box as its centre and its size"
        problem = file.problem(
            "error" if facts.total(leaving) >= TELLING_COUNT else "warning",
            f"the boxes in {file.path} are {convention}, and are read as {read_as}",
            details=[f"read that way, {facts.total(leaving):,} of {total:,} {harm}"],
            otherwise="every box covers the wrong region",
            help=advice,
        )
        yield _found(file, "convention", leaving, problem)
        return
    if scaled := on_larger_images(placed, leaving):
        yield _found(file, "scale", *scaled)
        return
    margin = sizes * np.float32(FAR_SHARE_OF_IMAGE)
    far = leaving & ((start < -margin) | (end > sizes + margin)).any(axis=1)
    if facts.total(far) > SUSPECT_SHARE_FAR * total:
        summary = f"the box reaches far outside its image in {file.share(far)}"
        advice = "check that the boxes are in the pixels of these images, and not of larger ones"
        yield _found(
            file,
            "convention",
            far,
            file.problem("warning", summary, otherwise="they are clipped or dropped", help=advice),
        )


def _image_sizes(file: DetectionFile) -> NDArray[np.int32] | None:
    """The size of each image that its boxes can be held to, or zeros. A parser need not state the sizes."""
    if file.dataset is None:
        return None
    stated, images = file.facts.sizes, file.dataset.images
    if images is None:
        return stated
    is_read = (images.status == ImageStatus.OK)[:, None]
    if stated is None:
        return np.where(is_read, images.upright_sizes, 0)
    if file.reader in PARSED:
        stated = np.where(stated.all(axis=1, keepdims=True), stated, images.upright_sizes * is_read)
    is_trusted = ~is_read | (images.upright_sizes == stated).all(axis=1, keepdims=True)
    return np.where(is_trusted, stated, 0)


def _fitting_convention(file: DetectionFile, judged: Rows, sizes: NDArray[np.int32]) -> str | None:
    """The reading of a box's four numbers under which nearly all these boxes fit their images, or None."""
    facts = file.facts
    if file.reader in ("voc", "dota", "labelme", "cvat") or facts.boxes is None:
        return None
    start, extent = facts.boxes[:, :2], facts.boxes[:, 2:] - facts.boxes[:, :2]
    conventions, rest = (PARSED_CONVENTIONS, facts.boxes[:, 2:]) if file.reader in PARSED else (CONVENTIONS, extent)
    if file.reader == "yolo":
        conventions, start = YOLO_CONVENTIONS, start + extent / 2
    for name, corners in conventions.items():
        low, high = corners(start, rest)
        fitting = judged & _fit(low, high, sizes) & (high > low).all(axis=1)
        if facts.total(fitting) >= FITTING_SHARE * facts.total(judged):
            return name
    return None


def _fit(start: Boxes, end: Boxes, sizes: NDArray[np.int32]) -> Rows:
    fits = np.ones(len(start), bool)
    for axis in (0, 1):
        fits &= (start[:, axis] >= -SLACK_PIXELS) & (end[:, axis] - SLACK_PIXELS <= sizes[:, axis])
    return fits


@rule("box-degenerate", explains=LOSSES, follows=["image-size-mismatch"], needs_data=True)
def box_degenerate(job: Job) -> Iterator[Problem]:
    """A box has its corners reversed, or one that no loader drops has no size or lies outside its image.

    ## Why it matters

    The XML loader passes such a box on, as does a parser of your own. Box regression takes the logarithm of its width
    and height, so the loss becomes NaN or infinite on that image. The COCO loader drops a reversed box.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```

    ## Wrong

    ```xml sample_configs/data/voc/VOC2007/Annotations/001.xml
    <annotation><object><name>disc</name>
      <bndbox><xmin>20</xmin><ymin>6</ymin><xmax>3</xmax><ymax>23</ymax></bndbox>
    </object></annotation>
    ```

    ## Right

    ```xml sample_configs/data/voc/VOC2007/Annotations/001.xml
    <annotation><object><name>disc</name>
      <bndbox><xmin>3</xmin><ymin>6</ymin><xmax>20</xmax><ymax>23</ymax></bndbox>
    </object></annotation>
    ```
    """
    return merged(
        found for file in detection_files(job, "coco", "voc", *EXPORTS, *PARSED) for found in _degenerate(file)
    )


def _degenerate(file: DetectionFile) -> Iterator[Found]:
    boxes, is_xml = file.facts.boxes, file.reader == "voc"
    keeps_outside = file.reader in ("voc", "labelme", "cvat")
    rows = file.facts.flagged(Flag.TINY | Flag.OUTSIDE if keeps_outside else Flag.TINY)
    if boxes is None or not rows.any():
        return
    if file.reader in PARSED and any(problem.severity == "error" for _, _, problem in _overflowing(file)):
        return  # They are in another convention.
    rows &= _judged(file) & ~_are_fractions(file)
    inverted = rows & (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
    if inverted.any():
        fault = "xmin is over xmax, or ymin over ymax," if is_xml else "the box has a negative width or height"
        advice = "put the smaller coordinates first" if file.has_corners else "start at the top left corner"
        severity = "error" if _reaches_loss(file, inverted) else file.loss(inverted)
        problem = file.problem(
            severity, f"{fault} in {file.share(inverted)}", otherwise=_fate(file, inverted, "NaN"), help=advice
        )
        yield _found(file, "inverted", inverted, problem)
    empty = rows & ~inverted
    if file.reader in PARSED:  # They aren't cut to whole numbers, so a fraction of a pixel is still a size.
        empty &= ~(boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    if file.has_corners and empty.any():
        fault = "has zero size, or lies outside its image," if keeps_outside else "has no size"
        summary = f"the box {fault} in {file.share(empty)}"
        problem = file.problem(
            file.loss(empty), summary, otherwise=_fate(file, empty, "infinite"), help="correct or remove them"
        )
        yield _found(file, "empty", empty, problem)


def _reaches_loss(file: DetectionFile, rows: Rows) -> bool:
    """Whether any of these boxes is sure to be trained on as it is."""
    labels = file.part.labels
    if file.part.split != "train" or labels is None or not labels.exact or file.reader in EXPORTS:
        return False
    is_filtered = file.step(*file.conventions.detection.box_filter_steps) is not None
    return not is_filtered and bool(labels.targets[rows].any())


def _fate(file: DetectionFile, rows: Rows, loss: str) -> str:
    if _reaches_loss(file, rows):
        return f"the box loss can become {loss} on those images"
    return "they are never learned" if file.part.split == "train" else "no detection can match them"

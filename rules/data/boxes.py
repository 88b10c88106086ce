"""Boxes that are written in another convention than their format's, or that have no extent."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Flag, ImageStatus, Job, Problem, listing, rule

from .uses import LOSSES, Found, Rows, Use, first, merged, uses

Boxes = NDArray[Any]
SLACK_PIXELS = 2
# Another convention is the explanation once this many boxes leave the image, and nearly all would fit under it.
TELLING_SHARE, TELLING_COUNT, FITTING_SHARE = 0.05, 3, 0.99
FAR_SHARE_OF_IMAGE, SUSPECT_SHARE_FAR = 0.1, 0.25
# What the four numbers may be in place of [x, y, width, height], and the corners that they then give.
CONVENTIONS: dict[str, Callable[[Boxes, Boxes], tuple[Boxes, Boxes]]] = {
    "[x1, y1, x2, y2]": lambda start, extent: (start, extent),
    "[centre x, centre y, width, height]": lambda start, extent: (start - extent / 2, start + extent / 2),
    "[y, x, height, width]": lambda start, extent: (start[:, ::-1], (start + extent)[:, ::-1]),
}
BOX_FILTERS = ("FilterAnnotations", "YOLOv5RandomAffine")


def _shown(use: Use, rows: Rows) -> str:
    """The first of these boxes, as their file writes them."""
    assert use.facts.boxes is not None
    boxes = use.facts.boxes[first(rows)].astype(float)
    boxes[:, 2:] -= 0 if use.reader == "voc" else boxes[:, :2]
    written = (", ".join(f"{round(number, 3):g}" for number in box) for box in boxes.tolist())
    form = "xmin, ymin, xmax, ymax = {}" if use.reader == "voc" else "[{}]"
    named = [f"{use.name(row)} has {form.format(box)}" for row, box in zip(first(rows), written)]
    return listing(named, use.facts.total(rows))


def _found(use: Use, kind: str, rows: Rows, problem: Problem) -> Found:
    return use, kind, replace(problem, details=[_shown(use, rows), *problem.details], evidence=use.evidence(rows))


def _judged(use: Use) -> Rows:
    """The rows that have a box and a label."""
    broken = use.with_defect("annotation-bbox", "xml-object")
    return (use.selected if use.part.labels else use.listed) & ~broken & ~use.facts.flagged(Flag.IGNORE)


def _are_fractions(use: Use) -> Rows:
    """Which boxes hold nothing over 1. A loader of XML cuts such numbers to 0."""
    boxes, tiny = use.facts.boxes, np.flatnonzero(use.facts.flagged(Flag.TINY))
    assert boxes is not None
    start, end = boxes[tiny, :2], boxes[tiny, 2:]
    written = np.hstack([start, end if use.reader == "voc" else end - start])
    is_fraction = ((written > -0.5) & (written <= 1.001)).all(axis=1)
    return use.rows(tiny[is_fraction & (use.reader == "voc" or written[:, 2:].all(axis=1))].tolist())


@rule("box-convention", explains=LOSSES, follows=["image-size-mismatch"], needs_data=True)
def box_convention(job: Job) -> Iterator[Problem]:
    """Boxes are fractions of the image, corners or centres, where the format has something else.

    ## Why it matters

    A COCO box is `[x, y, width, height]` in pixels, from its top left corner. Fractions are dropped for being under a
    pixel. Any other convention trains without a complaint, on the wrong regions. It shows in boxes that leave the
    image, and that would all fit if they were read the other way.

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
    return merged(found for use in uses(job) for check in (_fractions, _overflowing) for found in check(use))


def _fractions(use: Use) -> Iterator[Found]:
    rows = _are_fractions(use) & _judged(use)
    if rows.any():
        summary = f"the box is normalised to fractions of the image, not in pixels, in {use.share(rows)}"
        otherwise = "they shrink to a point" if use.reader == "voc" else "they are dropped for being under a pixel"
        advice = "multiply them by the image's width and height"
        yield _found(use, "fractions", rows, use.problem(use.loss(rows), summary, [], otherwise, advice))


def _overflowing(use: Use) -> Iterator[Found]:
    facts = use.facts
    if use.dataset is None or facts.boxes is None or facts.sizes is None:
        return
    images = use.dataset.images
    trusted = facts.sizes.all(axis=1)
    if images is not None:
        trusted &= (images.status != ImageStatus.OK) | (images.upright_sizes == facts.sizes).all(axis=1)
    judged = _judged(use) & np.append(trusted, False)[facts.sample]
    total = facts.total(judged)
    if not total:
        return
    sizes, start, end = facts.sizes.take(facts.sample, axis=0), facts.boxes[:, :2], facts.boxes[:, 2:]
    leaving = judged & ~_fit(start, end, sizes)
    if facts.total(leaving) < max(TELLING_SHARE * total, TELLING_COUNT - 1):
        return
    for name, corners in CONVENTIONS.items() if use.reader != "voc" else ():
        low, high = corners(start, end - start)
        if facts.total(judged & _fit(low, high, sizes) & (high > low).all(axis=1)) >= FITTING_SHARE * total:
            problem = use.problem(
                "error" if facts.total(leaving) >= TELLING_COUNT else "warning",
                f"the boxes in {use.file} are {name}, and are read as [x, y, width, height]",
                [f"read that way, {facts.total(leaving):,} of {total:,} reach outside their image"],
                "every box covers the wrong region",
                'convert each "bbox" to [x, y, width, height], from the top left corner',
            )
            yield _found(use, "convention", leaving, problem)
            return
    margin = sizes * np.float32(FAR_SHARE_OF_IMAGE)
    far = leaving & ((start < -margin) | (end > sizes + margin)).any(axis=1)
    if facts.total(far) > SUSPECT_SHARE_FAR * total:
        summary = f"the box reaches far outside its image in {use.share(far)}"
        advice = "check that the boxes are in the pixels of these images, and not of larger ones"
        yield _found(use, "convention", far, use.problem("warning", summary, [], "they are clipped or dropped", advice))


def _fit(start: Boxes, end: Boxes, sizes: NDArray[np.int32]) -> Rows:
    inside = (start >= -SLACK_PIXELS) & (end - SLACK_PIXELS <= sizes)
    fits: Rows = inside[:, 0] & inside[:, 1]
    return fits


@rule("box-degenerate", explains=LOSSES, follows=["image-size-mismatch"], needs_data=True)
def box_degenerate(job: Job) -> Iterator[Problem]:
    """A box has its corners reversed, or an XML box has no size or lies outside its image.

    ## Why it matters

    The XML loader passes such a box on. Box regression takes the logarithm of its width and height, so the loss
    becomes NaN or infinite on that image. The COCO loader drops a reversed box.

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
    return merged(found for use in uses(job, "coco", "voc") for found in _degenerate(use))


def _degenerate(use: Use) -> Iterator[Found]:
    boxes, is_xml = use.facts.boxes, use.reader == "voc"
    rows = use.facts.flagged(Flag.TINY | Flag.OUTSIDE if is_xml else Flag.TINY)
    if boxes is None or not rows.any():
        return
    rows &= _judged(use) & ~_are_fractions(use)
    inverted = rows & (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
    if inverted.any():
        fault = "xmin is over xmax, or ymin over ymax," if is_xml else "the box has a negative width or height"
        advice = "put the smaller coordinates first" if is_xml else "start at the top left corner"
        severity = "error" if _reaches_loss(use, inverted) else use.loss(inverted)
        problem = use.problem(severity, f"{fault} in {use.share(inverted)}", [], _fate(use, inverted, "NaN"), advice)
        yield _found(use, "inverted", inverted, problem)
    empty = rows & ~inverted
    if is_xml and empty.any():
        summary = f"the box has zero size, or lies outside its image, in {use.share(empty)}"
        problem = use.problem(use.loss(empty), summary, [], _fate(use, empty, "infinite"), "correct or remove them")
        yield _found(use, "empty", empty, problem)


def _reaches_loss(use: Use, rows: Rows) -> bool:
    labels, is_filtered = use.part.labels, any(use.step(name) is not None for name in BOX_FILTERS)
    return bool(
        use.part.split == "train" and labels and labels.exact and not is_filtered and labels.targets[rows].any()
    )


def _fate(use: Use, rows: Rows, loss: str) -> str:
    if _reaches_loss(use, rows):
        return f"the box loss can become {loss} on those images"
    return "they are never learned" if use.part.split == "train" else "no detection can match them"

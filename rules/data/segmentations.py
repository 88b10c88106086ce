"""Polygons and RLE, where a pipeline loads masks or an evaluator scores them."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Flag, Job, Node, Problem, Severity, rule

from .uses import LOSSES, Found, Rows, Use, merged, uses

UNDECODABLE = ("short-polygon", "malformed-mask")
MISCOUNTED = ("long-rle", "short-rle", "blank-rle")
FORMS = "a mask is a list of polygons [[x1, y1, x2, y2, x3, y3, ...]], or RLE of the image's [height, width]"


def mask_loader(use: Use) -> Node | None:
    """The stock step that reads `segmentation`. In 2019 the dataset did that itself."""
    loader = use.step("LoadAnnotations")
    if loader is None and use.era == 1 and use.dataset:
        loader = use.part.node
    is_stock = loader is not None and (use.era == 1 or loader.is_stock)
    return loader if is_stock and loader is not None and loader["with_mask"] else None


def _loaded(use: Use, loader: Node | None) -> Rows:
    """The rows whose masks the loader reads. mmdet 3 reads those of crowds too."""
    labels = use.part.labels
    if loader is None or labels is None:
        return use.rows(())
    skips_crowds = use.era == 2 or loader.is_a("mmyolo.LoadAnnotations")
    return use.parsed & labels.loaded & ~(use.facts.flagged(Flag.CROWD) & skips_crowds)


def _scored(use: Use) -> Rows:
    labels = use.part.labels
    return labels.loaded if use.converts and labels and "segm" in use.metrics else use.scored("segm")


def _problem(use: Use, loaded: Rows, summary: str, details: list[str], advice: str) -> Problem:
    is_certain = not loaded.any() or bool(use.part.labels and use.part.labels.exact)
    return use.problem("error" if is_certain else "warning", summary, details, use.stops(bool(loaded.any())), advice)


@rule("segmentation-missing", explains=LOSSES, follows=["metric-unavailable"], needs_data=True)
def segmentation_missing(job: Job) -> Iterator[Problem]:
    """Masks are loaded or scored, and an annotation has no `segmentation`.

    ## Why it matters

    Box-only exports leave the field out or empty. With `with_mask=True` the loader raises `KeyError: 'mask'` at the
    first such annotation, and with `metric='segm'` the evaluator raises.

    ## Given

    ```json sample_configs/data/coco/boxes.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277},
                     {"id": 2, "image_id": 7, "category_id": 2, "bbox": [2, 22, 14, 14], "area": 225},
                     {"id": 3, "image_id": 7, "category_id": 3, "bbox": [42, 5, 16, 16], "area": 145}]}
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.ann_file = 'boxes.json'
    _base_.train_dataloader.dataset.pipeline[1].with_mask = True
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.ann_file = 'boxes.json'
    ```
    """
    return merged(found for use in uses(job, "coco") for found in _missing(use))


def _missing(use: Use) -> Iterator[Found]:
    loader, missing = mask_loader(use), use.facts.flagged(Flag.NO_SEGMENTATION)
    if not missing.any():
        return
    tolerates = loader is not None and loader.is_a("mmyolo.LoadAnnotations")
    loaded = missing & _loaded(use, None if tolerates else loader)
    rows = loaded | (missing & _scored(use))
    if rows.any():
        needs = f"{loader.key} has with_mask=True" if loader and loaded.any() else "the evaluator has metric='segm'"
        summary = f'"segmentation" is absent or empty in {use.share(rows)}'
        advice = "give them masks, or take them out"
        if missing.all():
            advice = "the file holds only boxes: export it with masks, or use a config without a mask head and 'segm'"
        yield use, "missing", _problem(use, loaded, summary, [f"first in {use.examples(rows)}", needs], advice)


@rule(
    "segmentation-malformed",
    explains=["annotations-lost"],
    follows=["metric-unavailable", "box-convention"],
    needs_data=True,
)
def segmentation_malformed(job: Job) -> Iterator[Problem]:
    """A polygon or RLE is one that the loader or the mask evaluator can't decode, or misreads.

    ## Why it matters

    mmdet 3's loader skips a polygon of under three points, and its evaluator raises on it after the first epoch. RLE
    whose counts, compressed or not, don't add up to its size makes the evaluator hang. The loader raises if they are
    too many, and fills the rest of the mask with noise if they are too few. Polygon-only pipelines can't take RLE at
    all. A polygon in fractions of the image gives an empty mask, and one at another scale, or with x and y swapped,
    misses its object.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.val_dataloader.dataset.pipeline[2].with_mask = True
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0,
                      "segmentation": [22, 4, 40, 4, 40, 22]}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    checks = (_undecodable, _miscounted, _not_polygons, _of_other_size, _normalised, _off_their_boxes)
    return merged(found for use in uses(job, "coco") for check in checks for found in check(use, mask_loader(use)))


def makes_bitmaps(loader: Node | None) -> bool:
    return loader is not None and loader["poly2mask"].value is not False


def _undecodable(use: Use, loader: Node | None) -> Iterator[Found]:
    kinds = (*UNDECODABLE, "text-polygon")
    if not any(kind in use.facts.defects for kind in kinds):
        return
    flagged, undecodable = use.facts.flagged, use.with_defect(*UNDECODABLE)
    if use.era < 3 and makes_bitmaps(loader):
        raises = undecodable
    elif makes_bitmaps(loader):
        raises = use.with_defect("malformed-mask") & ~flagged(Flag.BAD_SEGMENTATION)
    else:
        raises = use.with_defect("malformed-mask", "text-polygon") & ~flagged(Flag.BAD_SEGMENTATION | Flag.RLE)
    loaded = raises & _loaded(use, loader)
    rows = loaded | (undecodable & _scored(use))
    if rows.any():
        summary = f"the segmentation can't be decoded in {use.share(rows)}"
        yield use, "undecodable", _problem(use, loaded, summary, [use.examples(rows, *kinds)], f"correct them: {FORMS}")


def _miscounted(use: Use, loader: Node | None) -> Iterator[Found]:
    if not any(kind in use.facts.defects for kind in MISCOUNTED):
        return
    loaded, scored = _loaded(use, loader if makes_bitmaps(loader) else None), _scored(use)
    learned = loaded & (use.part.labels.targets if use.part.labels and use.part.split == "train" else False)
    raises, hangs = use.with_defect("long-rle") & loaded, use.with_defect("long-rle", "short-rle") & scored
    rows = raises | (use.with_defect(*MISCOUNTED) & (learned | scored))
    if not rows.any():
        return
    summary = f"the RLE's counts don't add up to its size in {use.share(rows)}"
    details, advice = [use.examples(rows, *MISCOUNTED)], 'encode each mask again, at the "size" that it states'
    if raises.any():
        problem = _problem(use, raises, summary, details, advice)
    elif hangs.any():
        problem = use.problem("error", summary, details, "the evaluator hangs when a predicted mask meets one", advice)
    else:
        harm = "the rest of each mask is whatever was in memory" if learned.any() else "no mask matches them"
        problem = use.problem(use.loss(rows), summary, details, harm, advice)
    yield use, "miscounted", problem


def _not_polygons(use: Use, loader: Node | None) -> Iterator[Found]:
    """mmdet 3's own loader ignores these, which is a loss and no crash."""
    if loader is None or makes_bitmaps(loader) or (use.era == 3 and not loader.is_a("mmyolo.LoadAnnotations")):
        return
    rows = use.facts.flagged(Flag.RLE if use.era == 3 else Flag.RLE | Flag.BAD_SEGMENTATION) & _loaded(use, loader)
    if rows.any():
        summary = f"the mask is RLE, or has no usable polygon, in {use.share(rows)}"
        details = [f"{loader.key} takes only polygons (poly2mask=False)", f"first in {use.examples(rows)}"]
        yield use, "polygons", _problem(use, rows, summary, details, "write them as polygons of three or more points")


def _of_other_size(use: Use, loader: Node | None) -> Iterator[Found]:
    if "rle-size" not in use.facts.defects:
        return
    differs, images = use.with_defect("rle-size"), use.dataset.images if use.dataset else None
    if images is not None:  # Where the file misstates the image's size, that is the fault.
        differs &= (images.upright_sizes == use.facts.sizes).all(axis=1)[use.facts.sample]
    loaded = differs & _loaded(use, loader if makes_bitmaps(loader) else None)
    rows = loaded | (differs & _scored(use))
    if rows.any():
        summary = f"the RLE has another size than its image in {use.share(rows)}"
        problem = _problem(use, loaded, summary, [use.examples(rows, "rle-size")], "encode them at the image's size")
        if not loaded.any():
            problem = use.problem(use.loss(rows), summary, problem.details, "no mask matches them", problem.help or "")
        yield use, "size", problem


def _normalised(use: Use, loader: Node | None) -> Iterator[Found]:
    """Where the box is in fractions too, that is reported."""
    if "normalised-polygon" not in use.facts.defects:
        return
    rows = use.with_defect("normalised-polygon") & ~use.facts.flagged(Flag.TINY) & (_loaded(use, loader) | _scored(use))
    if rows.any():
        summary = f"the polygon is normalised to fractions of the image, not in pixels, in {use.share(rows)}"
        details, advice = [use.examples(rows, "normalised-polygon")], "multiply them by the image's width and height"
        yield use, "normalised", use.problem(use.loss(rows), summary, details, "their masks are empty", advice)


def _off_their_boxes(use: Use, loader: Node | None) -> Iterator[Found]:
    rows = use.with_defect("polygon-off-box") & ~use.facts.flagged(Flag.TINY) & (_loaded(use, loader) | _scored(use))
    if rows.any():
        summary = f"the polygon lies away from its box in {use.share(rows)}"
        advice = "write both in the image's pixels: polygons as x1, y1, x2, y2, ..., and boxes as x, y, width, height"
        may_be_mended = (loader is not None and loader["mask2bbox"]) or not (use.part.labels and use.part.labels.exact)
        is_systematic = 2 * use.facts.total(rows) > use.facts.total()
        severity: Severity = "error" if is_systematic and not may_be_mended else "warning"
        details, harm = [use.examples(rows, "polygon-off-box")], "the masks or the boxes miss their objects"
        yield use, "off-box", use.problem(severity, summary, details, harm, advice)

"""Polygons and RLE, where a pipeline loads masks or an evaluator scores them."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Flag, Job, Problem, Severity, rule

from .detection_files import LOSSES, DetectionFile, Found, Rows, detection_files, merged

UNDECODABLE = ("short-polygon", "malformed-mask")
MISCOUNTED = ("long-rle", "short-rle", "blank-rle")
FORMS = "a mask is a list of polygons [[x1, y1, x2, y2, x3, y3, ...]], or RLE of the image's [height, width]"


def _loaded(file: DetectionFile) -> Rows:
    """The rows whose masks the loader reads."""
    labels = file.part.labels
    if file.mask_loader is None or labels is None:
        return file.rows(())
    rows = file.parsed & labels.loaded
    return rows & ~file.facts.flagged(Flag.CROWD) if file.mask_loading.skips_crowds else rows


def _drawn(file: DetectionFile) -> Rows:
    """The rows whose masks the loader turns into bitmaps."""
    return _loaded(file) & file.makes_bitmaps


def _scored(file: DetectionFile) -> Rows:
    """The rows whose masks the evaluator reads."""
    labels = file.part.labels
    return labels.loaded if file.converts and labels and "segm" in file.metrics else file.scored("segm")


def _problem(file: DetectionFile, loaded: Rows, summary: str, details: list[str], advice: str) -> Problem:
    """A fault that raises: in the loader for the `loaded` rows, and otherwise in the evaluator."""
    is_certain = not loaded.any() or bool(file.part.labels and file.part.labels.exact)
    return file.problem(
        "error" if is_certain else "warning",
        summary,
        details=details,
        otherwise=file.stops(bool(loaded.any())),
        help=advice,
    )


@rule("segmentation-missing", explains=LOSSES, follows=["metric-unavailable"], needs_data=True)
def segmentation_missing(job: Job) -> Iterator[Problem]:
    """Masks are loaded or scored, and an annotation has no `segmentation`.

    ## Why it matters

    Box-only exports leave the field out or empty. With `with_mask=True` the loader raises `KeyError: 'mask'` at the
    first such annotation, and with `metric='segm'` the evaluator raises.

    ## Given

    ```json sample_configs/data/coco/boxes.json
    {"images": [{"id": 1, "file_name": "001.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277},
                     {"id": 2, "image_id": 1, "category_id": 2, "bbox": [2, 22, 14, 14], "area": 225},
                     {"id": 3, "image_id": 1, "category_id": 3, "bbox": [42, 5, 16, 16], "area": 145}]}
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
    return merged(found for file in detection_files(job, "coco") for found in _missing(file))


def _missing(file: DetectionFile) -> Iterator[Found]:
    loader, missing = file.mask_loader, file.facts.flagged(Flag.NO_SEGMENTATION)
    if not missing.any():
        return
    loaded = missing & _loaded(file) & file.mask_loading.needs_segmentation
    rows = loaded | (missing & _scored(file))
    if rows.any():
        needs = f"{loader.key} has with_mask=True" if loader and loaded.any() else "the evaluator has metric='segm'"
        summary = f'"segmentation" is absent or empty in {file.share(rows)}'
        advice = "give them masks, or take them out"
        if missing.all():
            advice = "the file holds only boxes: export it with masks, or use a config without a mask head and 'segm'"
        yield file, "missing", _problem(file, loaded, summary, [f"first in {file.examples(rows)}", needs], advice)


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
    return merged(found for file in detection_files(job, "coco") for check in checks for found in check(file))


def _undecodable(file: DetectionFile) -> Iterator[Found]:
    kinds = (*UNDECODABLE, "text-polygon")
    if not any(kind in file.facts.defects for kind in kinds):
        return
    flagged, undecodable = file.facts.flagged, file.with_defect(*UNDECODABLE)
    if file.makes_bitmaps and not file.mask_loading.skips_bad_polygons:
        raises = undecodable
    elif file.makes_bitmaps:
        raises = file.with_defect("malformed-mask") & ~flagged(Flag.BAD_SEGMENTATION)
    else:
        raises = file.with_defect("malformed-mask", "text-polygon") & ~flagged(Flag.BAD_SEGMENTATION | Flag.RLE)
    loaded = raises & _loaded(file)
    rows = loaded | (undecodable & _scored(file))
    if rows.any():
        summary = f"the segmentation can't be decoded in {file.share(rows)}"
        yield (
            file,
            "undecodable",
            _problem(file, loaded, summary, [file.examples(rows, *kinds)], f"correct them: {FORMS}"),
        )


def _miscounted(file: DetectionFile) -> Iterator[Found]:
    if not any(kind in file.facts.defects for kind in MISCOUNTED):
        return
    loaded, scored = _drawn(file), _scored(file)
    learned = loaded & (file.part.labels.targets if file.part.labels and file.part.split == "train" else False)
    raises, hangs = file.with_defect("long-rle") & loaded, file.with_defect("long-rle", "short-rle") & scored
    rows = raises | (file.with_defect(*MISCOUNTED) & (learned | scored))
    if not rows.any():
        return
    summary = f"the RLE's counts don't add up to its size in {file.share(rows)}"
    details, advice = [file.examples(rows, *MISCOUNTED)], 'encode each mask again, at the "size" that it states'
    if raises.any():
        problem = _problem(file, raises, summary, details, advice)
    elif hangs.any():
        problem = file.problem(
            "error",
            summary,
            details=details,
            otherwise="the evaluator hangs when a predicted mask meets one",
            help=advice,
        )
    else:
        harm = "the rest of each mask is whatever was in memory" if learned.any() else "no mask matches them"
        problem = file.problem(file.loss(rows), summary, details=details, otherwise=harm, help=advice)
    yield file, "miscounted", problem


def _not_polygons(file: DetectionFile) -> Iterator[Found]:
    """Masks that make a loader of polygons raise. One that ignores them causes a loss, which other rules report."""
    loader, loading = file.mask_loader, file.mask_loading
    if loader is None or file.makes_bitmaps or not loading.raises_on_rle:
        return
    refused = Flag.RLE if loading.skips_bad_polygons else Flag.RLE | Flag.BAD_SEGMENTATION
    rows = file.facts.flagged(refused) & _loaded(file)
    if rows.any():
        summary = f"the mask is RLE, or has no usable polygon, in {file.share(rows)}"
        details = [f"{loader.key} takes only polygons (poly2mask=False)", f"first in {file.examples(rows)}"]
        yield file, "polygons", _problem(file, rows, summary, details, "write them as polygons of three or more points")


def _of_other_size(file: DetectionFile) -> Iterator[Found]:
    if "rle-size" not in file.facts.defects:
        return
    differs, images = file.with_defect("rle-size"), file.dataset.images if file.dataset else None
    if images is not None:  # Where the file misstates the image's size, that is the fault.
        differs &= (images.upright_sizes == file.facts.sizes).all(axis=1)[file.facts.sample]
    loaded = differs & _drawn(file)
    rows = loaded | (differs & _scored(file))
    if rows.any():
        summary = f"the RLE has another size than its image in {file.share(rows)}"
        problem = _problem(file, loaded, summary, [file.examples(rows, "rle-size")], "encode them at the image's size")
        if not loaded.any():
            problem = file.problem(
                file.loss(rows),
                summary,
                details=problem.details,
                otherwise="no mask matches them",
                help=problem.help or "",
            )
        yield file, "size", problem


def _normalised(file: DetectionFile) -> Iterator[Found]:
    """Polygons in fractions of the image. Where the box is in fractions too, `box-convention` reports that."""
    if "normalised-polygon" not in file.facts.defects:
        return
    rows = file.with_defect("normalised-polygon") & ~file.facts.flagged(Flag.TINY) & (_loaded(file) | _scored(file))
    if rows.any():
        summary = f"the polygon is normalised to fractions of the image, not in pixels, in {file.share(rows)}"
        details, advice = [file.examples(rows, "normalised-polygon")], "multiply them by the image's width and height"
        yield (
            file,
            "normalised",
            file.problem(file.loss(rows), summary, details=details, otherwise="their masks are empty", help=advice),
        )


def _off_their_boxes(file: DetectionFile) -> Iterator[Found]:
    rows = file.with_defect("polygon-off-box") & ~file.facts.flagged(Flag.TINY) & (_loaded(file) | _scored(file))
    if rows.any():
        summary = f"the polygon lies away from its box in {file.share(rows)}"
        advice = "write both in the image's pixels: polygons as x1, y1, x2, y2, ..., and boxes as x, y, width, height"
        loader = file.mask_loader
        may_be_mended = (loader is not None and loader["mask2bbox"]) or not (
            file.part.labels and file.part.labels.exact
        )
        is_systematic = 2 * file.facts.total(rows) > file.facts.total()
        severity: Severity = "error" if is_systematic and not may_be_mended else "warning"
        details, harm = [file.examples(rows, "polygon-off-box")], "the masks or the boxes miss their objects"
        yield file, "off-box", file.problem(severity, summary, details=details, otherwise=harm, help=advice)

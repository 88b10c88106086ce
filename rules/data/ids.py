"""Ids that repeat, that refer to nothing, or that the evaluator can't tell from "no match"."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Flag, Job, Problem, count, listing, quoted, rule

from ..common import severity_of_loss
from .detection_files import LOSSES, DetectionFile, Found, detection_files, merged


@rule("id-repeated", needs_data=True)
def id_repeated(job: Job) -> Iterator[Problem]:
    """Two annotations, or two images, of a COCO file have the same id.

    ## Why it matters

    It is the usual result of joining files. The dataset asserts that annotation ids are unique. Of two images with one
    id, the later gets the annotations of both.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48},
                {"id": 7, "file_name": "008.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    return merged(
        found for file in detection_files(job) for check in (_of_annotations, _of_images) for found in check(file)
    )


def _of_annotations(file: DetectionFile) -> Iterator[Found]:
    defect = file.facts.defects.get("repeated-id")
    if defect:
        rows, asserts = file.rows(defect.rows), _asserts_unique_ids(file)
        pairs = [f"{file.name(row)} is also in {image}" for row, image in zip(defect.rows, defect.examples)]
        problem = file.problem(
            "error" if asserts else file.loss(rows),
            f"the id of an earlier one is repeated by {file.share(rows)}",
            details=[listing(pairs, defect.count)],
            otherwise='the dataset raises "Annotation ids ... are not unique"' if asserts else "one stands in for both",
            help="give each annotation an id of its own",
        )
        yield file, "annotation", problem


def _asserts_unique_ids(file: DetectionFile) -> bool:
    definition = file.part.node.definition
    if file.dataset is None or definition is None or file.reader != "coco":
        return False
    detection = file.conventions.detection
    if detection.unique_ids_switch:
        return definition.attribute(detection.unique_ids_switch) is True
    return detection.asserts_unique_ids and not file.is_lvis


def _of_images(file: DetectionFile) -> Iterator[Found]:
    defect = file.facts.defects.get("repeated-image-id")
    if defect:
        problem = file.problem(
            severity_of_loss(defect.count, len(file.facts.images) + defect.count),
            f"the id of another image is repeated by {count(defect.count, 'image')} in {file.path}",
            details=[f"id {listing(defect.examples, defect.count)}"],
            otherwise="the earlier image is lost, and its annotations are put on the later one",
            help="give each image an id of its own, and update the annotations' image_id",
        )
        yield file, "image", problem


@rule("id-undeclared", explains=LOSSES, needs_data=True)
def id_undeclared(job: Job) -> Iterator[Problem]:
    """An annotation's `category_id` or `image_id` is the id of no category or image in its file.

    ## Why it matters

    The annotation is dropped without a message. `"1"` is not `1`. If the annotations count from 0 and the categories
    from 1, every other annotation gets the wrong class too.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 0, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    checks = (_unknown_categories, _unknown_images)
    return merged(
        found for file in detection_files(job, "coco", "coco_panoptic") for check in checks for found in check(file)
    )


def _unknown_categories(file: DetectionFile) -> Iterator[Found]:
    facts = file.facts
    declared = list(dict.fromkeys(value for value, _ in facts.categories))
    rows = file.listed & (facts.value >= len(declared))
    if not rows.any():
        return
    unknown = [facts.values[value] for value in np.unique(facts.value[rows]).tolist()]
    needs_category = file.reader == "coco_panoptic" or file.conventions.detection.needs_known_category
    raises = needs_category and (rows & file.parsed).any()
    problem = file.problem(
        "error" if raises else file.loss(rows),
        f"no category has the id {quoted(unknown)}, which is the category_id of {file.share(rows)}",
        details=[f"the categories' ids are {quoted(declared, 6) or 'none'}", f"first in {file.examples(rows)}"],
        otherwise=f"{file.stops()}: KeyError" if raises else "they are dropped",
        help=_advice_on_categories(file, declared, unknown),
    )
    yield file, "category", problem


def _advice_on_categories(file: DetectionFile, declared: list[int | str], unknown: list[int | str]) -> str:
    if set(map(str, unknown)) <= set(map(str, declared)):
        return "one side writes the ids as strings, and the other as numbers; make them all numbers"
    used = [file.facts.values[value] for value in np.unique(file.facts.value).tolist()]
    known = set(declared)
    for shift in (1, -1):
        if all(isinstance(value, int) and value + shift in known for value in used):
            return f"every category_id seems to be one too {'low' if shift > 0 else 'high'}; correct them all"
    return 'add the missing entries to "categories", or correct the annotations'


def _unknown_images(file: DetectionFile) -> Iterator[Found]:
    for kind, advice in (
        ("mistyped-image-id", "one side writes the ids as strings, and the other as numbers; make them agree"),
        ("unknown-image-id", 'add their images to "images", or remove the annotations'),
    ):
        if kind in file.facts.defects:
            rows = file.with_defect(kind)
            summary = f"no image has the image_id of {file.share(rows)}"
            details = [file.examples(rows, kind)]
            yield (
                file,
                kind,
                file.problem(file.loss(rows), summary, details=details, otherwise="they are dropped", help=advice),
            )


@rule("annotation-id-zero", needs_data=True)
def annotation_id_zero(job: Job) -> Iterator[Problem]:
    """An annotation that COCO evaluation scores has the id 0.

    ## Why it matters

    The evaluator writes 0 for "no match", so a correct detection of that object counts as a false positive. On a small
    validation set, the score drops visibly.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 0, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    return merged(found for file in detection_files(job, "coco") if file.metrics for found in _zero_id(file))


def _zero_id(file: DetectionFile) -> Iterator[Found]:
    facts = file.facts
    is_zero = np.array([value in (0, "0") for value in facts.written_ids]) if facts.ids is None else facts.ids == 0
    rows = is_zero & file.scored() & ~facts.flagged(Flag.CROWD)
    if rows.any():
        problem = file.problem(
            "warning",
            f'an annotation in {file.path} has the id 0, which COCO evaluation takes for "no match"',
            details=[f"it is {file.examples(rows)}, of {facts.total(file.scored()):,} that are scored"],
            otherwise="a correct detection of it counts as a false positive",
            help="number the annotations from 1",
        )
        yield file, "zero", problem

"""Ids that repeat, that refer to nothing, or that the evaluator can't tell from "no match"."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Flag, Job, Problem, count, listing, quoted, rule

from ..common import severity_of_loss
from .uses import LOSSES, Found, Use, merged, uses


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
    return merged(found for use in uses(job) for check in (_of_annotations, _of_images) for found in check(use))


def _of_annotations(use: Use) -> Iterator[Found]:
    defect = use.facts.defects.get("repeated-id")
    if defect:
        rows, asserts = use.rows(defect.rows), _asserts_unique_ids(use)
        pairs = [f"{use.name(row)} is also in {image}" for row, image in zip(defect.rows, defect.examples)]
        problem = use.problem(
            "error" if asserts else use.loss(rows),
            f"the id of an earlier one is repeated by {use.share(rows)}",
            [listing(pairs, defect.count)],
            'the dataset raises "Annotation ids ... are not unique"' if asserts else "one stands in for both",
            "give each annotation an id of its own",
        )
        yield use, "annotation", problem


def _asserts_unique_ids(use: Use) -> bool:
    definition = use.part.node.definition
    if use.dataset is None or definition is None or use.reader != "coco":
        return False
    return definition.attribute("ANN_ID_UNIQUE") is True if use.era == 3 else use.era == 2 and not use.is_lvis


def _of_images(use: Use) -> Iterator[Found]:
    defect = use.facts.defects.get("repeated-image-id")
    if defect:
        problem = use.problem(
            severity_of_loss(defect.count, len(use.facts.images) + defect.count),
            f"the id of another image is repeated by {count(defect.count, 'image')} in {use.file}",
            [f"id {listing(defect.examples, defect.count)}"],
            "the earlier image is lost, and its annotations are put on the later one",
            "give each image an id of its own, and update the annotations' image_id",
        )
        yield use, "image", problem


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
    return merged(found for use in uses(job, "coco", "coco_panoptic") for check in checks for found in check(use))


def _unknown_categories(use: Use) -> Iterator[Found]:
    facts = use.facts
    declared = list(dict.fromkeys(value for value, _ in facts.categories))
    rows = use.listed & (facts.value >= len(declared))
    if not rows.any():
        return
    unknown = [facts.values[value] for value in np.unique(facts.value[rows]).tolist()]
    raises = (use.reader == "coco_panoptic" or use.era == 1) and (rows & use.parsed).any()
    problem = use.problem(
        "error" if raises else use.loss(rows),
        f"no category has the id {quoted(unknown)}, which is the category_id of {use.share(rows)}",
        [f"the categories' ids are {quoted(declared, 6) or 'none'}", f"first in {use.examples(rows)}"],
        f"{use.stops()}: KeyError" if raises else "they are dropped",
        _advice_on_categories(use, declared, unknown),
    )
    yield use, "category", problem


def _advice_on_categories(use: Use, declared: list[int | str], unknown: list[int | str]) -> str:
    if set(map(str, unknown)) <= set(map(str, declared)):
        return "one side writes the ids as strings, and the other as numbers; make them all numbers"
    used = [use.facts.values[value] for value in np.unique(use.facts.value).tolist()]
    for shift in (1, -1):
        if all(isinstance(value, int) and value + shift in declared for value in used):
            return f"every category_id seems to be one too {'low' if shift > 0 else 'high'}; correct them all"
    return 'add the missing entries to "categories", or correct the annotations'


def _unknown_images(use: Use) -> Iterator[Found]:
    for kind, advice in (
        ("mistyped-image-id", "one side writes the ids as strings, and the other as numbers; make them agree"),
        ("unknown-image-id", 'add their images to "images", or remove the annotations'),
    ):
        if kind in use.facts.defects:
            rows = use.with_defect(kind)
            summary = f"no image has the image_id of {use.share(rows)}"
            yield (
                use,
                kind,
                use.problem(use.loss(rows), summary, [use.examples(rows, kind)], "they are dropped", advice),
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
    return merged(found for use in uses(job, "coco") if use.metrics for found in _zero_id(use))


def _zero_id(use: Use) -> Iterator[Found]:
    facts = use.facts
    is_zero = np.array([value in (0, "0") for value in facts.written_ids]) if facts.ids is None else facts.ids == 0
    rows = is_zero & use.scored() & ~facts.flagged(Flag.CROWD)
    if rows.any():
        problem = use.problem(
            "warning",
            f'an annotation in {use.file} has the id 0, which COCO evaluation takes for "no match"',
            [f"it is {use.examples(rows)}, of {facts.total(use.scored()):,} that are scored"],
            "a correct detection of it counts as a false positive",
            "number the annotations from 1",
        )
        yield use, "zero", problem

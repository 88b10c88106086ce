from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Job, Problem, listing, rule

from ..shared.copies import weight_of
from .detection_files import PARSED, READERS, DetectionFile, Found, Rows, detection_files, first, merged

Positions = NDArray[np.intp]
# Two panoptic segments never overlap, even where their boxes are equal.
FORMATS = (*(reader for reader in READERS if reader != "coco_panoptic"), *PARSED, "dota", "box_list")
CAUSES = ["id-repeated", "category-repeated", "box-convention", "box-degenerate", "annotation-field-invalid"]
# In pixels. Smaller boxes may differ by most of their area, and still round to the same corners.
SMALLEST_SIDE = 2
MIXERS, SIEVE = np.sqrt([2, 3, 5, 7]), 1 << 22


@rule("box-repeated", follows=CAUSES, needs_data=True)
def box_repeated(job: Job) -> Iterator[Problem]:
    """An image has the same box twice, to the nearest pixel, with the same class or with another.

    ## Why it matters

    It is the usual result of merging two exports. A detection matches only one of the two, so the other counts as
    missed: with every box twice, a perfect detector scores 0.5. With two classes, most heads learn only one of them at
    that place. It is a warning above 1% of the file's boxes, and otherwise a note.

    In YOLO, LabelMe, CVAT and DOTA files, two different polygons with one box around them are two objects.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```

    ## Wrong

    ```xml sample_configs/data/voc/VOC2007/Annotations/007.xml
    <annotation>
      <size><width>64</width><height>48</height></size>
      <object><name>disc</name><bndbox><xmin>23</xmin><ymin>5</ymin><xmax>41</xmax><ymax>23</ymax></bndbox></object>
      <object><name>disc</name><bndbox><xmin>23</xmin><ymin>5</ymin><xmax>41</xmax><ymax>23</ymax></bndbox></object>
    </annotation>
    ```

    ## Right

    ```xml sample_configs/data/voc/VOC2007/Annotations/007.xml
    <annotation>
      <size><width>64</width><height>48</height></size>
      <object><name>disc</name><bndbox><xmin>23</xmin><ymin>5</ymin><xmax>41</xmax><ymax>23</ymax></bndbox></object>
    </annotation>
    ```
    """
    found = [found for file in detection_files(job, *FORMATS) for found in _repeated(file)]
    return merged(sorted(found, key=lambda one: one[2].severity != "warning"))


def _repeated(file: DetectionFile) -> Iterator[Found]:
    later, earlier = _equal_boxes(file)
    is_same_class = file.facts.value[later] == file.facts.value[earlier]
    for pairs, is_twice in ((is_same_class, True), (~is_same_class, False)):
        if pairs.any():
            rows = file.rows(later[pairs].tolist())
            twin_of = dict(zip(later[pairs].tolist(), earlier[pairs].tolist()))
            problem = _twice(file, rows, twin_of) if is_twice else _two_classes(file, rows, twin_of)
            yield file, is_twice, replace(problem, evidence=file.evidence(rows))


def _equal_boxes(file: DetectionFile) -> tuple[Positions, Positions]:
    """Each row that has the box of another in its image, and that other: one of its own class, if there is one."""
    facts, labels = file.facts, file.part.labels
    assert facts.boxes is not None
    rows = _may_repeat(facts.boxes, facts.sample)
    sides = facts.boxes[rows, 2:] - facts.boxes[rows, :2]
    is_learned = (labels.targets if labels else file.listed)[rows]
    rows = rows[is_learned & np.isfinite(sides).all(axis=1) & (sides >= SMALLEST_SIDE).all(axis=1)]
    outlines = facts.boxes if facts.corners is None else facts.corners.reshape(-1, 8)
    shapes = np.column_stack([facts.sample[rows], np.rint(outlines[rows])])
    if facts.outlines is not None:
        shapes = np.column_stack([shapes, _told_apart(shapes, facts.outlines[rows])])
    order = np.lexsort([facts.value[rows], *shapes.T])
    rows, shapes = rows[order], shapes[order]
    is_repeat = (shapes[1:] == shapes[:-1]).all(axis=1)
    return rows[1:][is_repeat], rows[:-1][is_repeat]


def _told_apart(boxes: NDArray[np.float64], outlines: NDArray[np.int64]) -> Positions:
    """Small numbers that differ where polygons do. A bare box may be a copy of any polygon that fills it."""
    place = np.unique(boxes, axis=0, return_inverse=True)[1].ravel()
    has_bare_box = np.bincount(place, outlines == 0)[place] > 0
    return np.where(has_bare_box, -1, np.unique(outlines, return_inverse=True)[1])


def _may_repeat(boxes: NDArray[np.float32], sample: NDArray[np.int32]) -> Positions:
    """The rows that have an equal in their image, and a few others. One number a box sorts far faster than five."""
    keys = sample.astype(np.float64)
    with np.errstate(invalid="ignore"):
        for column, mixer in zip(boxes.T, MIXERS):
            keys += np.multiply(np.rint(column), mixer, dtype=np.float64)
    ordered = np.sort(keys)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(twice):
        return np.zeros(0, np.intp)
    sieve = np.zeros(SIEVE, bool)
    sieve[twice.view(np.int64) & (SIEVE - 1)] = True
    return np.flatnonzero(sieve[keys.view(np.int64) & (SIEVE - 1)])


def _twice(file: DetectionFile, rows: Rows, twin_of: dict[int, int]) -> Problem:
    pairs = [f"{file.name(row)} repeats {file.name(twin_of[row])}" for row in first(rows)]
    is_trained = file.part.split == "train"
    return file.problem(
        weight_of(len(twin_of), file.facts.total()),
        f"an identical box of the same class is listed twice by {file.share(rows)}",
        details=[listing(pairs, len(twin_of))],
        otherwise="the model is taught two objects where there is one"
        if is_trained
        else "a detection matches only one of the two, so the other counts as missed",
        help="keep one of each",
    )


def _two_classes(file: DetectionFile, rows: Rows, twin_of: dict[int, int]) -> Problem:
    names = dict(file.facts.categories)

    def labelled(row: int) -> str:
        value = file.facts.values[file.facts.value[row]]
        return f"{file.name(row)} is {names.get(value, value)!r}"

    pairs = [f"{labelled(twin_of[row])} where {labelled(row)}" for row in first(rows)]
    return file.problem(
        weight_of(len(twin_of), file.facts.total()),
        f"the same box is given a second, conflicting class by {file.share(rows)}",
        details=[listing(pairs, len(twin_of))],
        otherwise="a detector that gives each object one class can be right about only one of them",
        help="keep the right one, or ignore this rule if an object is meant to have several classes",
    )

from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Job, Node, Objects, Problem, rule

from ..shared.objects import MISPLACED_BOXES, as_one, followed, problem_of, telling_share

LEAST_SIDE = 3
SPLIT_SHARE, CLASS_SHARE = 0.1, 0.5


@rule("objects-too-small", follows=MISPLACED_BOXES, needs_data=True)
def objects_too_small(job: Job) -> Iterator[Problem]:
    """The pipeline shrinks many objects to a pixel or two.

    ## Why it matters

    The stock pipelines fit every image to 640 or 1333 px. An object of 8 px in an image of 4000 x 3000 then reaches
    the model at about 1 px, where nothing of it is left to learn or to find, and the job runs on without a word.

    An object counts if the square root of its area is under 3 px at the usual draw of each random step. The rule
    reports once that is so for over a tenth of a split, or for over half of a class that isn't rare.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    _base_.train_dataloader.dataset.pipeline[2].scale = (6, 6)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    problems = []
    for objects, magnification in followed(job):
        growth = magnification.usual.prod(axis=1).astype(np.float32)
        least_area = np.where(growth < 1, LEAST_SIDE**2 / growth, 0)
        rows = objects.counted & (objects.widths * objects.heights < least_area.take(objects.group))
        share = telling_share(objects, rows, SPLIT_SHARE, CLASS_SHARE)
        if share:
            problem = problem_of(
                objects,
                magnification,
                rows,
                f"the pipeline resizes {share} to under {LEAST_SIDE} px",
                at=_last_scaling(objects),
                otherwise="too little of them is left to learn or to find",
                help="resize to a larger scale, or cut the images into tiles",
            )
            problems.append(problem)
    return as_one(problems)


def _last_scaling(objects: Objects) -> Node:
    """Returns the last resize, or else the mosaic, or else the whole pipeline."""
    steps = objects.trace.with_role("resize")[-1:] or objects.trace.with_role("mix")[:1]
    return steps[0].node if steps else objects.trace.node

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from cfglint.plugin import Job, Problem, rule

from ..shared.objects import MISPLACED_BOXES, as_one, followed, model_settings, problem_of, telling_share

SPLIT_SHARE, CLASS_SHARE = 1 / 3, 0.9


@rule("objects-unmatched", follows=[*MISPLACED_BOXES, "objects-too-small"], needs_data=True)
def objects_unmatched(job: Job) -> Iterator[Problem]:
    """Many training objects, once resized, have a size or a shape that none of the head's anchors or points can match.

    ## Why it matters

    An object that gets no anchor is learned as background. The stock RPN's least anchor is 32 px and needs an IoU of
    0.3, so it never proposes for an object under 18 px. YOLOv5 and YOLOv7 need both sides within 4 times an anchor's.
    FCOS, ATSS, GFL, TOOD, RTMDet, YOLOv6, YOLOv8 and PP-YOLOE learn from the points inside a box, which are 8 px apart.

    An object counts if it is missed at the least, the usual and the largest size that the pipeline gives it. COCO has
    some too, so the rule reports only over a third of a split, or over nine tenths of a class that isn't rare.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.train_cfg.rpn.assigner.min_pos_iou = 0.3
    _base_.model.rpn_head.anchor_generator.scales = [16]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.train_cfg.rpn.assigner.min_pos_iou = 0.3
    ```
    """
    matcher = job.framework.description.network.heads.matcher(job.config["model"], model_settings(job, "train_cfg"))
    if matcher is None:
        return
    problems = []
    for objects, magnification in followed(job):
        if not objects.trace.is_training or objects.trace.hook is not None:
            continue
        rows = objects.counted & matcher.misses(*objects.resized(magnification.most))
        for factors in (magnification.usual, magnification.least):
            if not np.array_equal(factors, magnification.most):
                left = np.flatnonzero(rows)
                rows[left] = matcher.misses(*objects.resized(factors, left))
        share = telling_share(objects, rows, SPLIT_SHARE, CLASS_SHARE)
        if share:
            problem = problem_of(
                objects,
                magnification,
                rows,
                f"{share} {matcher.fault}",
                at=matcher.key,
                otherwise="they are learned as background, and seldom found",
                help=f"{matcher.advice}, or resize the images to another scale",
            )
            problems.append(replace(problem, details=[*problem.details, matcher.reason]))
    yield from as_one(problems)

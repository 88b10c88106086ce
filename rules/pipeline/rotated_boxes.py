from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, rule

from ..common import is_needed, split_word
from .pipelines import conventions_of


@rule("rotated-boxes-unsupported")
def rotated_boxes_unsupported(job: Job) -> Iterator[Problem]:
    """A step for upright boxes is in the pipeline of a dataset whose boxes are rotated.

    ## Why it matters

    In mmrotate 0.3, mmdet's `Resize`, `RandomFlip` and `RandomCrop` raise on boxes of five numbers. In mmrotate 1,
    `LoadAnnotations` needs `box_type='qbox'` to read polygons. The errors speak only of shapes.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/oriented_rcnn.py'
    data = dict(train=dict(pipeline=[
        dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='Resize', img_scale=(64, 64)),
        dict(type='DefaultFormatBundle'), dict(type='Collect', keys=['img', 'gt_bboxes', 'gt_labels'])]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/oriented_rcnn.py'
    ```
    """
    for dataset in job.datasets:
        for key, remedy in conventions_of(job).box_faults(dataset):
            assert key.parent is not None
            yield Problem(
                "error" if is_needed(job, dataset) else "warning",
                f"{key.parent.type} takes upright boxes, but those of the {split_word(dataset)} dataset are rotated",
                at=key,
                otherwise="the pipeline raises on the first image that has objects",
                help=f"set {key.path[-1]}={remedy!r}",
                fix=Fix({key.path: remedy}),
            )

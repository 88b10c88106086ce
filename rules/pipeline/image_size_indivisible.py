from __future__ import annotations

import math
from typing import Iterator

from cfglint.plugin import Job, Problem, Trace, rule

from .pipelines import conventions_of, known_traces, name_of

FINEST_STRIDE = 8


@rule("image-size-indivisible")
def image_size_indivisible(job: Job) -> Iterator[Problem]:
    """A YOLO or RTMDet neck is given images whose sides aren't multiples of its largest stride.

    ## Why it matters

    The neck doubles a coarse feature map and joins it to the next finer one. If halving had to round, the two differ
    by a pixel, and the batch raises "Sizes of tensors must match".

    ## Given

    ```python base.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(
        data_preprocessor=dict(pad_size_divisor=1),
        backbone=dict(out_indices=(1, 2, 3)),
        neck=dict(_delete_=True, type='YOLOXPAFPN', in_channels=[16, 32, 64], out_channels=16),
        bbox_head=dict(anchor_generator=dict(strides=[8, 16, 32])))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='Pad', size=(100, 100)))
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='Pad', size=(128, 128)))
    ```
    """
    neck = job.config["model"]["neck"]
    levels = len(list(neck["in_channels"]))
    if levels < 3 or not neck.is_upstream or not neck.is_a(*conventions_of(job).inputs.doubling_necks):
        return
    coarsening = 2 ** (levels - 1)
    stride = FINEST_STRIDE * coarsening
    for trace in known_traces(job):
        padded_size = trace.preprocessor.after.size
        is_sized_by_batch = not trace.is_training and trace.dataset.node["batch_shapes_cfg"]
        if padded_size is None or is_sized_by_batch:
            continue
        sides = [side for axis, side in enumerate(padded_size) if _may_be_reached(trace, axis)]
        finest_map = [math.ceil(side / FINEST_STRIDE) for side in sides]
        if any(side % coarsening for side in finest_map):
            yield Problem(
                "error",
                f"{name_of(trace)} makes images of {trace.end.size}, which {neck.type} can't halve to stride {stride}",
                at=trace.end.size_key,
                otherwise='its first batch raises "Sizes of tensors must match"',
                help=f"use multiples of {stride}",
            )


def _may_be_reached(trace: Trace, axis: int) -> bool:
    """Returns whether any image may end with the configured width (0) or height (1). A `Pad` leaves a larger one."""
    shapes, size = trace.end.shapes, trace.end.size
    return shapes is None or size is None or bool((shapes.image[:, axis] == size[axis]).any())

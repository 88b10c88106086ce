"""Losses that don't suit the head that they are given to."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, rule

from ..common import in_each, is_left_over
from ..shared.detectors import parts


@rule("overlap-loss-on-offsets")
def overlap_loss_on_offsets(job: Job) -> Iterator[Problem]:
    """An IoU loss is given encoded offsets, since its head lacks `reg_decoded_bbox=True`.

    ## Why it matters

    Anchor heads and RoI heads regress offsets from a prior box, and pass those to `loss_bbox`. An IoU loss reads them
    as corners. Nothing raises, and the boxes never learn to fit.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(loss_bbox=dict(type='GIoULoss')))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(loss_bbox=dict(type='GIoULoss'), reg_decoded_bbox=True))
    ```
    """
    losses = job.framework.description.network.box_losses
    heads = [
        head
        for head in parts(job, *losses.offset_heads)
        if head.type in losses.offset_heads
        and head.is_upstream
        and head["loss_bbox"].type in losses.overlap
        and head["reg_decoded_bbox"].value is False
    ]
    if heads:
        is_stale = all(is_left_over(head["reg_decoded_bbox"], head["loss_bbox"]["type"]) for head in heads)
        yield Problem(
            "error",
            f"{heads[0].type} gives {heads[0]['loss_bbox'].type} encoded offsets, where it needs boxes",
            at=heads[0]["reg_decoded_bbox"],
            otherwise="the loss takes the offsets for corners, and the boxes never learn to fit",
            help="set reg_decoded_bbox=True" + in_each(len(heads), "heads") + ("" if is_stale else ", or use L1Loss"),
            fix=Fix({head["reg_decoded_bbox"].path: True for head in heads}, safe=is_stale),
            silent=True,
        )


@rule("loss-activation-unsupported")
def loss_activation_unsupported(job: Job) -> Iterator[Problem]:
    """A detector's class loss has a `use_sigmoid` that it doesn't support.

    ## Why it matters

    Changing only a loss's `type` keeps the base's `use_sigmoid`. The focal losses assert that it is true, and
    `SeesawLoss` that it is false.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(loss_cls=dict(use_sigmoid=False)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    asserted = job.framework.description.network.box_losses.use_sigmoid
    for loss in parts(job, *asserted):
        given, required = loss["use_sigmoid"], asserted.get(loss.type or "")
        if loss.is_upstream and required is not None and given.value is (not required):
            is_stale = is_left_over(given, loss["type"])
            yield Problem(
                "error",
                f"{loss.type} doesn't support use_sigmoid={given.value}",
                at=given,
                otherwise="it fails an assertion when the model is built",
                help=f"set use_sigmoid={required}"
                + ("" if is_stale else ", or use CrossEntropyLoss, which takes both"),
                fix=Fix({given.path: required}, safe=is_stale),
            )

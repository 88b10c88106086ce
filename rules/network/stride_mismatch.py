"""Whether the strides that the heads are told are those of the features."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, network_of, rule

from .mismatch import giver_name


@rule("stride-mismatch", follows=["feature-shape-mismatch"])
def stride_mismatch(job: Job) -> Iterator[Problem]:
    """A head's or RoI extractor's first stride isn't that of the first feature map that it gets.

    ## Why it matters

    The strides place anchors and RoIs on the image. After a change to the backbone's `out_indices` or the neck's
    `start_level`, the old ones put every box at a place that its features don't show. Nothing raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(anchor_generator=dict(strides=[4, 8])))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(anchor_generator=dict(strides=[8, 16])))
    ```
    """
    network = network_of(job)
    if network.features is None or network.features.strides is None:
        return
    real, giver = network.features.strides[0], giver_name(network.features)
    wrong = [strides.key for strides in network.stride_lists if strides.key[0].get(int) not in (None, real)]
    if wrong:
        yield Problem(
            "warning",
            f"{wrong[0].key} starts at {wrong[0].value[0]}, but the {giver}'s first level has a stride of {real}",
            at=wrong[0],
            details=[f"so does {place.key}" for place in wrong[1:]],
            otherwise="boxes are matched with features from another part of the image",
            help=f"start the strides at {real}, or change the backbone's out_indices or the neck's start_level",
        )

from __future__ import annotations

import math
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.detectors import PYRAMIDS, RESNETS, dense_heads, is_exactly, whole_numbers
from .widths import backbone_output, neck_output

STEM_STRIDE = 4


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
    model = job.config["model"]
    real = _first_stride(model["backbone"], model["neck"]) if model.is_stock else None
    if real is None:
        return
    places = [
        head["strides"] if head.is_a("FCOSHead") else head["anchor_generator"]["strides"] for head in dense_heads(model)
    ]
    places += [node["featmap_strides"] for node in model["roi_head"]["bbox_roi_extractor"].each()]
    places += [head["head_module"]["featmap_strides"] for head in dense_heads(model)]
    wrong = [place for place in places if (whole_numbers(place) or [real])[0] != real]
    if wrong:
        yield Problem(
            "warning",
            f"{wrong[0].key} starts at {wrong[0].value[0]}, but the neck's first level has a stride of {real}",
            at=wrong[0],
            details=[f"so does {place.key}" for place in wrong[1:]],
            otherwise="boxes are matched with features from another part of the image",
            help=f"start the strides at {real}, or change the backbone's out_indices or the neck's start_level",
        )


def _first_stride(backbone: Node, neck: Node) -> int | None:
    """A YOLO backbone halves the image in its stem and in each stage. Some necks drop its finest level."""
    steps, stages = whole_numbers(backbone["strides"]), sorted(whole_numbers(backbone["out_indices"]) or ())
    first, given = neck["start_level"].get(int), neck_output(neck)
    if given and backbone_output(backbone):
        return int(2 ** (stages[0] + 1)) if len(stages) == len(given.unscaled) else None
    is_known = is_exactly(backbone, *RESNETS) and is_exactly(neck, *PYRAMIDS)
    if not is_known or not steps or first is None or first >= len(stages):
        return None
    return STEM_STRIDE * math.prod(steps[: stages[first] + 1])

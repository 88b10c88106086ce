"""Whether a linear head is built for the features that it gets."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Joint, Problem, network_of, rule

from ..common import is_left_over
from .mismatch import or_change

RAISES = "the first batch raises in the head's linear layer"


@rule("head-input-mismatch")
def head_input_mismatch(job: Job) -> Iterator[Problem]:
    """A classifier's linear head doesn't fit the features that it gets: another width, or a map that nothing pools.

    ## Why it matters

    Changing `depth` from 18 to 50 makes the features four times as wide, and the head's `in_channels` doesn't follow.
    The first batch stops with "mat1 and mat2 shapes cannot be multiplied".

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50), head=dict(in_channels=256))
    ```
    """
    neck = job.config["model"]["neck"]
    for joint in network_of(job).joints:
        if not joint.taken.needs_vectors:
            continue
        if joint.given.is_pooled and not joint.fits():
            yield _other_width(joint)
        elif not joint.given.is_pooled and neck.value is None:
            head, backbone = joint.taken.widths.part, joint.given.widths.part
            yield Problem(
                "error",
                f"{head.type} takes a vector, but {backbone.type} gives a feature map and there is no neck",
                at=neck,
                otherwise=RAISES,
                help=f"set neck=dict(type={job.framework.description.network.features.pooling_neck!r})",
            )


def _other_width(joint: Joint) -> Problem:
    head, key, width = joint.taken.widths.part, joint.taken.widths.key, joint.arriving()[0]
    is_stale = is_left_over(key, *joint.given.set_by)
    problem = Problem(
        "error",
        f"{head.type} has in_channels={key.value}, but {joint.given.widths.part.type} gives {width} channels",
        at=key,
        otherwise=RAISES,
        help=f"set in_channels={width}",
        fix=Fix({key.path: width}, safe=is_stale),
    )
    return or_change(problem, joint.given.set_by)

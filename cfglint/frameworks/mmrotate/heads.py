"""The parts of a rotated detector that hold a class count."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

from ...config.node import Node
from ...model.job import Head, Job
from ..mmdet import heads as mmdet_heads
from ..mmdet import links as mmdet_links

# mmrotate 0.3 has copies of mmdet's heads, where 1.x derives from them.
BOX_HEADS = ("RotatedBBoxHead", "GVBBoxHead")
DENSE_HEADS = ("RotatedAnchorHead", "RotatedRepPointsHead", "SAMRepPointsHead", "OrientedRepPointsHead")
REFINING_KEYS = ("odm_head", "refine_heads", "bbox_head_refine")


def find_heads(job: Job) -> Iterator[Head]:
    """A count that is too large matters only in the head that predicts, which is the last of any that refine."""
    model = job.config["model"]
    found = {head.node: head for head in mmdet_heads.find_heads(job)}
    for node in model.walk():
        if node.is_a(*BOX_HEADS, *DENSE_HEADS) and "rpn_head" not in node.path:
            found[node] = _own_head(job, node)
    refining = [node for key in REFINING_KEYS for node in model[key].each()]
    for node in filter(found.__contains__, model.walk()):
        predicts = not refining or node == refining[-1]
        yield found[node] if predicts else replace(found[node], when_larger=None)


def _own_head(job: Job, node: Node) -> Head:
    count = node["num_classes"]
    when_larger = mmdet_heads.when_larger_than_due(job, count)
    head = Head(node, count, when_larger=when_larger, when_smaller=mmdet_heads.AS_BACKGROUND)
    classes, loss = count.get(int), node["loss_cls"]
    if classes is None or not node.is_a(*BOX_HEADS) or loss.type != "CrossEntropyLoss" or loss["use_sigmoid"]:
        return head
    return replace(head, channels=classes + 1, class_weights=(loss["class_weight"],))


def link_heads(job: Job, heads: Sequence[Head]) -> list[Head]:
    """The heads that refine are a list, but unlike the stages of a cascade they are not averaged."""
    refining = [head for head in heads if any(key in head.node.path for key in REFINING_KEYS)]
    return mmdet_links.link_heads(job, [head for head in heads if head not in refining]) + refining

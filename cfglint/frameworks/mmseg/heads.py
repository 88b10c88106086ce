"""The parts of a segmenter that hold a class count."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.job import Head, Job
from ..datasets import project_changes

LOSS_METHODS = ("loss", "loss_by_feat", "_stack_batch_gt", "losses", "forward_train")
OUT_OF_BOUNDS = 'training stops at the first such pixel, with "Target is out of bounds" or a device-side assert'


def find_heads(job: Job) -> list[Head]:
    """The head that makes the predictions comes first."""
    model = job.config["model"]
    stages = model["decode_head"].each()
    heads = [head for node in [*stages[::-1], *model["auxiliary_head"].each()] for head in _heads_of(job, node)]
    for point_head, coarse_head in zip(heads, heads[1 : len(stages)]):
        if point_head.node.is_a("PointHead") and point_head.count.value != coarse_head.count.value:
            for head in point_head, coarse_head:
                head.when_different = "the first step fails, as PointHead takes one channel for each coarse class"
    return heads


def _heads_of(job: Job, node: Node) -> Iterator[Head]:
    if node.is_a("IterativeDecodeHead"):
        for first in (_head(job, inner) for inner in node["kernel_generate_head"].each()):
            yield first
            for stage in node["kernel_update_head"].each():  # They store the count and never read it.
                if stage["num_classes"].written:
                    yield Head(stage, stage["num_classes"], when_smaller=None, copy_of=first)
    else:
        yield _head(job, node)


def _head(job: Job, node: Node) -> Head:
    if node.is_a("SideAdapterCLIPHead"):  # Its classes come from a text encoder.
        return Head(node, node["num_classes"], covers=None, ignore=node["ignore_index"])
    if project_changes(node, LOSS_METHODS):
        job.skip(f"the targets of {node.key}", f"{node.type} computes its loss in its own way")
        is_auxiliary = node.is_within(job.config["model"]["auxiliary_head"])
        return Head(node, node["num_classes"], covers=None if is_auxiliary else "classes", when_smaller=None)
    head = Head(node, node["num_classes"], when_smaller=OUT_OF_BOUNDS, ignore=node["ignore_index"])
    count = head.count.get(int)
    if node.is_a("MaskFormerHead", "Mask2FormerHead"):
        losses = node["loss_cls"].each()
        head.channels = None if count is None else count + 1
        head.when_smaller = f"label {count} is learned as no class at all, and a higher one stops training"
    else:
        losses = [loss for loss in node["loss_decode"].each() if not _is_binary_entropy(loss)]
        head.channels = node["out_channels"].get(int) or count
    head.class_weights = [loss["class_weight"] for loss in losses if loss["class_weight"].written]
    if losses and not any(loss.is_a("CrossEntropyLoss", "OhemCrossEntropy") for loss in losses):
        head.when_smaller = "the classes past its last output can't be learned"
    if node.is_a("STDCHead"):  # It predicts boundaries.
        head.covers = head.ignore = None
    elif count == 1 and any(len(dataset.classes.names or ()) in (1, 2) for dataset in job.datasets):
        head.covers = None  # One channel tells two classes apart.
    return head


def _is_binary_entropy(loss: Node) -> bool:
    """Its `class_weight` is torch's `pos_weight`, which has no entry for each class."""
    return loss.is_a("CrossEntropyLoss") and bool(loss["use_sigmoid"])

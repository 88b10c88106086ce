"""The parts of a segmenter that hold a class count."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

from ...config.node import Node
from ...model.job import Gap, Head, Job
from ..datasets import project_changes

LOSS_METHODS = ("loss", "loss_by_feat", "_stack_batch_gt", "losses", "forward_train")
OUT_OF_BOUNDS = 'training stops at the first such pixel, with "Target is out of bounds" or a device-side assert'
POINT_HEAD_DIFFERS = "the first step fails, as PointHead takes one channel for each coarse class"


def find_heads(job: Job) -> Iterator[Head | Gap]:
    """The head that makes the predictions comes first."""
    for node in _head_nodes(job.config["model"]):
        if node.is_a("SideAdapterCLIPHead"):  # Its classes come from a text encoder.
            yield Head(node, node["num_classes"], covers=None, ignore=node["ignore_index"])
        elif project_changes(node, LOSS_METHODS):
            is_auxiliary = node.is_within(job.config["model"]["auxiliary_head"])
            yield Head(node, node["num_classes"], covers=None if is_auxiliary else "classes", when_smaller=None)
            yield Gap(f"the targets of {node.key}", f"{node.type} computes its loss in its own way")
        else:
            yield _head(job, node)


def _head_nodes(model: Node) -> Iterator[Node]:
    for node in [*reversed(model["decode_head"].each()), *model["auxiliary_head"].each()]:
        if node.is_a("IterativeDecodeHead"):
            yield from node["kernel_generate_head"].each()
        else:
            yield node


def _head(job: Job, node: Node) -> Head:
    count = node["num_classes"].get(int)
    if node.is_a("MaskFormerHead", "Mask2FormerHead"):
        losses = node["loss_cls"].each()
        channels = None if count is None else count + 1
        when_smaller = f"label {count} is learned as no class at all, and a higher one stops training"
    else:
        losses = [loss for loss in node["loss_decode"].each() if not _is_binary_entropy(loss)]
        channels = node["out_channels"].get(int) or count
        when_smaller = OUT_OF_BOUNDS
    if losses and not any(loss.is_a("CrossEntropyLoss", "OhemCrossEntropy") for loss in losses):
        when_smaller = "the classes past its last output can't be learned"
    predicts_boundaries = node.is_a("STDCHead")
    is_binary = count == 1 and any(len(dataset.classes.names or ()) in (1, 2) for dataset in job.datasets)
    return Head(
        node,
        node["num_classes"],
        covers=None if predicts_boundaries or is_binary else "classes",
        when_smaller=when_smaller,
        channels=channels,
        class_weights=tuple(loss["class_weight"] for loss in losses if loss["class_weight"].written),
        ignore=None if predicts_boundaries else node["ignore_index"],
    )


def _is_binary_entropy(loss: Node) -> bool:
    """Its `class_weight` is torch's `pos_weight`, which has no entry for each class."""
    return loss.is_a("CrossEntropyLoss") and bool(loss["use_sigmoid"])


def link_heads(job: Job, heads: Sequence[Head]) -> Iterator[Head]:
    """Each head, and after it the stages of K-Net that repeat its count."""
    stages = job.config["model"]["decode_head"].each()
    mismatched: list[Head] = []
    for point_head, coarse_head in zip(heads, heads[1 : len(stages)]):
        if point_head.node.is_a("PointHead") and point_head.count.value != coarse_head.count.value:
            mismatched += [point_head, coarse_head]
    for head in heads:
        if head in mismatched:
            head = replace(head, when_different=POINT_HEAD_DIFFERS)
        yield head
        yield from _kernel_update_heads(head)


def _kernel_update_heads(head: Head) -> Iterator[Head]:
    """They store the count, and never read it."""
    owner = head.node.parent
    if owner is None or head.node.path[-1] != "kernel_generate_head":
        return
    for stage in owner["kernel_update_head"].each():
        if stage["num_classes"].written:
            yield Head(stage, stage["num_classes"], when_smaller=None, copy_of=head)

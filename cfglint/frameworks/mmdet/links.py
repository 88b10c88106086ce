"""The class counts of a detector that must agree with each other, or with the dataset, whatever the labels are."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from ...model.extensions import extension_for
from ...model.job import Head, Job
from .heads import CLASSIFYING_HEADS, COUNTING_LOSSES, SEMANTIC_HEADS

TRACKING_DATASETS = ("BaseVideoDataset", "ReIDDataset")


class _Link(NamedTuple):
    """What a wrong count does to a head, and the head whose count it must repeat, if one is to blame."""

    when_different: str
    original: Head | None = None


def link_heads(job: Job, heads: Sequence[Head]) -> list[Head]:
    """The heads with their links to each other, and then the losses and assigners that repeat their counts."""
    links = {head: link for head in heads if (link := _link(job, head, heads))}
    settled = {head: _settled(job, head, heads, links.get(head)) for head in heads}
    originals = {head: settled[link.original] for head, link in links.items() if link.original}
    linked = [replace(settled[head], copy_of=originals[head]) if head in originals else settled[head] for head in heads]
    copies = [copy for head in linked for copy in _copies(head)]
    if _is_tracking(job):
        copies = [replace(copy, covers=None) for copy in copies]
    return linked + copies


def _settled(job: Job, head: Head, heads: Sequence[Head], link: _Link | None) -> Head:
    """The head with what a wrong count does to it, given the rest of the job."""
    if link:
        head = replace(head, when_different=link.when_different)
    if _is_sparse_stage(head) and head.node != _stages(head, heads)[-1].node:  # Only the last stage predicts.
        head = replace(head, when_larger=None)
    if _is_checked_by_hook(job, head) and not (link and link.original):
        stopped = "NumClassCheckHook stops the job before its first epoch"
        head = replace(head, covers=head.covers or "classes", when_different=stopped)
    return replace(head, covers=None) if _is_tracking(job) else head


def _link(job: Job, head: Head, heads: Sequence[Head]) -> _Link | None:
    if head.node.is_a("BasePanopticFusionHead"):
        others = [other for other in heads if not other.node.is_a("BasePanopticFusionHead")]
        by_key = {other.count.path[-1]: other for other in others}
        return _Link("the fusion head decodes the predictions into other labels", by_key.get(head.count.path[-1]))
    if head.node.is_a("MaskPointHead"):
        coarse = next((other for other in heads if other.node.is_a("CoarseMaskHead")), None)
        if coarse:
            return _Link("the point head can't take the mask head's channels", coarse)
    if _is_stage(head) and not _is_sparse_stage(head):
        return _link_of_stage(job, head, _stages(head, heads))
    return None


def _is_stage(head: Head) -> bool:
    return isinstance(head.node.path[-1], int) and head.covers is not None


def _is_sparse_stage(head: Head) -> bool:
    cascade = head.node.parent
    if not _is_stage(head) or cascade is None or cascade.parent is None:
        return False
    return cascade.parent.is_a("SparseRoIHead")


def _stages(stage: Head, heads: Sequence[Head]) -> list[Head]:
    return [head for head in heads if head.node.parent == stage.node.parent and head.covers]


def _link_of_stage(job: Job, head: Head, stages: list[Head]) -> _Link | None:
    """A cascade averages its stages, so they must agree. Where the classes aren't known, the odd one is to blame."""
    counts = [stage.count.get(int) for stage in stages]
    if len(set(counts)) == 1:
        return None
    [(usual, _)] = Counter(counts).most_common(1)
    are_classes_known = job.reads_data or _has_class_names(job)
    is_to_blame = head.count.value != usual and not are_classes_known
    original = stages[counts.index(usual)] if is_to_blame else None
    return _Link("prediction stops when it averages the stages' outputs", original)


def _has_class_names(job: Job) -> bool:
    return any(dataset.classes.names for dataset in job.datasets[:1])


def _is_tracking(job: Job) -> bool:
    return any(dataset.node.is_a(*TRACKING_DATASETS) for dataset in job.datasets)


def _is_checked_by_hook(job: Job, head: Head) -> bool:
    """NumClassCheckHook compares every module's count with the classes, even that of a head which doesn't use it."""
    if head.count.path[-1] != "num_classes" or head.node.is_a(*SEMANTIC_HEADS):
        return False
    if head.covers is None and extension_for("head", head.node):
        return False
    return _has_class_names(job) and any(hook.is_a("NumClassCheckHook") for hook in job.config["custom_hooks"].each())


def _copies(head: Head) -> Iterator[Head]:
    """The losses and assigners that repeat the head's count."""
    node = head.node
    if not node.is_a(*CLASSIFYING_HEADS) or head.count.path[-1] != "num_classes" or node.parent is None:
        return
    loss = node["loss_cls"]
    if loss.is_a(*COUNTING_LOSSES):
        yield Head(loss, loss["num_classes"], copy_of=head, when_different="the loss asserts that the two are equal")
    for assigner in (node.parent["train_cfg"][key] for key in ("assigner", "initial_assigner")):
        if assigner.is_a("BatchTaskAlignedAssigner", "BatchATSSAssigner"):
            shapes = "the class loss raises, since its targets and the predictions differ in shape"
            yield Head(assigner, assigner["num_classes"], copy_of=head, when_different=shapes)
        elif assigner.is_a("BatchDynamicSoftLabelAssigner"):
            mislabelled = "the assigner marks the background with a label that is a real class"
            yield Head(assigner, assigner["num_classes"], copy_of=head, when_smaller=mislabelled)

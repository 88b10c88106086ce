"""The parts of a detector that hold a class count, and what a wrong one does to each."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Literal

from ...config.node import Node
from ...model.job import Head, Job

NO_CATEGORY = "validation stops at the first prediction of a label that has no class"
AS_BACKGROUND = "the label equal to the count is learned as background, and a larger one stops training or is lost"
NO_CHANNEL = "training stops at the first label that has no channel"
NOT_LEARNED = "the classes past its last output can't be learned"

CLASSIFYING_HEADS = ("BBoxHead", "SABLHead", "BaseDenseHead", "AnchorHead", "FCOSHead", "DETRHead", "SOLOHead")
INDEXED_HEADS = ("FCNMaskHead", "MaskIoUHead", "MaskPointHead", "GlobalContextHead", "YOLACTProtonet", "YOLACTSegmHead")
PANOPTIC_HEADS = ("MaskFormerHead", "PanopticFPNHead", "BasePanopticFusionHead")
COUNTING_LOSSES = ("SeesawLoss", "EQLV2Loss", "CrossEntropyCustomLoss", "FocalCustomLoss")
# Their counts have nothing to do with the dataset's classes.
TEXT_HEADS = ("ATSSVLFusionHead", "GroundingDINOHead")
SEMANTIC_HEADS = ("FusedSemanticHead",)
FOREIGN_KEYS = ("rpn_head", "teacher_bbox_head", "teacher_config", "reid", "backbone", "neck", "data_preprocessor")
LOOKUP_METRICS = ("CocoMetric", "CocoPanopticMetric", "CityScapesMetric", "OpenImagesMetric")
VOC_NAMES = 20


def find_heads(job: Job) -> Iterator[Head]:
    for node in job.config["model"].walk():
        if node.type and not any(key in FOREIGN_KEYS for key in node.path):
            yield from _heads_at(job, node)


def _heads_at(job: Job, node: Node) -> Iterator[Head]:
    if node.is_a(*PANOPTIC_HEADS) and node["num_things_classes"].get(int) is not None:
        yield from (_things_head(job, node), _stuff_head(job, node))
    elif node.is_a(*SEMANTIC_HEADS):
        yield Head(node, node["num_classes"], covers=None, ignore=_semantic_ignore(node))
    elif node.is_a(*TEXT_HEADS):
        yield Head(node, node["num_classes"], covers=None)
    elif (head := _object_head(job, node)) and head.count.get(int) is not None:
        yield replace(head, covers="things") if head.covers and _is_panoptic(job) else head


def _object_head(job: Job, node: Node) -> Head | None:
    count = node["head_module"]["num_classes"] if node["head_module"].type else node["num_classes"]
    key = next((key for key in reversed(node.path) if isinstance(key, str)), None)
    background = job.framework.description.planner.background
    is_unlisted_of_2019 = background and node.definition is None and key == "bbox_head"
    if node.is_a(*CLASSIFYING_HEADS) or is_unlisted_of_2019:
        return _classifying_head(job, node, count, background)
    if node.is_a(*INDEXED_HEADS):
        is_agnostic = node["class_agnostic"].value not in (None, False)
        return Head(node, count, None if is_agnostic else "classes", background, when_smaller=NO_CHANNEL)
    if key in ("bbox_head", "mask_head") and not node.is_upstream:
        return Head(node, count, background=background, when_smaller=None)
    return None


def _classifying_head(job: Job, node: Node, count: Node, background: int) -> Head:
    is_background_last = not background and node.is_a("BBoxHead", "AnchorHead", "AnchorFreeHead")
    when_smaller = AS_BACKGROUND if is_background_last else NOT_LEARNED
    head = Head(
        node, count, background=background, when_larger=when_larger_than_due(job, count), when_smaller=when_smaller
    )
    classes = count.get(int)
    if classes is None or node["loss_cls"].is_a(*COUNTING_LOSSES):
        return head
    channels = classes - background + _has_background_channel(node)
    return replace(head, channels=channels, class_weights=_class_weights(node))


def when_larger_than_due(job: Job, count: Node) -> str | None:
    """What a surplus label does. It stops the job only if validation looks it up among the categories or names."""
    for split in job.splits:
        if split.name == "train" or not split.needed:
            continue
        if job.framework.era == 3:
            looks_up = any(evaluator.node.is_a(*LOOKUP_METRICS) for evaluator in split.evaluators)
        else:
            looks_up = not all(_prints_voc_names(job, dataset.node, count) for dataset in split.datasets)
        if looks_up:
            return NO_CATEGORY
    return None


def _prints_voc_names(job: Job, dataset: Node, count: Node) -> bool:
    """On VOC2007, mmdet 2 names the rows of its table after VOC's classes, whatever the dataset's are."""
    fits = (count.get(int) or 0) <= VOC_NAMES + job.framework.description.planner.background
    return (
        fits
        and dataset.is_a("VOCDataset")
        and "VOC2007" in f"{dataset['data_root'].value}{dataset['img_prefix'].value}"
    )


def _uses_sigmoid(loss: Node) -> bool:
    """Whether the config says so. The heads never look at the loss's own default."""
    return isinstance(loss.value, dict) and bool(loss.value.get("use_sigmoid"))


def _has_background_channel(node: Node) -> bool:
    if node.is_a("SSDHead") or (node.is_a("BBoxHead", "SABLHead") and not node.is_a("DIIHead")):
        return True
    may_be_softmax = node.is_a("AnchorHead", "AnchorFreeHead", "DETRHead", "DIIHead")
    return may_be_softmax and not _uses_sigmoid(node["loss_cls"])


def _class_weights(node: Node) -> tuple[Node, ...]:
    loss = node["loss_cls"]
    if loss.type != "CrossEntropyLoss" or node.is_a("SSDHead", "DETRHead"):
        return ()
    is_broadcast = _uses_sigmoid(loss) and len(list(loss["class_weight"])) == 1
    return () if is_broadcast else (loss["class_weight"],)


def _is_panoptic(job: Job) -> bool:
    return any(dataset.node.is_a("CocoPanopticDataset") for dataset in job.datasets[:1])


def _things_head(job: Job, node: Node) -> Head:
    count, stuff = node["num_things_classes"], node["num_stuff_classes"].get(int)
    if _is_panoptic(job):
        shifted = "labels are counted as things or stuff at the wrong place"
        head = Head(node, count, "things", when_larger=shifted, when_smaller=NOT_LEARNED)
    else:
        has_only_things = all(dataset.classes.things is not None for dataset in job.datasets[:1])
        covers: Literal["classes"] | None = "classes" if has_only_things else None
        head = Head(node, count, covers, when_larger=when_larger_than_due(job, count), when_smaller=NOT_LEARNED)
    if stuff is None or not node.is_a("MaskFormerHead"):
        return head
    return replace(head, channels=count.value + stuff + 1, class_weights=(node["loss_cls"]["class_weight"],))


def _stuff_head(job: Job, node: Node) -> Head:
    count = node["num_stuff_classes"]
    when_larger = when_larger_than_due(job, count) if _is_panoptic(job) else None
    ignore = _semantic_ignore(node) if node.is_a("PanopticFPNHead") else None
    return Head(node, count, "stuff", when_larger=when_larger, when_smaller=NO_CHANNEL, ignore=ignore)


def _semantic_ignore(node: Node) -> Node:
    """The key of the ignored label. mmdet 2 still takes the older `ignore_label`, which outranks the loss's own."""
    return node["ignore_label"] if node["ignore_label"].get(int) else node["loss_seg"]["ignore_index"]

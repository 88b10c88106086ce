"""The parts of a detector that hold a class count, and what a wrong one does to each."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from ...config.node import Node
from ...model.job import Head, Job

NO_CATEGORY = "validation stops at the first prediction of a label that has no class"
AS_BACKGROUND = "the label equal to the count is learned as background, and a larger one stops training or is lost"
NO_CHANNEL = "training stops at the first label that has no channel"
NOT_LEARNED = "the classes past its last output can't be learned"
STAGES_DIFFER = "prediction stops when it averages the stages' outputs"

CLASSIFYING_HEADS = ("BBoxHead", "SABLHead", "BaseDenseHead", "AnchorHead", "FCOSHead", "DETRHead", "SOLOHead")
INDEXED_HEADS = ("FCNMaskHead", "MaskIoUHead", "MaskPointHead", "GlobalContextHead", "YOLACTProtonet", "YOLACTSegmHead")
PANOPTIC_HEADS = ("MaskFormerHead", "PanopticFPNHead", "BasePanopticFusionHead")
COUNTING_LOSSES = ("SeesawLoss", "EQLV2Loss", "CrossEntropyCustomLoss", "FocalCustomLoss")
# Their counts have nothing to do with the dataset's classes.
TEXT_HEADS = ("ATSSVLFusionHead", "GroundingDINOHead")
SEMANTIC_HEADS = ("FusedSemanticHead",)
FOREIGN_KEYS = ("rpn_head", "teacher_bbox_head", "teacher_config", "reid", "backbone", "neck", "data_preprocessor")
TRACKING_DATASETS = ("BaseVideoDataset", "ReIDDataset")
LOOKUP_METRICS = ("CocoMetric", "CocoPanopticMetric", "CityScapesMetric", "OpenImagesMetric")
VOC_NAMES = 20


def find_heads(job: Job) -> list[Head]:
    heads = [head for node in job.config["model"].walk() if node.type for head in _heads_at(job, node)]
    _link_stages(job, heads)
    _link_mask_points(heads)
    _link_fusion(heads)
    heads += [copy for head in heads for copy in _copies(head)]
    if any(hook.is_a("NumClassCheckHook") for hook in job.config["custom_hooks"].each()):
        _enforce_hook(job, heads)
    if any(dataset.node.is_a(*TRACKING_DATASETS) for dataset in job.datasets):
        for head in heads:
            head.covers = None
    return heads


def _heads_at(job: Job, node: Node) -> Iterator[Head]:
    if any(key in FOREIGN_KEYS for key in node.path):
        return
    if node.is_a(*PANOPTIC_HEADS) and node["num_things_classes"].get(int) is not None:
        yield from _panoptic_heads(job, node)
    elif node.is_a(*TEXT_HEADS, *SEMANTIC_HEADS):
        ignore = _semantic_ignore(node) if node.is_a(*SEMANTIC_HEADS) else None
        yield Head(node, node["num_classes"], covers=None, ignore=ignore)
    else:
        head = _object_head(job, node)
        if head and head.count.get(int) is not None:
            if head.covers and _is_panoptic(job):
                head.covers = "things"
            yield head


def _object_head(job: Job, node: Node) -> Head | None:
    count = node["head_module"]["num_classes"] if node["head_module"].type else node["num_classes"]
    key = next((key for key in reversed(node.path) if isinstance(key, str)), None)
    background = int(job.framework.era == 1)
    is_unlisted_of_2019 = background and node.definition is None and key == "bbox_head"
    if node.is_a(*CLASSIFYING_HEADS) or is_unlisted_of_2019:
        has_background_label = job.framework.era > 1 and node.is_a("BBoxHead", "AnchorHead", "AnchorFreeHead")
        head = Head(node, count, background=background, when_larger=_when_larger(job, count))
        head.when_smaller = AS_BACKGROUND if has_background_label else NOT_LEARNED
        _add_channels(head)
        return head
    if node.is_a(*INDEXED_HEADS):
        is_agnostic = node["class_agnostic"].value not in (None, False)
        return Head(node, count, None if is_agnostic else "classes", background, when_smaller=NO_CHANNEL)
    is_own_head = key in ("bbox_head", "mask_head") and not (node.definition and node.definition.is_stock)
    return Head(node, count, background=background, when_smaller=None) if is_own_head else None


def _when_larger(job: Job, count: Node) -> str | None:
    """A surplus label stops the job only if validation looks it up among the categories or the names."""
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
    fits = (count.get(int) or 0) <= VOC_NAMES + (job.framework.era == 1)
    return (
        fits
        and dataset.is_a("VOCDataset")
        and "VOC2007" in f"{dataset['data_root'].value}{dataset['img_prefix'].value}"
    )


def _add_channels(head: Head) -> None:
    node, loss, classes = head.node, head.node["loss_cls"], head.count.get(int)
    if classes is None or loss.is_a(*COUNTING_LOSSES):
        return
    is_sigmoid = isinstance(loss.value, dict) and bool(loss.value.get("use_sigmoid"))  # Never the loss's own default.
    if node.is_a("SSDHead") or (node.is_a("BBoxHead", "SABLHead") and not node.is_a("DIIHead")):
        has_background = True
    else:
        may_be_softmax = node.is_a("AnchorHead", "AnchorFreeHead", "DETRHead", "DIIHead")
        has_background = may_be_softmax and not is_sigmoid
    head.channels = classes - head.background + has_background
    weights = loss["class_weight"]
    is_plain = loss.type == "CrossEntropyLoss" and not node.is_a("SSDHead", "DETRHead")
    if is_plain and not (is_sigmoid and len(list(weights)) == 1):  # One weight broadcasts.
        head.class_weights = [weights]


def _is_panoptic(job: Job) -> bool:
    return any(dataset.node.is_a("CocoPanopticDataset") for dataset in job.datasets[:1])


def _panoptic_heads(job: Job, node: Node) -> Iterator[Head]:
    shifted = "labels are counted as things or stuff at the wrong place" if _is_panoptic(job) else None
    things = Head(node, node["num_things_classes"], "things", when_larger=shifted, when_smaller=NOT_LEARNED)
    stuff = Head(node, node["num_stuff_classes"], "stuff", when_smaller=NO_CHANNEL)
    if shifted:
        stuff.when_larger = _when_larger(job, stuff.count)
    else:
        things.when_larger = _when_larger(job, things.count)
        things.covers = "classes" if all(data.classes.things is not None for data in job.datasets[:1]) else None
    if node.is_a("PanopticFPNHead"):
        stuff.ignore = _semantic_ignore(node)
    elif node.is_a("MaskFormerHead") and stuff.count.get(int) is not None:
        things.channels = things.count.value + stuff.count.value + 1
        things.class_weights = [node["loss_cls"]["class_weight"]]
    yield from (things, stuff)


def _semantic_ignore(node: Node) -> Node:
    """mmdet 2 still takes the older `ignore_label`, which outranks the loss's own."""
    return node["ignore_label"] if node["ignore_label"].get(int) else node["loss_seg"]["ignore_index"]


def _link_stages(job: Job, heads: list[Head]) -> None:
    """A cascade averages its stages, so they must agree even where the classes aren't known."""
    for cascade in {head.node.parent for head in heads if isinstance(head.node.path[-1], int)}:
        stages = [head for head in heads if head.node.parent == cascade and head.covers]
        counts = Counter(stage.count.value for stage in stages)
        if cascade is not None and cascade.parent is not None and cascade.parent.is_a("SparseRoIHead"):
            for stage in stages[:-1]:  # Only the last stage predicts.
                stage.when_larger = None
        elif len(counts) > 1:
            usual = next(stage for stage in stages if stage.count.value == counts.most_common(1)[0][0])
            is_unsettled = not (job.reads_data or any(data.classes.names for data in job.datasets[:1]))
            for stage in stages:
                stage.when_different = STAGES_DIFFER
                stage.copy_of = usual if is_unsettled and stage.count.value != usual.count.value else None


def _link_mask_points(heads: list[Head]) -> None:
    coarse = next((head for head in heads if head.node.is_a("CoarseMaskHead")), None)
    for head in heads:
        if coarse and head.node.is_a("MaskPointHead"):
            head.copy_of, head.when_different = coarse, "the point head can't take the mask head's channels"


def _link_fusion(heads: list[Head]) -> None:
    fusing = [head for head in heads if head.node.is_a("BasePanopticFusionHead")]
    originals = {head.count.path[-1]: head for head in heads if head not in fusing}
    for head in fusing:
        head.copy_of = originals.get(head.count.path[-1])
        head.when_different = "the fusion head decodes the predictions into other labels"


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


def _enforce_hook(job: Job, heads: list[Head]) -> None:
    """The hook compares every module's count with the classes, even that of a head which makes no use of it."""
    if any(dataset.classes.names for dataset in job.datasets[:1]):
        for head in heads:
            if head.count.path[-1] == "num_classes" and not head.node.is_a(*SEMANTIC_HEADS) and not head.copy_of:
                head.covers = head.covers or "classes"
                head.when_different = "NumClassCheckHook stops the job before its first epoch"

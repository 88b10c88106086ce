"""How mmseg turns the values of a mask into labels."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...guest.values import UNKNOWN
from ...model.facts import Facts
from ...model.job import Dataset, Gap, Job
from ...model.labels import Labels
from ...model.planner import Labelled
from ..datasets import project_changes
from .classes import SUBSET_METHODS, class_list, overrides
from .releases import label_maps
from .transforms import MASK_KEYS, REDUCE_ZERO_LABEL, VOID, Relabelling, label_of, relabelling, subset_of

LABELLING_METHODS = ("get_data_info", "prepare_data", "__getitem__", "filter_data")
OLD_LABELLING_METHODS = ("pre_pipeline", "get_ann_info", "prepare_train_img")
OLD_SCORING_METHODS = ("get_gt_seg_map_by_idx", "get_gt_seg_maps", "pre_eval")


def is_scored_by_dataset(job: Job, dataset: Dataset) -> bool:
    """mmseg 0 loads the masks that it scores against outside the pipeline."""
    return job.framework.era < 3 and dataset.split != "train"


def mask_loader(job: Job, dataset: Dataset) -> Node:
    """The settings with which the masks are loaded."""
    own = dataset.node["gt_seg_map_loader_cfg"]
    if is_scored_by_dataset(job, dataset):
        return own
    return next((step for step in dataset.pipeline if step.is_a("LoadAnnotations")), own)


def mask_labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    label_map, doubt = _label_map(job, dataset)
    applied: tuple[Relabelling, Relabelling] = (label_map, {})
    if job.framework.era < 3:
        applied = label_maps(job, label_map, is_scored_by_dataset(job, dataset))
    steps = [({}, doubt), *_relabellings(job, dataset, *applied)]
    changes = [change for change, _ in steps]
    of_value = [label_of(value, changes) if isinstance(value, int) else None for value in facts.values]

    misread: dict[int, int] = {}
    if applied != (label_map, {}):
        as_meant = [change for change, _ in _relabellings(job, dataset, label_map, {})]
        meant = {value: label_of(value, as_meant) for value in facts.values if isinstance(value, int)}
        misread = {value: label for value, label in meant.items() if label != label_of(value, changes)}

    doubts = [why for _, why in steps if why]
    void = _void(job, dataset)
    if void is None:
        void = VOID
        doubts.append("cfglint can't tell which label is ignored")
    gaps = [Gap(f"the labels of {dataset.node.key}", why) for why in doubts[:1]]
    if "undecoded" in facts.defects:
        gaps.append(Gap(f"some masks of {dataset.node.key}", facts.defects["undecoded"].examples[0]))
    return Labelled(Labels(facts, of_value, dataset.classes.names, void=void, exact=not doubts, misread=misread), gaps)


def _relabellings(
    job: Job, dataset: Dataset, loader_map: Relabelling, metric_map: Relabelling
) -> Iterator[tuple[Relabelling, str | None]]:
    """Each change to the labels in its turn, with the reason where it can't be followed."""
    node, is_scored = dataset.node, is_scored_by_dataset(job, dataset)
    if _prepares_labels(dataset, is_scored):
        yield {}, f"{node.type} prepares its labels in its own way"
    if job.framework.era == 3 and dataset.records:
        yield from ((REDUCE_ZERO_LABEL if dataset.records.reduces_zero else {}, None), (loader_map, None))
    elif job.framework.era == 3:
        yield from (_reduction(node), (loader_map, None))
    else:
        yield from ((loader_map, None), _reduction(mask_loader(job, dataset)))
    if is_scored:
        yield from ((metric_map, None), _reduction(node))
        return
    for step in dataset.pipeline:
        change = relabelling(step)
        yield change or {}, f"the transform {step.type} may change them" if change is None else None
    yield from (({}, f"{part.type} may change them") for part in _relabelling_model_parts(job))
    losses = [loss for head in job.heads for loss in head.node["loss_decode"].each()]
    if dataset.split == "train" and losses and all(project_changes(loss, ("forward",)) for loss in losses):
        yield {}, f"{losses[0].type} may read them in its own way"


def _prepares_labels(dataset: Dataset, is_scored: bool) -> bool:
    """Whether the dataset's class may change the labels in a way that neither a plugin nor its records show."""
    node, scoring_methods = dataset.node, OLD_SCORING_METHODS if is_scored else ()
    if dataset.records:
        return is_scored and project_changes(node, scoring_methods, ("reduce_zero_label", "gt_seg_map_loader"))
    if dataset.source and dataset.source.plugin:
        return False
    methods = SUBSET_METHODS + LABELLING_METHODS + OLD_LABELLING_METHODS + scoring_methods
    return overrides(node, methods, ("label_map", "reduce_zero_label", "gt_seg_map_loader"))


def _relabelling_model_parts(job: Job) -> Iterator[Node]:
    """A preprocessor or segmenter of the project's that handles the masks, which mmseg 0 passes as an argument."""
    model = job.config["model"]
    for part in model["data_preprocessor"], job.config["data_preprocessor"], model:
        lineage = part.definition.lineage if part.definition else ()
        if any(not cls.is_upstream and cls.mentions(*MASK_KEYS) for cls in lineage):
            yield part
    if job.framework.era < 3 and project_changes(model, ("train_step", "forward", "forward_train")):
        yield model


def _reduction(owner: Node) -> tuple[Relabelling, str | None]:
    flag = owner["reduce_zero_label"]
    why = f"{owner.type} computes its reduce_zero_label" if flag.value is UNKNOWN else None
    return REDUCE_ZERO_LABEL if flag else {}, why


def _label_map(job: Job, dataset: Dataset) -> tuple[Relabelling, str | None]:
    if dataset.records:
        return dataset.records.label_map, None
    classes = dataset.classes
    if not classes.node.written or classes.node.value is None or class_list(job, dataset.node) is None:
        return {}, None
    if classes.built_in is None or classes.names is None:
        return {}, f"the classes of {dataset.node.type} are known only when it runs"
    is_subset = classes.built_in != classes.names and set(classes.names) <= set(classes.built_in)
    return subset_of(classes.built_in, classes.names) if is_subset else {}, None


def _void(job: Job, dataset: Dataset) -> int | None:
    """The label that the split's reader ignores: the first head, the metric or, in mmseg 0, the dataset."""
    if is_scored_by_dataset(job, dataset):
        return dataset.node["ignore_index"].get(int)
    metrics = [evaluator.node["ignore_index"] for evaluator in job.evaluators if evaluator.split == dataset.split]
    heads = [head.ignore for head in job.heads if head.ignore is not None]
    return next((key.value for key in [*metrics, *heads] if key.get(int) is not None), None)

"""Applies what plugins say of a project's datasets, transforms and heads to a described job."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial
from typing import Callable, Mapping

from ..config.node import Node
from ..guest.values import UNKNOWN
from ..model.extensions import extension_for
from ..model.facts import Facts
from ..model.job import Dataset, Head, Job
from ..model.labels import Labels
from ..source.extension import Extension
from ..system.blame import blaming
from .datasets import may_relabel, under_root

IMAGE_PREFIXES = (("data_prefix", "img"), ("data_prefix", "img_path"), ("data_prefix",), ("img_prefix",), ("img_dir",))
MASK_PREFIXES = (("data_prefix", "seg_map_path"), ("ann_dir",))
LABEL_KEYS = ("gt_label", "gt_labels", "gt_bboxes_labels", "instances")


def described_relabelling(step: Node) -> Mapping[int, int] | None:
    """The labels that a transform changes, if a plugin says."""
    description = extension_for("transform", step)
    if description is None:
        return None
    with blaming(f"{description} failed on {step.key}"):
        return {operator.index(old): operator.index(new) for old, new in description.function(step).items()}


def extend(job: Job) -> None:
    for node in job.config["model"].walk():
        if description := extension_for("head", node):
            _describe_head(job, node, description)
    for dataset in job.datasets:
        if reader := extension_for("reader", dataset.node):
            _describe_dataset(job, dataset, reader)
        if dataset.labeller:
            dataset.labeller = partial(_relabelled, dataset, dataset.labeller)


def _describe_head(job: Job, node: Node, description: Extension) -> None:
    with blaming(f"{description} failed on {node.key}"):
        count = description.function(node)
        if count is not None and not isinstance(count, Node):
            raise TypeError(f"it returned {count!r}, where a Node such as node['num_classes'], or None, was expected")
    known = next((head for head in job.heads if head.node == node), None)
    if known and count is None:
        known.covers = None
    elif known and count is not None:
        known.count, known.covers = count, known.covers or "classes"
        known.when_smaller = known.when_smaller or Head.when_smaller
    elif count is not None:
        job.heads.append(Head(node, count, background=int(job.framework.era == 1)))


def _describe_dataset(job: Job, dataset: Dataset, reader: Extension) -> None:
    from ..readers.plugged import source_for

    node, file = dataset.node, dataset.node[reader.file]
    job.skipped = [gap for gap in job.skipped if not gap.what.endswith(f" of {node.key}")]
    if not file.get(str):
        job.skip(f"the data of {node.key}", f"{reader} needs a path in {file.key}")
        dataset.source = None
        return
    arguments = {key: node[key].value for key in reader.arguments if node[key].value not in (None, UNKNOWN)}
    images, masks = _prefix(node, IMAGE_PREFIXES), _prefix(node, MASK_PREFIXES)
    dataset.source = source_for(reader, under_root(node, file.value), arguments, under_root(node, masks.get(str) or ""))
    dataset.source_node, dataset.labeller = file, partial(_labels, job, dataset)
    dataset.image_folder = under_root(node, images.get(str) or "") if reader.images else None
    dataset.image_node = images


def _prefix(node: Node, paths: tuple[tuple[str, ...], ...]) -> Node:
    keys = (node[path[0]][path[1]] if path[1:] else node[path[0]] for path in paths)
    return next((key for key in keys if key.get(str)), node)


def _labels(job: Job, dataset: Dataset, facts: Facts) -> Labels:
    if facts.unit == "pixel":
        from .mmseg.datasets import mask_labels

        return mask_labels(job, dataset, facts)
    names = dataset.classes.names
    gaps = [f"{step.type} may change them" for step in dataset.pipeline if may_relabel(step, LABEL_KEYS)]
    if not names and any(isinstance(value, str) for value in facts.values):
        gaps.append("its class names aren't known before it runs")
    for why in gaps[:1]:
        job.skip(f"the exact labels of {dataset.node.key}", why)
    label_of = {name: label for label, name in enumerate(names or ())}
    of_value = [value if isinstance(value, int) else label_of.get(value) for value in facts.values]
    return Labels(facts, of_value, names, exact=not gaps)


def _relabelled(dataset: Dataset, labeller: Callable[[Facts], Labels], facts: Facts) -> Labels:
    """Masks go through their transforms already, in between the steps of their loader."""
    labels = labeller(facts)
    for change in filter(None, map(described_relabelling, dataset.pipeline if facts.unit != "pixel" else ())):
        changed = [None if label is None else change.get(label, label) for label in labels.of_value]
        labels = replace(labels, of_value=changed, names=None)
    return labels

"""What plugins say of a project's datasets, transforms and heads. It outranks what the framework's planner says."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial, reduce
from typing import Sequence

from ..config.node import Node
from ..guest.values import UNKNOWN
from ..model.extensions import extension_for
from ..model.facts import Facts
from ..model.job import Dataset, Gap, Head, Job
from ..model.labels import Labels
from ..model.planner import Files, Labelled
from ..source.extension import Extension
from ..system.blame import blaming
from .datasets import under_root
from .effects import names_labels, relabelling

IMAGE_PREFIXES = (("data_prefix", "img"), ("data_prefix", "img_path"), ("data_prefix",), ("img_prefix",), ("img_dir",))
MASK_PREFIXES = (("data_prefix", "seg_map_path"), ("ann_dir",))
MAY_RELABEL = partial(names_labels, ("gt_label", "gt_labels", "gt_bboxes_labels", "instances"))


def relabelled(dataset: Dataset, labels: Labels) -> Labels:
    """The labels after the transforms that plugins describe."""
    if labels.facts.unit == "pixel":  # The labeller of masks follows the whole pipeline itself.
        return labels
    for change in filter(None, (relabelling(step, MAY_RELABEL) for step in dataset.pipeline)):
        changed = [None if label is None else change.get(label, label) for label in labels.of_value]
        labels = replace(labels, of_value=changed, names=None)
    return labels


def described_heads(job: Job, found: Sequence[Head]) -> list[Head]:
    """The heads that the framework found, as plugins describe them, and then those that only plugins know."""
    counts = {
        node: _described_count(node, description)
        for node in job.config["model"].walk()
        if (description := extension_for("head", node))
    }
    heads = [_with_count(head, counts.pop(head.node)) if head.node in counts else head for head in found]
    background = job.framework.description.planner.background
    return heads + [Head(node, count, background=background) for node, count in counts.items() if count is not None]


def _described_count(node: Node, description: Extension) -> Node | None:
    with blaming(f"{description} failed on {node.key}"):
        count = description.function(node)
        if count is None or isinstance(count, Node):
            return count
        raise TypeError(f"it returned {count!r}, where a Node such as node['num_classes'], or None, was expected")


def _with_count(head: Head, count: Node | None) -> Head:
    if count is None:
        return replace(head, covers=None)
    when_smaller = head.when_smaller or Head.when_smaller
    return replace(head, count=count, covers=head.covers or "classes", when_smaller=when_smaller)


def described_files(node: Node, reader: Extension) -> Files:
    """What a plugin's reader is to read for a dataset."""
    from ..readers.plugged import source_for

    file = node[reader.file]
    if not file.get(str):
        return Files.unknown(node, f"{reader} needs a path in {file.key}")
    arguments = {key: node[key].value for key in reader.arguments if node[key].value not in (None, UNKNOWN)}
    images, masks = _prefix(node, IMAGE_PREFIXES), _prefix(node, MASK_PREFIXES)
    return Files(
        source=source_for(reader, under_root(node, file.value), arguments, under_root(node, masks.get(str) or "")),
        source_node=file,
        image_folder=under_root(node, images.get(str) or "") if reader.images else None,
        image_node=images,
        labeller=_labels,
    )


def _prefix(node: Node, paths: tuple[tuple[str, ...], ...]) -> Node:
    """The first of these keys that holds a path; the dataset itself if none does."""
    keys = (reduce(operator.getitem, path, node) for path in paths)
    return next((key for key in keys if key.get(str)), node)


def _labels(job: Job, dataset: Dataset, facts: Facts) -> Labelled:
    if facts.unit == "pixel":  # Packages that train on masks load them with mmseg's transforms.
        from .mmseg.labellers import mask_labels

        return mask_labels(job, dataset, facts)
    names = dataset.classes.names
    doubts = [f"{step.type} may change them" for step in dataset.pipeline if relabelling(step, MAY_RELABEL) is None]
    if not names and any(isinstance(value, str) for value in facts.values):
        doubts.append("its class names aren't known before it runs")
    label_of = {name: label for label, name in enumerate(names or ())}
    of_value = [value if isinstance(value, int) else label_of.get(value) for value in facts.values]
    gaps = [Gap(f"the exact labels of {dataset.node.key}", why) for why in doubts[:1]]
    return Labelled(Labels(facts, of_value, names, exact=not doubts), gaps)

"""The annotation files that mmdet 3's metrics read for themselves."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...model.facts import Facts, Flag
from ...model.job import Dataset, Evaluator, Gap, Job, Split
from ...model.labels import Labels
from ...model.sources import CocoSource, PanopticSource, Source
from ..datasets import project_changes
from .labellers import category_labels, wanted_names

COCO_METRICS = ("CocoMetric", "CocoPanopticMetric")
SCORING_METHODS = ("compute_metrics", "results2json", "process")


def with_annotations(job: Job, split: Split, evaluator: Evaluator) -> Evaluator | Gap:
    """The evaluator with its own annotation file, if it names one."""
    node, path = evaluator.node, evaluator.node["ann_file"].get(str)
    if not path or not node.is_a(*COCO_METRICS):
        return evaluator
    if project_changes(node, SCORING_METHODS, ("_coco_api", "cat_ids")):
        return Gap(f"the data of {node.key}", f"{node.type} scores in its own way")
    has_one_each = node.path[-2:-1] == ("metrics",) and len(split.evaluators) == len(split.datasets)
    dataset = split.datasets[split.evaluators.index(evaluator) if has_one_each else 0]
    is_read_by_plugin = dataset.source is not None and dataset.source.plugin is not None
    labeller = partial(_labels, job, evaluator, dataset) if dataset.labeller and not is_read_by_plugin else None
    return replace(evaluator, source=_source(evaluator, dataset, path), source_node=node["ann_file"], labeller=labeller)


def _source(evaluator: Evaluator, dataset: Dataset, path: str) -> Source:
    """The metric's file. It names images as the dataset does, so that a file that both name is read once."""
    if evaluator.node.is_a("CocoPanopticMetric"):
        return PanopticSource(path, masks=evaluator.node["seg_prefix"].get(str) or None)
    return CocoSource(path, naming=dataset.source.naming if isinstance(dataset.source, CocoSource) else None)


def _labels(job: Job, evaluator: Evaluator, dataset: Dataset, facts: Facts) -> Labels:
    """A metric numbers its own file's categories, by the class names of the dataset that it scores."""
    node = evaluator.node
    wanted = None if node.is_a("LVISMetric") else frozenset(dataset.classes.names or ()) or wanted_names(job, dataset)
    labels = category_labels(facts, wanted, by_id=bool(node["sort_categories"]))
    return replace(labels, ignored={"they have iscrowd set": facts.flagged(Flag.CROWD)})

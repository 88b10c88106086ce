"""The description of mmocr. Only key extraction has a class count: a recogniser takes its own from the dictionary."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...config.node import Node
from ...model.job import Classes, Head, Job
from ...model.planner import Planner
from ..datasets import as_names, names_at, unread_files
from ..generations.description import MMENGINE
from ..generations.planner import mmengine_split

PAST_THE_METRIC = "the metric asserts that no label or prediction is past its count"


def find_classes(job: Job, dataset: Node) -> Classes:
    """The categories that the config gives. The built-in ones only name labels in pictures, so they prove nothing."""
    given = dataset["metainfo"]
    if not dataset.is_a("WildReceiptDataset") or not dataset.is_upstream:
        return Classes(None, given)
    if given.get(str):
        lines = names_at(job, given)
        return Classes(tuple(line.partition(" ")[2] for line in lines) if lines else None, given)
    return Classes(as_names([category["name"].value for category in given["category"]]) or None, given["category"])


def find_heads(job: Job) -> Iterator[Head]:
    node = job.config["model"]["kie_head"]
    if not node.is_a("SDMGRHead"):
        return
    head = Head(node, node["num_classes"], when_smaller="training stops at the first label that has no output")
    yield head
    for evaluator in job.evaluators:
        metric = evaluator.node
        if metric.is_a("F1Metric") and metric["key"].value == "labels":
            yield Head(metric, metric["num_classes"], copy_of=head, when_smaller=PAST_THE_METRIC)


MMOCR_1 = replace(MMENGINE, planner=Planner(mmengine_split, find_classes, heads=find_heads, files=unread_files))
DESCRIPTIONS = {("mmocr", 3): MMOCR_1}

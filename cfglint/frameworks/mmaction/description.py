"""The description of mmaction2. Its datasets number their classes, and don't name them."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...config.node import Node
from ...model.job import Classes, Head, Job
from ...model.planner import Planner
from ..datasets import unread_files
from ..generations.description import MMENGINE
from ..generations.planner import mmengine_split

OTHER_WIDTH = "the loss raises, since the label vectors and the scores differ in length"


def find_heads(job: Job) -> Iterator[Head]:
    """The head, and each training dataset that makes label vectors of a length of its own."""
    model = job.config["model"]
    for node in (model["cls_head"], model["roi_head"]["bbox_head"]):
        if not node.is_upstream or not node.is_a("BaseHead", "BBoxHeadAVA"):
            continue
        head = Head(node, node["num_classes"], when_smaller="training stops at the first label that has no output")
        yield head
        for dataset in job.datasets:
            if dataset.split == "train" and _makes_vectors(dataset.node):
                yield Head(dataset.node, dataset.node["num_classes"], copy_of=head, when_different=OTHER_WIDTH)


def _makes_vectors(dataset: Node) -> bool:
    switch = dataset["multilabel" if dataset.is_a("AVADataset") else "multi_class"]
    return dataset.is_upstream and dataset.is_a("BaseActionDataset") and bool(switch)


def _no_classes(job: Job, dataset: Node) -> Classes:
    return Classes(None, dataset["metainfo"]["classes"])


MMACTION_1 = replace(MMENGINE, planner=Planner(mmengine_split, _no_classes, heads=find_heads, files=unread_files))
DESCRIPTIONS = {("mmaction", 3): MMACTION_1}

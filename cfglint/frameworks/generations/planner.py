"""Where each generation keeps its splits and class names. That is all that is known of a package with no folder."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.job import Classes, Job
from ...model.planner import Planner, SplitKeys
from ..datasets import as_names, built_in_classes, computes_classes, metainfo, names_at


def mmengine_split(config: Node, name: str) -> SplitKeys | None:
    loader = config[f"{name}_dataloader"]
    if not isinstance(loader.value, dict):
        return None
    metrics = [] if name == "train" else list(_metrics(config[f"{name}_evaluator"]))
    return SplitKeys(loader, loader["batch_size"], loader["dataset"], metrics)


def _metrics(evaluators: Node) -> Iterator[Node]:
    for evaluator in evaluators.each():
        is_group = "metrics" in evaluator.value and (evaluator.type is None or evaluator.is_a("Evaluator"))
        if is_group:
            yield from evaluator["metrics"].each()
        else:
            yield evaluator


def mmcv_split(config: Node, name: str) -> SplitKeys:
    data = config["data"]
    sizes = [data[f"{name}_dataloader"]["samples_per_gpu"]]
    if name == "train":
        sizes += [data["imgs_per_gpu"], data["samples_per_gpu"]]
    else:
        sizes.append(data[name]["samples_per_gpu"])
    batch_size = next((size for size in sizes if size.written), sizes[-1])
    evaluators = [config["evaluation"]] if name == "val" else []
    return SplitKeys(data[name], batch_size, data[name], evaluators)


def mmengine_classes(job: Job, dataset: Node) -> Classes:
    """The names in the config's `metainfo`, or else in the class's `METAINFO`."""
    given = dataset["metainfo"]["classes"]
    if dataset.definition is None:
        return Classes(as_names(given.value), given)
    if computes_classes(dataset, "METAINFO"):
        return Classes(None, given)
    if given.written:
        return Classes(names_at(job, given), given)
    return built_in_classes(dataset, given, "METAINFO", metainfo(dataset, "classes"))


def mmcv_classes(job: Job, dataset: Node) -> Classes:
    """The names in the config's `classes`, or else in the class's `CLASSES`."""
    given = dataset["classes"]
    if dataset.definition is None:
        return Classes(as_names(given.value), given)
    if computes_classes(dataset, "CLASSES"):
        return Classes(None, given)
    if given.value is not None:
        return Classes(names_at(job, given), given)
    return built_in_classes(dataset, given, "CLASSES", dataset.definition.attribute("CLASSES"))


def _unknown_package(job: Job) -> str | None:
    if not job.splits:
        return None
    return f"cfglint doesn't know how {job.framework.name} turns files into labels"


MMENGINE = Planner(mmengine_split, mmengine_classes, obstacle=_unknown_package)
MMCV = Planner(mmcv_split, mmcv_classes, obstacle=_unknown_package)
NO_FRAMEWORK = MMCV

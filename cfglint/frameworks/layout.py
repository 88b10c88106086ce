"""Finds the splits, the datasets inside their wrappers, and their pipelines."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ..config.node import Node
from ..model.job import Dataset, Evaluator, Job, Split

SPLITS = ("train", "val", "test")
NESTED_TRANSFORMS = ("transforms", "pre_transform")


def find_splits(job: Job) -> tuple[Split, ...]:
    """The splits that have a dataset, but for a test split that only repeats the validation one."""
    names = ("test",) if job.only_tests else SPLITS
    splits = {name: split for name in names if (split := _split(job, name)) and split.datasets}
    if "test" in splits and "val" in splits and _repeats(splits["test"], splits["val"]):
        del splits["test"]
    if "test" in splits and "train" in splits:
        splits["test"] = replace(splits["test"], needed=False)
    return tuple(splits.values())


def _repeats(test: Split, val: Split) -> bool:
    return _settings(test) == _settings(val)


def _settings(split: Split) -> list[object]:
    """The values of its datasets and evaluators, but for `evaluation`, which serves both splits."""
    evaluators = [part.node.value for part in split.evaluators if part.node.key != "evaluation"]
    return [part.node.value for part in split.datasets] + evaluators


def _split(job: Job, name: str) -> Split | None:
    planner = job.framework.description.planner
    keys = planner.split(job.config, name)
    if keys is None:
        return None
    datasets = tuple(dataset_at(job, name, node, wrappers) for node, wrappers in _unwrapped(keys.datasets, ()))
    evaluators = tuple(Evaluator(name, node) for node in keys.evaluators)
    return Split(name, keys.node, keys.batch_size, datasets, evaluators)


def dataset_at(job: Job, split: str, node: Node, wrappers: tuple[Node, ...]) -> Dataset:
    """The dataset of a dict, with its classes and its pipeline."""
    classes = job.framework.description.planner.classes(job, node)
    return Dataset(split, node, classes, wrappers, _pipeline(node, wrappers))


def _unwrapped(place: Node, wrappers: tuple[Node, ...]) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each dataset that reads files, and the wrappers around it, outermost first."""
    for node in place.each():
        inner = [node[key] for key in ("dataset", "datasets") if node[key].written and node[key].each()]
        if inner and not _reads_files_itself(node):
            yield from _unwrapped(inner[0], (*wrappers, node))
        elif node.value:
            yield node, wrappers


def _takes(node: Node, key: str) -> bool:
    return node.definition is None or key in node.definition.signature.accepted


def _reads_files_itself(node: Node) -> bool:
    """A dataset that replaced a wrapper without `_delete_` still holds the wrapper's `dataset` key."""
    return not _takes(node, "dataset") and not _takes(node, "datasets") and _takes(node, "pipeline")


def _pipeline(dataset: Node, wrappers: tuple[Node, ...]) -> tuple[Node, ...]:
    owners = [dataset, *(wrapper for wrapper in reversed(wrappers) if _takes(wrapper, "pipeline"))]
    return tuple(step for owner in owners for step in transforms_in(owner["pipeline"]))


def transforms_in(pipeline: Node) -> Iterator[Node]:
    """Yields the steps of a pipeline, with nested ones after their parent."""
    for step in pipeline:
        if isinstance(step.value, (list, tuple)):
            yield from transforms_in(step)
        elif isinstance(step.value, dict):
            yield step
            yield from _nested_transforms(step)


def _nested_transforms(step: Node) -> Iterator[Node]:
    if (step.type or "").startswith("Albu"):  # Its `transforms` are another library's.
        return
    for key in NESTED_TRANSFORMS:
        nested = step[key]
        if nested.written and nested.type:  # One step needs no list around it.
            yield nested
            yield from _nested_transforms(nested)
        elif nested.written:
            yield from transforms_in(nested)

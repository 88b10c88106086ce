"""Finds the splits, the datasets inside their wrappers, and their pipelines, in either generation's layout."""

from __future__ import annotations

from typing import Iterator

from ..config.node import Node
from ..model.job import Classes, Dataset, Evaluator, Split

SPLITS = ("train", "val", "test")
NESTED_TRANSFORMS = ("transforms", "pre_transform")


def find_splits(config: Node, era: int) -> list[Split]:
    found = (_mmengine_split(config, name) if era == 3 else _mmcv_split(config, name) for name in SPLITS)
    splits = {split.name: split for split in found if split and split.datasets}
    if "test" in splits and len(splits) > 1:
        splits["test"].needed = "train" not in splits
        if "val" in splits and _settings(splits["test"]) == _settings(splits["val"]):
            del splits["test"]
    return list(splits.values())


def _settings(split: Split) -> list[object]:
    """The mmcv 1.x generation has one `evaluation` for both."""
    evaluators = [part.node.value for part in split.evaluators if part.node.key != "evaluation"]
    return [part.node.value for part in split.datasets] + evaluators


def _mmengine_split(config: Node, name: str) -> Split | None:
    loader = config[f"{name}_dataloader"]
    if not isinstance(loader.value, dict):
        return None
    split = Split(name, loader, loader["batch_size"], list(_datasets(name, loader["dataset"], ())))
    for evaluator in config[f"{name}_evaluator"].each() if name != "train" else ():
        is_group = "metrics" in evaluator.value and (evaluator.type is None or evaluator.is_a("Evaluator"))
        split.evaluators += [
            Evaluator(name, node) for node in (evaluator["metrics"].each() if is_group else [evaluator])
        ]
    return split


def _mmcv_split(config: Node, name: str) -> Split:
    data = config["data"]
    sizes = [data[f"{name}_dataloader"]["samples_per_gpu"]]
    sizes += [data["imgs_per_gpu"], data["samples_per_gpu"]] if name == "train" else [data[name]["samples_per_gpu"]]
    batch_size = next((size for size in sizes if size.written), sizes[-1])
    evaluators = [Evaluator(name, config["evaluation"])] if name == "val" else []
    return Split(name, data[name], batch_size, list(_datasets(name, data[name], ())), evaluators)


def _datasets(split: str, place: Node, wrappers: tuple[Node, ...]) -> Iterator[Dataset]:
    for node in place.each():
        inner = [node[key] for key in ("dataset", "datasets") if node[key].written and node[key].each()]
        if inner and not _reads_files_itself(node):
            yield from _datasets(split, inner[0], (*wrappers, node))
        elif node.value:
            owners = [node, *reversed(wrappers)]
            owners = [owner for owner in owners if owner is node or _takes(owner, "pipeline")]
            pipeline = tuple(step for owner in owners for step in _transforms(owner["pipeline"]))
            yield Dataset(split, node, Classes(None, node), wrappers, pipeline)


def _takes(node: Node, key: str) -> bool:
    return node.definition is None or key in node.definition.signature.accepted


def _reads_files_itself(node: Node) -> bool:
    """A dataset that replaced a wrapper without `_delete_` still holds the wrapper's `dataset` key."""
    return not _takes(node, "dataset") and not _takes(node, "datasets") and _takes(node, "pipeline")


def _transforms(pipeline: Node) -> Iterator[Node]:
    for step in pipeline:
        if isinstance(step.value, (list, tuple)):
            yield from _transforms(step)
        elif isinstance(step.value, dict):
            yield step
            if not (step.type or "").startswith("Albu"):  # Its `transforms` are another library's.
                for key in NESTED_TRANSFORMS:
                    yield from _transforms(step[key]) if step[key].written else ()

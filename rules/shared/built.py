"""The dicts that a job is sure to build through a registry. Other dicts may have a `type` that means anything."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterator

from cfglint.plugin import Job, Node

MODEL_PART = re.compile(
    r"(\w+_)?(backbone|neck|head|coder|generator|roi_extractor|assigner|sampler|augments|data_preprocessor|loss)"
    r"|loss_\w+|head_module|match_costs|detector"
)
TRAINING_PARTS = ("assigner", "sampler", "augments")
HAND_BUILT = ("RepeatDataset", "ClassBalancedDataset", "ConcatDataset")
RUNNER_PARTS = ("train_cfg", "val_cfg", "test_cfg", "optim_wrapper", "param_scheduler", "visualizer")


def is_job(job: Job) -> bool:
    """False for a fragment, which other configs complete."""
    return bool(job.splits) and job.config["model"].type is not None


def has_stock_runner(job: Job) -> bool:
    return job.config["runner_type"].value in (None, "Runner")


def ignored_wrappers(job: Job) -> list[Node]:
    """mmcv 1.x frameworks build these dataset wrappers by hand, and look at no key but the wrapper's own."""
    wrappers = dict.fromkeys(wrapper for dataset in job.datasets for wrapper in dataset.wrappers)
    return [node for node in wrappers if job.framework.era < 3 and node.type in HAND_BUILT]


@lru_cache(maxsize=1)
def built_nodes(job: Job) -> list[Node]:
    config = job.config
    nodes = [*_model_parts(config["model"]), *config["custom_hooks"].each()] if is_job(job) else []
    for split in job.splits if is_job(job) else ():
        for dataset in split.datasets:
            nodes += [*dataset.wrappers, dataset.node, *dataset.pipeline]
        if job.framework.era == 3:
            nodes += [*(evaluator.node for evaluator in split.evaluators), split.node["sampler"]]
            nodes.append(split.node["batch_sampler"])
    if job.framework.era == 3 and is_job(job):
        nodes += [*config["default_hooks"], *(node for key in RUNNER_PARTS for node in config[key].each())]
        nodes += config["visualizer"]["vis_backends"].each() if config["visualizer"]["vis_backends"].written else []
    return [node for node in dict.fromkeys(nodes) if node.type is not None]


def norm_layers(job: Job) -> list[Node]:
    """These go through a builder of their own, which supplies arguments."""
    parts = [node for node in built_nodes(job) if node.path[0] == "model" and node.is_stock]
    return [part["norm_cfg"] for part in parts if "norm_cfg" in part.value and part["norm_cfg"].type is not None]


def _model_parts(node: Node) -> Iterator[Node]:
    yield node
    for key in node.value:
        if key == "train_cfg":
            for settings in node[key].walk():
                yield from (part for name in TRAINING_PARTS for part in settings[name].each() if part.written)
        elif isinstance(key, str) and MODEL_PART.fullmatch(key):
            for part in node[key].each():
                yield from _model_parts(part)


def builder_of(node: Node) -> Node | None:
    """The nearest dict above this one that names a class, whose code gets this one first."""
    parent = node.parent
    return parent if parent is None or parent.type else builder_of(parent)


def is_handled_above(node: Node, key: str) -> bool:
    """Whether a class above this dict may add or take out the key before it builds it."""
    builder = builder_of(node)
    if builder is None:
        return False
    if builder.definition is None or not builder.is_stock:
        return True
    return any(ancestor.mentions(key) for ancestor in builder.definition.lineage)

"""The dicts that a job is sure to build through a registry. Other dicts may have a `type` that means anything."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache, reduce
from operator import getitem
from typing import Iterator, Sequence

from cfglint.plugin import Definition, Job, Node, Problem, Split, traces

LAYER_KEYS = ("norm_cfg", "act_cfg", "conv_cfg", "roi_layer")


def node_at(job: Job, key: Sequence[str | int]) -> Node:
    """The place in the config that an observation names."""
    return reduce(getitem, key, job.config)


def is_job(job: Job) -> bool:
    """Whether the config has a model and data. One that doesn't is a fragment, which other configs complete."""
    return bool(job.splits) and job.config["model"].type is not None


def has_stock_runner(job: Job) -> bool:
    """Whether the config leaves the choice of the runner's class to the framework."""
    return job.config["runner_type"].value in (None, "Runner")


def optimizer_of(job: Job) -> Node:
    """The optimizer's dict."""
    return job.config.at(job.framework.description.config.schedule.optimizer)


def optimizer_constructor(job: Job) -> Definition | None:
    """The class that the config names to build the optimizer; None if it names none, or that isn't found."""
    setting = job.config.at(job.framework.description.config.schedule.constructor)
    name = setting.get(str)
    return job.config.installation.find(name, setting.scope) if name else None


def has_stock_optimizer(job: Job) -> bool:
    """Whether the framework's own code builds the optimizer."""
    setting = job.config.at(job.framework.description.config.schedule.constructor)
    if not setting.written or setting.value is None:
        return True
    constructor = optimizer_constructor(job)
    return constructor is not None and constructor.is_upstream


def policy_of(job: Job) -> tuple[Node, str] | None:
    """The dict of a schedule that is named by its `policy`, and the name of its class; None if there is none."""
    schedule = job.framework.description.config.schedule
    if schedule.policy is None:
        return None
    settings = job.config.at(schedule.policy)
    policy = settings["policy"].get(str)
    return (settings, schedule.policy_hook.format(policy.title() if policy.islower() else policy)) if policy else None


def as_the_framework_trains(job: Job, problem: Problem) -> Problem:
    """A problem that rests on the framework's training function, with a doubt if the script may have its own."""
    if job.script is None or not job.script.imports:
        return problem
    return replace(problem, doubt=f"{job.script.file} may train with code of its own")


def ignored_wrappers(job: Job) -> list[Node]:
    """The dataset wrappers that the framework builds by hand, looking at no key but the wrapper's own."""
    wrappers = dict.fromkeys(wrapper for dataset in job.datasets for wrapper in dataset.wrappers)
    return [node for node in wrappers if node.type in job.framework.description.config.builders.hand_built_wrappers]


@lru_cache(maxsize=1)
def built_nodes(job: Job) -> list[Node]:
    """Every dict with a `type` that the job builds. A fragment builds none."""
    if not is_job(job):
        return []
    config, builders = job.config, job.framework.description.config.builders
    nodes = [*_model_parts(job, config["model"]), *config["custom_hooks"].each()]
    model = config["model"]
    if "train_cfg" in builders.beside_the_model and model.is_upstream and "train_cfg" not in model.value:
        nodes += _training_parts(job, config["train_cfg"])
    for split in job.splits:
        nodes += data_parts(job, split)
        nodes += [split.node[key] for key in builders.loader_parts]
    nodes += _switched_steps(job)
    nodes += [hook for key in builders.hook_tables for hook in config[key]]
    nodes += [part for key in builders.runner_parts for part in config.at(key).each() if part.written]
    return [node for node in dict.fromkeys(nodes) if node.type is not None]


def _switched_steps(job: Job) -> list[Node]:
    """The transforms that a framework's hook builds when it switches the pipeline."""
    steps = [step for trace in traces(job) if trace.hook and trace.hook.is_upstream for step in trace.steps]
    return [one.node for step in steps for one in (step, *step.side_steps)]


def data_parts(job: Job, split: Split) -> list[Node]:
    """The wrappers, datasets, transforms and evaluators that a split builds."""
    parts = [part for dataset in split.datasets for part in (*dataset.wrappers, dataset.node, *dataset.pipeline)]
    if job.framework.description.config.builders.builds_evaluators:
        parts += [evaluator.node for evaluator in split.evaluators]
    return parts


def layer_settings(job: Job) -> list[Node]:
    """Each dict such as `norm_cfg` in the model's stock parts. They have builders of their own, which add arguments."""
    parts = [node for node in built_nodes(job) if node.path[0] == "model" and node.is_upstream]
    return [part[key] for part in parts for key in LAYER_KEYS if isinstance(part.value.get(key), dict)]


def is_built_from(layer: Node) -> bool:
    """Whether the part that has this dict uses it. Some take a `norm_cfg`, and only store it."""
    definition = layer.parent.definition if layer.parent is not None else None
    return definition is not None and definition.hands_on(str(layer.path[-1]))


def norm_layers(job: Job) -> list[Node]:
    """Each `norm_cfg` of the model's stock parts that has a `type`, unless that type is unknown and never used."""
    layers = [layer for layer in layer_settings(job) if layer.path[-1] == "norm_cfg" and layer.type is not None]
    return [layer for layer in layers if layer.definition or not job.framework.installed or is_built_from(layer)]


def _model_parts(job: Job, node: Node) -> Iterator[Node]:
    builders = job.framework.description.config.builders
    yield node
    for key in node.value:
        if key == "train_cfg":
            yield from _training_parts(job, node[key])
        elif isinstance(key, str) and re.fullmatch(builders.model_parts, key):
            for part in node[key].each():
                yield from _model_parts(job, part)


def _training_parts(job: Job, train_cfg: Node) -> Iterator[Node]:
    names = job.framework.description.config.builders.training_parts
    for settings in train_cfg.walk():
        yield from (part for name in names for part in settings[name].each() if part.written)


def builder_of(node: Node) -> Node | None:
    """The nearest dict above this one that names a class, whose code gets this one first. None if there is none."""
    parent = node.parent
    return parent if parent is None or parent.type else builder_of(parent)


def is_handled_above(node: Node, key: str) -> bool:
    """Whether a class above this dict may add or take out the key before it builds it."""
    builder = builder_of(node)
    if builder is None:
        return False
    if builder.definition is None or (not builder.is_upstream and builder.definition.signature.open):
        return True
    return any(ancestor.mentions(key) for ancestor in builder.definition.lineage)

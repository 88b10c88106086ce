"""The dicts that go to a registry without a `type`."""

from __future__ import annotations

from functools import reduce
from operator import getitem
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, listing, near_match

from ..common import grouped
from ..shared.built import builder_of, data_parts, has_stock_optimizer, is_built_from, layer_settings, optimizer_of
from ..shared.head_settings import training_demands
from .constructors import arguments_of, checked_classes, may_get_any_arguments


def untyped_dicts(job: Job) -> Iterator[Problem]:
    """The problems that `argument-missing` reports for them. Dicts that one line sets are one problem."""
    found = [*_main_parts(job), *_runner_parts(job), *_training_parts(job), *_handed_to_registries(job)]
    found += [layer for layer in layer_settings(job) if layer and _is_untyped(layer) and is_built_from(layer)]
    nodes = [node for node in dict.fromkeys(found) if _is_untyped(node)]
    for same_line in grouped(nodes, lambda node: (node.variables[-1:], node.location, repr(node.value))).values():
        yield no_type(same_line)


def _is_untyped(node: Node) -> bool:
    return isinstance(node.value, dict) and "type" not in node.value


def _main_parts(job: Job) -> Iterator[Node]:
    """The backbones, necks, heads, datasets, transforms and metrics. The catalogue is enough to know these."""
    places = [*job.config["model"], *job.config["model"]["roi_head"]]
    parts = [part for place in places if _name(place).endswith(("backbone", "neck", "head")) for part in place.each()]
    roi_head = job.config["model"]["roi_head"]
    for kind in "bbox", "mask":
        if roi_head[f"{kind}_head"]:
            parts += roi_head[f"{kind}_roi_extractor"].each()
    parts += [part for split in job.splits if split.needed for part in data_parts(job, split)]
    for part in parts:
        builder = builder_of(part)
        if part.value and (builder is None or (builder.is_upstream and _takes(builder, part))):
            yield part


def _name(node: Node) -> str:
    return next(key for key in reversed(node.path) if isinstance(key, str))


def _takes(builder: Node, part: Node) -> bool:
    key = part.path[len(builder.path)]
    return builder.definition is not None and key == _name(part) and key in builder.definition.signature.accepted


def _runner_parts(job: Job) -> Iterator[Node]:
    """The hooks, samplers, schedulers and optimizer. A dict of dicts may hold one for each part of the model."""
    config, conventions = job.config, job.framework.description.config
    yield from config["custom_hooks"].each()
    for key in conventions.builders.hook_tables:
        yield from config[key]
    for split in job.splits:
        if split.needed:
            yield from (split.node[key] for key in conventions.builders.loader_parts)
    if not job.split("train"):
        return
    parts = [part for key in conventions.builders.need_a_type for part in config.at(key).each()]
    if has_stock_optimizer(job):
        parts += optimizer_of(job).each()
    yield from (part for part in parts if any(not entry.each() for entry in part))


def _training_parts(job: Job) -> Iterator[Node]:
    """The assigners and samplers that a detector's heads are known to build."""
    keys = job.framework.description.config.builders.training_parts
    for demand in training_demands(job):
        built = [*demand.keys, *demand.optional_keys]
        yield from (demand.settings[key] for key in built if key in keys and demand.settings[key])


def _handed_to_registries(job: Job) -> Iterator[Node]:
    """Those that a rehearsal sees a constructor hand to a registry, whoever wrote the class."""
    overridden = job.framework.description.config.builders.overridden
    for node, definition in checked_classes(job):
        suspects = [entry for entry in node if entry.path[-1] not in overridden and any(map(_is_untyped, entry.each()))]
        if not suspects or may_get_any_arguments(job, node):
            continue
        arguments = {**arguments_of(job, node, definition), **{_name(entry): entry.value for entry in suspects}}
        refusal = definition.refusal(arguments)
        if refusal and refusal.untyped and not job.config.installation.is_patched("__init__"):
            yield reduce(getitem, refusal.untyped, node)


def no_type(nodes: list[Node]) -> Problem:
    """The problem of equal dicts that have no `type`."""
    first = nodes[0]
    at, advice, fix = first, "add its `type`, which it doesn't inherit", None
    if misspelt := near_match("type", [key for key in map(str, first.value) if len(key) < len("dtype")]):
        at, advice = first[misspelt], f"did you mean 'type' for {misspelt!r}?"
        fix = Fix({node["type"].path: at.value for node in nodes}, tuple(node[misspelt].path for node in nodes))
    elif set(first.value) == {"num_classes"}:
        advice, fix = "take it out: no base has this head", Fix(remove=tuple(node.path for node in nodes))
    return Problem(
        "error",
        f"{first.key} has no type",
        at=at,
        details=[f"the same goes for {listing([node.key for node in nodes[1:]])}"] if nodes[1:] else [],
        otherwise="the job stops with \"must contain the key 'type'\"",
        help=advice,
        about=nodes,
        fix=fix,
    )

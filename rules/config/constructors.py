"""The dicts whose keys go to a constructor that was read, and the arguments that it gets."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import UNKNOWN, Definition, Job, Node

from ..shared.built import builder_of, built_nodes, has_stock_runner, ignored_wrappers, is_job, policy_of


def checked_classes(job: Job) -> Iterator[tuple[Node, Definition]]:
    """Each dict whose keys go to a constructor that was read, with its class."""
    ignored = ignored_wrappers(job)
    for node in built_nodes(job):
        if node.definition and node.definition.readable and node not in ignored:
            yield node, node.definition
    for node, name in _implied_types(job):
        definition = job.config.installation.find(name, node.scope)
        if definition and definition.location.file:
            yield node, definition


def _implied_types(job: Job) -> Iterator[tuple[Node, str]]:
    """The dicts that need no `type`, each with the class that the runner builds from it."""
    if not is_job(job) or not has_stock_runner(job):
        return
    conventions = job.framework.description.config
    if policy := policy_of(job):
        yield policy
    for key, name in conventions.builders.default_types.items():
        node = job.config[key]
        if node.get(dict) and not {"type", "constructor"} & set(node.value):
            yield node, name
    loops, loop = conventions.schedule.loops, job.config["train_cfg"]
    if loops and loop.get(dict) and "type" not in loop.value:
        yield loop, next(name for name, by_epoch in loops.counts_epochs.items() if by_epoch == bool(loop["by_epoch"]))


def taken_by_builder(job: Job, node: Node) -> tuple[str, ...]:
    """The keys that never reach the class."""
    return ("type", "_scope_", *job.framework.description.config.builders.taken.get(str(node.path[0]), ()))


def may_get_any_arguments(job: Job, node: Node) -> bool:
    """Whether the runner, a builder or the project's code may rewrite the dict before it is built."""
    conventions = job.framework.description.config.builders
    if node.path[0] in conventions.runner_parts or not all(builder.is_upstream for builder in _builders(node)):
        return True
    return any(isinstance(node.value.get(key), (list, tuple)) for key in conventions.list_makes_datasets)


def arguments_of(job: Job, node: Node, definition: Definition) -> dict[str, object]:
    """What the class gets, with UNKNOWN for what its builders may set."""
    conventions = job.framework.description.config.builders
    classes = [cls for builder in _builders(node) if builder.definition for cls in builder.definition.lineage]
    handled = frozenset().union(*(cls.keys for cls in classes))
    taken = taken_by_builder(job, node)
    arguments = {str(key): value for key, value in node.value.items() if key not in taken}
    for key in [*arguments, *definition.signature.accepted]:
        is_placeholder = conventions.fills_placeholders and "${" in str(arguments.get(key))
        is_given = key in taken or (key in conventions.supplied + conventions.overridden and key not in node.value)
        if is_placeholder or is_given or key in handled:
            arguments[key] = UNKNOWN
    model = job.config["model"]
    if node == model and job.config["data_preprocessor"].written:
        arguments.setdefault("data_preprocessor", UNKNOWN)
    if node == model["backbone"] and model.is_a(*conventions.pass_pretrained_on) and model.value.get("pretrained"):
        arguments["pretrained"] = model["pretrained"].value
    return arguments


def _builders(node: Node) -> Iterator[Node]:
    builder = builder_of(node)
    if builder is not None:
        yield builder
        yield from _builders(builder)

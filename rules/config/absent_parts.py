"""Keys that no constructor's signature asks for, and without which the job stops all the same."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, listing

from ..shared.built import builder_of, data_parts, has_stock_runner, norm_layers, optimizer_of


def absent_parts(job: Job) -> Iterator[Problem]:
    """The problems that `argument-missing` reports for these keys."""
    if not has_stock_runner(job):
        return
    for node in dict.fromkeys(_registry_dicts(job)):
        if node.value and "type" not in node.value:
            yield _untyped(node)
    yield from _group_counts(job)
    yield from _datasets(job)
    yield from _optimizer(job)
    yield from _preprocessor(job)


def _registry_dicts(job: Job) -> Iterator[Node]:
    """The dicts that stock code hands to a registry as they are."""
    places = [*job.config["model"], *job.config["model"]["roi_head"]]
    parts = [part for place in places if _name(place).endswith(("backbone", "neck", "head")) for part in place.each()]
    parts += [part for split in job.splits if split.needed for part in data_parts(job, split)]
    for part in parts:
        builder = builder_of(part)
        if builder is None or (builder.is_upstream and _takes(builder, part)):
            yield part


def _name(node: Node) -> str:
    return next(key for key in reversed(node.path) if isinstance(key, str))


def _takes(builder: Node, part: Node) -> bool:
    key = part.path[len(builder.path)]
    return builder.definition is not None and key == _name(part) and key in builder.definition.signature.accepted


def _untyped(node: Node) -> Problem:
    is_only_a_count = set(node.value) == {"num_classes"}
    return Problem(
        "error",
        f"{node.key} has no type",
        at=node,
        otherwise="the job stops with \"must contain the key 'type'\"",
        help="take it out: no base has this head" if is_only_a_count else "add its `type`, which it doesn't inherit",
        about=[node],
        fix=Fix(remove=(node.path,)) if is_only_a_count else None,
    )


def _group_counts(job: Job) -> Iterator[Problem]:
    layers = [layer for layer in norm_layers(job) if layer.type == "GN" and "num_groups" not in layer.value]
    if layers:
        yield Problem(
            "error",
            "GN needs 'num_groups'",
            at=layers[0],
            otherwise="the job stops when it builds the model",
            help=f"add num_groups to {listing([layer.key for layer in layers])}; it must divide each layer's channels",
        )


def _datasets(job: Job) -> Iterator[Problem]:
    for key in job.framework.description.config.dataloaders.needed:
        loader = job.config[key]
        if loader.get(dict) and "dataset" not in loader.value:
            yield Problem(
                "error",
                f"{loader.key} has no dataset",
                at=loader,
                otherwise="the job stops when it builds the dataloader",
                help="add dataset=dict(type=...)",
            )


def _optimizer(job: Job) -> Iterator[Problem]:
    wrapper = optimizer_of(job).parent
    if wrapper is None or wrapper.type not in job.framework.description.config.schedule.optimizer_wrappers:
        return
    if "optimizer" not in wrapper.value and "constructor" not in wrapper.value:
        yield Problem(
            "error",
            f"{wrapper.key} has no optimizer",
            at=wrapper,
            otherwise="the job stops before its first step",
            help="add optimizer=dict(type=...)",
        )


def _preprocessor(job: Job) -> Iterator[Problem]:
    """A problem if the model falls back on a preprocessor that leaves the images in a list."""
    model, is_collated = job.config["model"], any(split.node["collate_fn"] for split in job.splits)
    if job.preprocessor.value is not None or is_collated or not model.is_upstream:
        return
    for name, bases in job.framework.description.config.builders.preprocessors.items():
        if model.is_a(*bases):
            yield Problem(
                "error",
                f"{model.type} has no data_preprocessor, so nothing stacks the images of a batch",
                at=model,
                otherwise='the first batch stops with "conv2d() received an invalid combination of arguments"',
                help=f"add data_preprocessor=dict(type='{name}', ...) to the model",
            )

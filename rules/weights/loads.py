"""Questions about a checkpoint that the job read."""

from __future__ import annotations

from math import prod
from typing import Iterable, Mapping, Sequence

from cfglint.plugin import Job, Load, Node, PartWeights, Weights

from ..shared.built import node_at

Shapes = Mapping[str, Sequence[int]]
LIBRARY_KEYS = ("model_name", "name", "checkpoint_path")  # Of the classes that wrap a model of timm or transformers.


def weights_of(job: Job) -> Weights | None:
    """None if the dry run stopped before the model had its weights."""
    return next(iter(job.observed(Weights)), None)


def is_plain(job: Job, part: PartWeights) -> bool:
    """Whether it is of a stock class that gets no weights from a library."""
    node = node_at(job, part.key)
    return bool(part.key) and node.is_stock and not any(node[key] for key in LIBRARY_KEYS)


def source_node(job: Job, load: Load) -> Node:
    """The key that names the file, or else the one that makes the job look for it, or else the model."""
    if load.key:
        return node_at(job, load.key)
    return job.config["resume"] or job.config["auto_resume"] or job.config["model"]


def values_in(shapes: Shapes, names: Iterable[str] | None = None) -> int:
    """How many values these tensors hold; by default, all of them."""
    return sum(prod(shapes[name]) for name in (shapes if names is None else names))


def full_name(load: Load, name: str) -> str:
    """A parameter's name in the whole model."""
    return f"{load.part}.{name}" if load.part else name


def names_within(load: Load, part: str) -> list[str]:
    """Those of the load's parameters that belong to this child of the model."""
    return [name for name in load.wanted if full_name(load, name).startswith(f"{part}.")]


def percent(some: int, total: int) -> str:
    share = 100 * some / max(total, 1)
    return "under 1%" if 0 < share < 1 else f"{share:.0f}%"


def mismatch_of(load: Load, names: Sequence[str]) -> str:
    """The first of these parameters that the file has in another shape, in words."""
    name = names[0]
    stored, wanted = ("x".join(map(str, shapes[name])) for shapes in (load.mismatched, load.wanted))
    others = f", one of {len(names):,} that differ" if len(names) > 1 else ""
    return f"{full_name(load, name)} is {stored} in the file and {wanted} in the model{others}"

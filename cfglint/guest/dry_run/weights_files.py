"""Describes a checkpoint as it is read, and keeps none of its tensors."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterator, Mapping, NamedTuple

import torch

SAMPLED_VALUES = 16
DEEPEST_NESTING = 3
TRAINING_STATE = ("meta", "optimizer", "optimizer_states", "param_schedulers", "message_hub")
LEAST_COSINE = 0.9


class Mark(NamedTuple):
    """Enough of a tensor to know it again under any name: its size, and a few evenly spaced values."""

    size: int
    values: tuple[float, ...]

    @property
    def is_telling(self) -> bool:
        """A tensor of one repeated value may be equal to another by chance."""
        return len(set(self.values)) > 1

    def resembles(self, other: Mark) -> bool:
        """Whether it is the other, even if that has since been scaled or rounded."""
        product = sum(mine * theirs for mine, theirs in zip(self.values, other.values))
        lengths = math.sqrt(sum(value * value for value in self.values) * sum(value * value for value in other.values))
        return self == other or product > LEAST_COSINE * lengths


def mark_of(tensor: Any) -> Mark:
    flat = tensor.detach().reshape(-1)
    step = max(1, len(flat) // SAMPLED_VALUES)
    return Mark(len(flat), tuple(flat[::step][:SAMPLED_VALUES].tolist()))


def is_plain_tensor(value: object) -> bool:
    """Whether its values can be read, as those of a sparse, lazy or meta tensor can't."""
    if not isinstance(value, torch.Tensor) or type(value).__name__.startswith("Uninitialized"):
        return False
    return bool(value.layout == torch.strided and value.device.type != "meta" and value.is_floating_point())


class Contents:
    """
    Attributes:
        stored, classes, epoch, iteration: as `Load` has them.
        marks: those of all of its weights.
        entries: its top-level keys.
        groups, rates, schedulers: as `Resumed` has those that were saved.
    """

    def __init__(self, checkpoint: Any) -> None:
        top = checkpoint if isinstance(checkpoint, Mapping) else {}
        if isinstance(checkpoint, torch.nn.Module):
            top = checkpoint.state_dict()
        found = dict(_dicts_of_tensors(top, ()))
        self.stored = {
            place: {name: list(tensor.shape) for name, tensor in tensors.items()} for place, tensors in found.items()
        }
        self.marks = {mark_of(tensor) for tensors in found.values() for tensor in tensors.values()}
        self.entries = set(top)
        meta = _mapping(top.get("meta"))
        self.epoch, self.iteration = _whole(meta.get("epoch")), _whole(meta.get("iter"))
        described = _mapping(meta.get("dataset_meta"))
        self.classes = class_names(described.get("classes", described.get("CLASSES", meta.get("CLASSES"))))
        groups, schedulers = _mapping(top.get("optimizer")).get("param_groups", ()), top.get("param_schedulers")
        self.groups = group_sizes(groups) if "optimizer" in top else None
        self.rates = initial_rates(groups)
        self.schedulers = [_numbers_in(state) for state in schedulers] if isinstance(schedulers, list) else []


def class_names(value: object) -> list[str] | None:
    return [str(name) for name in value] if isinstance(value, (list, tuple)) and value else None


def group_sizes(groups: Any) -> list[int]:
    """Without the group that mmengine adds to keep the base rate, whose `params` is a tensor."""
    return [len(group["params"]) for group in groups if isinstance(group["params"], list)]


def initial_rates(groups: Any) -> list[float]:
    """Of the same groups. Without a scheduler, none has one."""
    return [float(one["initial_lr"]) for one in groups if isinstance(one["params"], list) and "initial_lr" in one]


def _numbers_in(state: object) -> dict[str, list[float]]:
    """A scheduler keeps its milestones in a `Counter`."""
    found = {}
    for name, value in _mapping(state).items():
        values = sorted(value.elements()) if isinstance(value, Counter) else [value]
        if all(isinstance(one, (int, float)) for one in values):
            found[name] = values
    return found


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _whole(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _dicts_of_tensors(entries: Any, place: tuple[str, ...]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    tensors = {name: value for name, value in entries.items() if isinstance(name, str) and is_plain_tensor(value)}
    if tensors:
        yield "/".join(place), tensors
    if len(place) == DEEPEST_NESTING:
        return
    for name, value in entries.items():
        if isinstance(name, str) and isinstance(value, Mapping) and name not in TRAINING_STATE:
            yield from _dicts_of_tensors(value, (*place, name))

"""Sorts every annotation or pixel of a job into exactly one group."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator, Literal

import numpy as np
from numpy.typing import NDArray

from ...model.facts import Facts, Value
from ...model.job import Job
from ...model.labels import Labels

Kind = Literal["class", "ignored", "dropped"]


@dataclass(frozen=True)
class Group:
    """What one row of the table stands for.

    Attributes:
        identity: what should get the same label everywhere: the name that the files give, or else the bare value.
            None for a class that no file holds, and for a group that has a `reason`.
        reason: why these annotations, of whatever class, are dropped or ignored.
        undeclared: its file lists categories, and this value is not among them.
    """

    kind: Kind
    label: int | None
    name: str | None
    identity: Value | None = None
    undeclared: bool = False
    reason: str | None = None


@dataclass
class Tally:
    """`counts` has an entry for each split whose files hold the group, even if none of it is kept."""

    values: dict[Value, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)


def tally(job: Job) -> dict[Group, Tally]:
    tallies: dict[Group, Tally] = {}
    for dataset, _, labels in job.labelled():
        for group, value, amount in [*_by_value(labels), *_losses(labels)]:
            entry = tallies.setdefault(group, Tally())
            if value is not None:
                entry.values.setdefault(value)
            entry.counts[dataset.split] += amount
    seen = {(group.label, group.name) for group in tallies}
    for _, facts, labels in job.labelled():
        declared = {name: value for value, name in facts.categories}
        for label, name in enumerate(labels.names or ()):
            if (label, name) not in seen:
                values: dict[Value, None] = {declared[name]: None} if name in declared else {}
                tallies.setdefault(Group(_kind(labels, label), label, name), Tally(values))
    return tallies


def name_at(names: tuple[str, ...] | None, label: int | None) -> str | None:
    return names[label] if names and label is not None and 0 <= label < len(names) else None


def _kind(labels: Labels, label: int | None) -> Kind:
    if label is None:
        return "dropped"
    return "ignored" if label == labels.void else "class"


def _by_value(labels: Labels) -> Iterator[tuple[Group, Value | None, int]]:
    facts = labels.facts
    declared = dict(facts.categories)
    amounts = _amounts(facts, labels.targets | ~_has_class(labels))
    for value, label, amount in zip(facts.values, labels.of_value, amounts):
        is_name = isinstance(value, str) and not declared and facts.unit != "pixel"
        own_name = str(value) if is_name else declared.get(value)
        name, identity = (name_at(labels.names, label), value) if own_name is None else (own_name, own_name)
        yield Group(_kind(labels, label), label, name, identity, bool(declared) and own_name is None), value, amount


def _losses(labels: Labels) -> Iterator[tuple[Group, Value | None, int]]:
    """The rows of a class that aren't learned or scored, each under the first reason that applies to it."""
    facts = labels.facts
    left_out = {reason: facts.rows_of(samples) for reason, samples in labels.filtered.items()}
    if labels.unwanted is not None:
        left_out["`indices` doesn't take the image"] = facts.rows_of(labels.unwanted)
    reasons: dict[Kind, dict[str, NDArray[np.bool_]]] = {
        "dropped": {"their image isn't listed": facts.sample < 0, **left_out, **labels.dropped},
        "ignored": labels.ignored,
    }
    remaining = _has_class(labels)
    for kind, by_reason in reasons.items():
        for reason, rows in by_reason.items():
            if amount := facts.total(remaining & rows):
                yield Group(kind, None, None, reason=reason), None, amount
            remaining &= ~rows


def _has_class(labels: Labels) -> NDArray[np.bool_]:
    return np.array([_kind(labels, label) == "class" for label in labels.of_value], bool)[labels.facts.value]


def _amounts(facts: Facts, rows: NDArray[np.bool_]) -> list[int]:
    weights = None if facts.amount is None else facts.amount[rows]
    return [int(amount) for amount in np.bincount(facts.value[rows], weights, len(facts.values))]

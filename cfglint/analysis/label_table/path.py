"""Follows each label on through the heads and the evaluator, and says where the path breaks."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations
from typing import Iterator

from ...model.facts import Value
from ...model.job import Dataset, Head, Job
from ...results import LabelRow
from .tally import Group, Tally, name_at

UNFOLLOWED = "a step that cfglint can't follow may change this label"


class LabelPath:
    """A reason names no class, so that the rows that share it can be listed under it once."""

    def __init__(self, job: Job, tallies: dict[Group, Tally], splits: tuple[str, ...]) -> None:
        self._job, self._tallies, self._splits = job, tallies, splits
        counted = [head for head in job.heads if head.count.get(int)]
        self._heads = [head for head in counted if head.covers and not head.copy_of]
        self._background = max((head.background for head in self._heads), default=0)
        dataset, _, labels = next(job.labelled())
        self._things = dataset.classes.things
        self._found = labels.names or ()
        self._configured = self._listed_by(dataset) or self._found
        self._evaluated = self._evaluated_names()
        self._configured_set, self._evaluated_set = set(self._configured), set(self._evaluated or ())
        self._inconsistent = _inconsistent(tallies)
        self._is_exact = all(labels.exact for _, _, labels in job.labelled())
        training = [dataset for dataset in job.datasets if dataset.split == "train"]
        self._training_is_known = bool(training) and all(d.labels and d.labels.facts.complete for d in training)
        self._misread = {value for _, _, labels in job.labelled() for value in labels.misread}
        self._trained = {group.label for group, tally in tallies.items() if tally.counts["train"]}

    def rows(self) -> Iterator[LabelRow]:
        for group, tally in self._tallies.items():
            if not (self._background and group.label == 0 and group.identity is None):
                yield self._row(group, tally)
        yield from self._missing_classes()
        yield from self._unused_channels()
        yield from self._background_row()

    def _listed_by(self, dataset: Dataset) -> tuple[str, ...] | None:
        return dataset.classes.names and ("background",) * self._background + dataset.classes.names

    def _evaluated_names(self) -> tuple[str, ...] | None:
        """The name under which each label is scored: the annotation file's for COCO, and else the class list's."""
        split = next((split for split in self._job.splits if split.name != "train" and split.datasets), None)
        if split is None:
            return None
        for evaluator in split.evaluators:
            if evaluator.source:
                return evaluator.labels.names if evaluator.labels else None
        dataset, labels = split.datasets[0], split.datasets[0].labels
        datasets_score = self._job.framework.description.evaluation.datasets_score
        if labels and labels.facts.categories and self._job.task == "detection" and datasets_score:
            return labels.names
        return self._listed_by(dataset) or (labels.names if labels else None)

    def _row(self, group: Group, tally: Tally) -> LabelRow:
        label = group.label if group.kind == "class" else None
        onward = [] if label is None else list(self._breaks_of_class(label, group.name))
        breaks = [*self._breaks_in_files(group), *onward[:1]]
        if self._misread.intersection(tally.values):
            breaks = [f"{self._job.framework} gives some of these values the wrong label"]
        notes = list(self._notes(group))
        if breaks and not self._is_exact:
            breaks, notes = [], [*breaks, UNFOLLOWED, *notes]
        return LabelRow(
            group.kind,
            tuple(tally.values),
            group.name,
            group.label,
            None if label is None else self._channel(label),
            name_at(self._evaluated, label),
            {split: tally.counts[split] for split in self._splits},
            tuple(breaks),
            tuple(notes),
        )

    def _notes(self, group: Group) -> Iterator[str]:
        if group.reason:
            yield group.reason
        if group.kind == "dropped" and group.name is not None:
            yield "it is not among the dataset's classes"
        if group.kind == "ignored" and group.name is not None:
            yield "it is listed as a class, but its label is the ignored one"

    def _breaks_in_files(self, group: Group) -> Iterator[str]:
        if group.kind == "dropped" and group.identity is not None and group.name is None:
            yield "no category has this id" if group.undeclared else "the dataset can't make a label of this value"
        elif group.identity in self._inconsistent:
            yield "the same class or value gets another label elsewhere"

    def _breaks_of_class(self, label: int, name: str | None) -> Iterator[str]:
        """Why a label's path breaks, in the order of the path, so that the first is the cause of any others."""
        for head in self._heads_for(label):
            if head.when_smaller and not 0 <= label - self._first_label(head) < head.count.value:
                yield f"it has no channel, since {head.count.key} is {head.count.value}"
        if self._configured and name_at(self._configured, label) is None:
            yield "the class list has no name for its label"
        elif _is_misplaced(name, label, self._configured, self._configured_set):
            yield "the class list has it in another place, so predictions get another name"
        if self._evaluated is not None and name_at(self._evaluated, label) is None:
            yield "evaluation has no class for its label"
        elif _is_misplaced(name, label, self._evaluated or (), self._evaluated_set):
            yield "evaluation scores its label as another class"
        if self._training_is_known and label not in self._trained:
            yield "training sees none of it"

    def _heads_for(self, label: int) -> list[Head]:
        if self._things is None:
            return [head for head in self._heads if head.covers == "classes"]
        part = "things" if label < self._things else "stuff"
        return [head for head in self._heads if head.covers in ("classes", part)]

    def _first_label(self, head: Head) -> int:
        return (self._things or 0) if head.covers == "stuff" else 0

    def _channel(self, label: int) -> int | None:
        """The label's channel in the head that makes the predictions; None if it has none."""
        if self._job.task == "segmentation" and self._job.heads and self._job.heads[0].channels == 1:
            return 0 if label == 1 else None
        head = next(iter(self._heads_for(label)), None)
        if head is None:
            return None
        own = label - self._first_label(head)
        if not 0 <= own < head.count.value:
            return None
        has_things_too = any(other.node == head.node and other.covers == "things" for other in self._heads)
        return label if has_things_too else own

    def _missing_classes(self) -> Iterator[LabelRow]:
        """The configured classes that select nothing from the files, and so get no label."""
        if self._configured_set.issuperset(self._found):
            labelled = {group.name for group in self._tallies if group.label is not None}
            for name in self._configured[self._background :]:
                if name not in labelled:
                    yield LabelRow("class", name=name, breaks=("the files have no category of this name",))

    def _unused_channels(self) -> Iterator[LabelRow]:
        reached = [group.label + 1 for group in self._tallies if group.kind == "class" and group.label is not None]
        first = max([len(self._configured), *reached])
        wide = [head for head in self._heads if head.covers == "classes" and head.count.value > first]
        for size in sorted({head.count.value for head in wide}):
            head = min((head for head in wide if head.count.value == size), key=lambda head: not _harm(head))
            name = f"channel {first}" if size == first + 1 else f"channels {first} to {size - 1}"
            if harm := _harm(head):
                yield LabelRow("unused", name=name, breaks=(f"{head.count.key} is {size}: {harm}",))
            else:
                yield LabelRow("unused", name=name, notes=(f"{head.count.key} is {size}",))

    def _background_row(self) -> Iterator[LabelRow]:
        """The row of a detector's own background class, which under a sigmoid has no channel."""
        head = next((head for head in self._heads if head.covers == "classes"), None)
        if head and self._job.task == "detection":
            label = 0 if self._background else head.count.value
            has_channel = (head.channels or 0) > head.count.value - self._background
            yield LabelRow("background", label=label, channel=label if has_channel else None)


def _harm(head: Head) -> str | None:
    return head.when_different or head.when_larger


def _is_misplaced(name: str | None, label: int, names: tuple[str, ...], as_set: set[str]) -> bool:
    """Whether the list holds the name at another label. Calling the folder "n01440764" "tench" is no fault."""
    return name_at(names, label) != name and name in as_set


def _inconsistent(tallies: dict[Group, Tally]) -> set[Value]:
    """The names that get two labels, and the values on whose label two splits can't agree.

    The datasets of one split may rightly write their classes with different values.
    """
    labels: dict[Value, dict[str, set[int | None]]] = defaultdict(lambda: defaultdict(set))
    for group, tally in tallies.items():
        if group.identity is not None:
            for split in tally.counts:
                labels[group.identity][split].add(group.label)
    return {
        identity
        for identity, by_split in labels.items()
        if any(one.isdisjoint(other) for one, other in combinations(by_split.values(), 2))
        or (isinstance(identity, str) and any(len(own - {None}) > 1 for own in by_split.values()))
    }

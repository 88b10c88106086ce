"""The class names in the config and in the annotations, for the rules that compare them."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from cfglint.plugin import Dataset, Job, Labels

from ..shared.classifiers import reads

BACKGROUND_NAMES = ("background", "bg")
NAMES_COMPARED = 20


def named_by_config(job: Job) -> Iterator[tuple[Dataset, tuple[str, ...], Labels]]:
    """Each dataset that picks its annotations by the configured names, with those names."""
    conventions = job.framework.description.labels
    if not conventions.selects_by_name:
        return
    for dataset, facts, labels in job.labelled():
        has_names = dataset.source and dataset.source.reader != "data_list" and not dataset.source.plugin
        takes_all = dataset.node.is_a(*conventions.keep_every_category)
        if dataset.classes.names and facts.complete and has_names and not takes_all:
            yield dataset, dataset.classes.names, labels


def has_label_files(dataset: Dataset) -> bool:
    """Whether it reads an XML or DOTA file for each image. These declare no categories, so labels follow the config."""
    return reads(dataset, "voc", "dota")


def names_in(labels: Labels) -> list[str]:
    """The names that the files declare, or in a format that declares none, those that they use."""
    facts = labels.facts
    if facts.categories or not facts.files:
        return list(dict.fromkeys(name for _, name in facts.categories))
    return list(dict.fromkeys(map(str, facts.values)))


def classes_in_files(labels: Labels) -> list[str]:
    """`names_in`, without a parent category that has no annotation, unless a real class has its name too."""
    declared = Counter(name for _, name in labels.facts.categories)
    declared.subtract(labels.facts.empty_parents)
    return [name for name in names_in(labels) if declared.get(name) != 0]


def left_out(labels: Labels) -> dict[str, int]:
    """How many annotations each name has that gets no label."""
    import numpy as np

    facts = labels.facts
    name_of = dict(facts.categories) if not facts.files else {value: str(value) for value in facts.values}
    totals = np.bincount(facts.value[facts.sample >= 0], minlength=len(facts.values)).tolist()
    found: dict[str, int] = {}
    for value, label, total in zip(facts.values, labels.of_value, totals):
        if label is None and total and value in name_of:
            found[name_of[value]] = found.get(name_of[value], 0) + total
    return found


def raises_on_name(job: Job, dataset: Dataset, labels: Labels) -> bool:
    """Whether the loader looks up a name that isn't listed. It doesn't get to those of the rows that it drops."""
    unlisted = ~labels.selected
    for dropped in labels.dropped.values():
        unlisted &= ~dropped
    return dataset.node.is_a(*job.framework.description.labels.refuse_unlisted_names) and bool(unlisted.any())


def plain(name: str) -> str:
    """A name without its case, spaces, hyphens and underscores."""
    return "".join(character for character in name.casefold() if character not in "_-" and not character.isspace())

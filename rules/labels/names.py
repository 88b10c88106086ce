"""What the rules on class names share."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Job, Labels

BACKGROUND_NAMES = ("background", "bg")


def named_by_config(job: Job) -> Iterator[tuple[Dataset, tuple[str, ...], Labels]]:
    """Each dataset that picks its annotations by the configured names, with those names."""
    for dataset, facts, labels in job.labelled() if job.task == "detection" else ():
        node = dataset.node
        takes_all = node.is_a("LVISV05Dataset") or (job.framework.era < 3 and node.is_a("CocoPanopticDataset"))
        has_names = dataset.source and dataset.source.reader != "data_list" and not dataset.source.plugin
        if dataset.classes.names and facts.complete and has_names and not takes_all:
            yield dataset, dataset.classes.names, labels


def is_xml(dataset: Dataset) -> bool:
    return dataset.node.is_a("XMLDataset")


def names_in(labels: Labels) -> list[str]:
    """The names that the files declare, or in a format that declares none, those that they use."""
    facts = labels.facts
    return list(dict.fromkeys([name for _, name in facts.categories] or map(str, facts.values if facts.files else ())))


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


def plain(name: str) -> str:
    """A name without its case, spaces, hyphens and underscores."""
    return "".join(character for character in name.casefold() if character not in "_-" and not character.isspace())

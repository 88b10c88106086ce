"""Which count each head should have, and which labels it gets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Dataset, Head, Job, Labels, count, trace_of

from ..common import is_needed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TORCH_IGNORE_INDEX = -100  # The label that cross-entropy skips unless it is given another.


def reference_dataset(job: Job) -> Dataset | None:
    """The dataset whose classes the model learns. None if there is none."""
    return next(iter(job.datasets), None)


def reference_names(job: Job) -> tuple[str, ...] | None:
    """The classes that the model learns, by the config or else by the files. None if neither names them."""
    dataset = reference_dataset(job)
    if dataset is None:
        return None
    if dataset.classes.names:
        return dataset.classes.names
    if not (dataset.labels and dataset.labels.names):
        return None
    background = max((head.background for head in job.heads), default=0)
    return dataset.labels.names[background:]


def original(head: Head) -> Head:
    """The head whose count this one repeats, or else itself."""
    return original(head.copy_of) if head.copy_of else head


def classes_in(head: Head) -> int | None:
    """How many of the dataset's classes the head's count stands for. None if it is no number."""
    given = head.count.get(int)
    return None if given is None else given - head.background


def classes_due(job: Job, head: Head) -> int | None:
    """How many classes the head's count should stand for, by the dataset alone. None if that isn't known."""
    dataset, names, covers = reference_dataset(job), reference_names(job), original(head).covers
    if dataset is None or names is None or covers is None:
        return None
    things = dataset.classes.things
    if covers == "classes":
        return len(names)
    if things is None:
        return None
    return things if covers == "things" else len(names) - things


def rows_outside(job: Job, limit: int) -> Iterator[tuple[Dataset, NDArray[np.bool_]]]:
    """Each dataset that has labels outside 0 to `limit` - 1, and those rows."""
    for dataset, _, labels in job.labelled():
        if any(label is not None and label != labels.void and not 0 <= label < limit for label in labels.of_value):
            rows = labels.targets & ((labels.label >= limit) | (labels.label < 0))
            if rows.any():
                yield dataset, rows


def relabelling_doubt(job: Job, datasets: list[Dataset]) -> str | None:
    """The project's transform that may change these datasets' labels on their way to the head, in words; else None."""
    steps = [step for data in datasets for step in trace_of(job, data).steps if "labels" in step.effect.unknown]
    own = next((step for step in steps if not step.node.is_upstream), None)
    return None if own is None else f"the project's {own.node.type} may change the labels"


def doubt_about_count(job: Job, head: Head) -> str | None:
    """Why the class list may be what is wrong. None if the data shows just the classes that it names."""
    needed = [data for data in job.datasets if is_needed(job, data)]
    read = [data.labels for data in needed if data.labels and data.labels.facts.complete and data.labels.facts.images]
    if not read or len(read) < len(needed):
        return "cfglint hasn't read all the data"
    if not all(labels.exact for labels in read):
        return "the labels may change on their way to the head"
    for labels in read:
        lost = (~labels.selected).nonzero()[0]
        if len(lost):
            value = labels.facts.values[labels.facts.value[lost[0]]]
            return f"the data also has {dict(labels.facts.categories).get(value, value)!r}"
    names, values = reference_names(job) or (), set().union(*map(_raw_classes, read))
    if read[0].facts.unit == "pixel" and len(values) > len(names):
        is_explained = all(data.node["reduce_zero_label"] for data in needed) and len(values - {0}) == len(names)
        if not is_explained or len(values) == classes_in(head):
            return f"the masks hold {count(len(values), 'value')}"
    seen = {label for labels in read for label in labels.counts(labels.selected) if label != labels.void}
    declared = {name for labels in read for _, name in labels.facts.categories}
    if len(seen) < len(names) and not declared.issuperset(names):
        return f"the data shows only {count(len(seen), 'class')}"
    return None


def _raw_classes(labels: Labels) -> set[int | str]:
    """The values in the files, apart from the one that means "ignore" as it stands."""
    return {value for value in labels.facts.values if value != labels.void}

"""What rules of several subjects share: the severity policy, and how they name data."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Callable, Hashable, Iterable, Iterator, Sequence, TypeVar

from cfglint.plugin import Dataset, Evaluator, Evidence, Fix, Job, Node, Severity, count, listing

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
MATERIAL_SHARE = 0.01
SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}
EXAMPLES_SHOWN = 3
# The rules by which the heads or the data disagree with a list of class names.
AGAINST_A_LIST = (
    *("num-classes-mismatch", "categories-left-out", "class-not-in-annotations", "masks-renumbered"),
    *("splits-disagree", "class-folders-mismatch"),
)
# Those that doubt a head's class count.
AGAINST_A_COUNT = ("num-classes-mismatch", "label-out-of-range", "label-count-mismatch", "labels-start-at-one")


def severity_of_loss(lost: int, total: int, whole_class: bool = False) -> Severity:
    """The severity of an unintended loss or misreading: an error once it takes a whole class, or over 1%."""
    return "error" if whole_class or lost > MATERIAL_SHARE * total else "warning"


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items under each key, in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def in_each(number: int, plural: str) -> str:
    """The end of an advice that applies several times: " in both heads"."""
    return "" if number < 2 else f" in {'both' if number == 2 else f'all {number}'} {plural}"


def split_word(part: Dataset | Evaluator) -> str:
    """The name of its split in a sentence, such as "validation"."""
    return SPLIT_WORDS.get(part.split, part.split)


def source_of(part: Dataset | Evaluator) -> str:
    """The file or folder that it reads, or else its key, with its type if its records were read."""
    if part.source:
        return part.source.path
    return f"{part.node.key} ({part.node.type})" if isinstance(part, Dataset) and part.records else part.node.key


def is_needed(job: Job, part: Dataset | Evaluator) -> bool:
    """Whether the job can't run without its split."""
    return any(split.needed for split in job.splits if split.name == part.split)


def is_left_over(value: Node, *causes: Node) -> bool:
    """Whether the value is a default, or was set further up the bases than one of the settings that it must follow.

    Of two settings that disagree, only then is it clear which one the user meant.
    """
    return not value.written or any(
        cause.written and cause.inheritance_depth < value.inheritance_depth for cause in causes
    )


def moved_inward(wrapper: Node, keys: Sequence[str], inner: Node) -> Fix:
    """The fix that moves a wrapper's keys into its dataset. It is safe if it replaces nothing that is as recent."""
    assign = {}
    for key in keys:
        old, new = inner[key], wrapper[key].value
        merges = old.written and isinstance(old.value, dict) and isinstance(new, dict)
        assign[old.path] = {**old.value, **new} if merges else new
    is_clear = all(is_left_over(inner[key], wrapper[key]) or inner[key].value == wrapper[key].value for key in keys)
    return Fix(assign, tuple(wrapper[key].path for key in keys), safe=is_clear)


def found_in(dataset: Dataset, rows: NDArray[np.bool_]) -> str:
    """Where these rows are: "2 of 2,975 training masks: a.png (31 px) and b.png (4 px)"."""
    facts = dataset.facts
    assert facts
    samples = facts.samples_of(rows)
    is_mask = facts.unit == "pixel"
    total = count(len(facts.images), f"{split_word(dataset)} {'mask' if is_mask else 'image'}")
    place = "" if facts.files or dataset.records else f" in {source_of(dataset)}"
    return f"{len(samples):,} of {total}{place}: {listing(list(_examples(dataset, rows)), len(samples))}"


def _examples(dataset: Dataset, rows: NDArray[np.bool_]) -> Iterator[str]:
    facts = dataset.facts
    assert facts
    for sample in facts.samples_of(rows)[:EXAMPLES_SHOWN].tolist():
        own = rows & (facts.sample == sample)
        name = facts.files[sample] if facts.files else facts.images[sample]
        if facts.unit == "pixel":
            yield f"{name} ({facts.total(own):,} px)"
        elif facts.ids is None:
            yield name
        else:
            is_plugged = dataset.source and dataset.source.plugin
            has_lines = facts.files or facts.unit == "label" or dataset.reader == "cvat" or is_plugged
            yield f"{name} ({'line' if has_lines else 'id'} {facts.ids[own][0]})"


def shown_sample(dataset: Dataset, sample: int) -> Evidence:
    """A sample of a dataset's records as evidence, by which the dry run tells whether it has tried that sample."""
    mask = dataset.facts.files[sample] if dataset.facts and dataset.facts.files else None
    return Evidence(dataset.image_path(sample), dataset.sample_file(sample), mask)


def evidence_of(dataset: Dataset, rows: NDArray[np.bool_]) -> Iterator[Evidence]:
    """The first few samples that hold these rows, each with the values or the box to highlight."""
    facts = dataset.facts
    assert facts
    for sample in facts.samples_of(rows)[:EXAMPLES_SHOWN].tolist():
        own = (rows & (facts.sample == sample)).nonzero()[0]
        image, file = dataset.image_path(sample), dataset.sample_file(sample)
        if facts.unit == "pixel":
            values = [facts.values[value] for value in facts.value[own]]
            yield Evidence(image, file, file, tuple(value for value in values if isinstance(value, int)))
        else:
            yield Evidence(image, file, box=None if facts.boxes is None else tuple(facts.boxes[own[0]].tolist()))

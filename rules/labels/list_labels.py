"""Lists number their classes themselves, so the numbers must fit the head and the names."""

from __future__ import annotations

from collections import Counter
from statistics import median
from typing import Iterator

from cfglint.plugin import Dataset, Fix, Head, Job, Labels, Problem, count, listing, rule

from ..common import found_in, source_of
from ..shared.classifiers import classifier_head, key_of, reads
from .head_counts import reference_dataset, reference_names

EFFECTS = ["label-out-of-range", "num-classes-mismatch", "class-empty"]
STRAY_RARITY = 10


def _numbered(job: Job) -> list[tuple[Dataset, Labels, dict[int, int]]]:
    """Each dataset whose files give labels as numbers, with the count of each."""
    readers = job.framework.description.labels.numbered_formats
    found = [
        (data, labels) for data, _, labels in job.labelled() if reads(data, *readers) or _has_own_numbers(job, data)
    ]
    return [(data, labels, counts) for data, labels in found if labels.exact and (counts := labels.counts())]


def _has_own_numbers(job: Job, dataset: Dataset) -> bool:
    """Whether a parser of the project's gives each box or image a number, for heads whose first class is 0."""
    facts = dataset.facts
    if not reads(dataset, "records", "plugged") or facts is None or facts.unit == "pixel":
        return False
    return all(isinstance(value, int) for value in facts.values) and not any(head.background for head in job.heads)


@rule("labels-start-at-one", explains=[*EFFECTS, "label-count-mismatch", "class-names-inherited"], needs_data=True)
def labels_start_at_one(job: Job) -> Iterator[Problem]:
    """The labels run from 1 to the number of classes, where they should start at 0.

    ## Why it matters

    The last class is past the head's last output, and stops training with a device-side assert. Raising `num_classes`
    by one hides that, and leaves every class with the next one's name.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_dataloader = val_evaluator = val_cfg = None
    ```

    ## Wrong

    ```text sample_configs/data/lists/train.txt
    001.jpg 1
    002.jpg 2
    003.jpg 3
    ```

    ## Right

    ```text sample_configs/data/lists/train.txt
    001.jpg 0
    002.jpg 1
    003.jpg 2
    ```
    """
    head = next((head for head in job.heads if head.covers == "classes"), next(iter(job.heads), None))
    limit = head.count.get(int) if head else None
    if head is None or limit is None:
        return
    numbered = _numbered(job)
    for classes in dict.fromkeys([limit, len(reference_names(job) or ()) or limit]):
        seen = {label for _, _, counts in numbered for label in counts}
        all_shifted = bool(seen) and (min(seen), max(seen)) == (1, classes) and 2 * len(seen) > classes
        shifted = [item for item in numbered if all_shifted or list(item[2]) == list(range(1, classes + 1))]
        # With a background, 1 is the only class of a two-class detector, so 2 is just a wrong label.
        if shifted and not (reads(shifted[0][0], "box_list") and classes <= 2):
            yield _start_at_one(job, head, classes, [(data, labels) for data, labels, _ in shifted])
            return


def _start_at_one(job: Job, head: Head, classes: int, shifted: list[tuple[Dataset, Labels]]) -> Problem:
    files = listing(list(dict.fromkeys(source_of(data) for data, _ in shifted)))
    limit = head.count.value
    last = [(data, rows) for data, labels in shifted if (rows := labels.targets & (labels.label == classes)).any()]
    is_past = classes >= limit
    taker = f"num_classes={limit} takes" if is_past else f"the {count(classes, 'class name')} stand for"
    advice = "subtract 1 from every label"
    if reads(shifted[0][0], "box_list", "masks"):
        advice += f", or set num_classes={classes + 1} if 0 is the background"
    return Problem(
        "error" if is_past and head.when_smaller else "warning",
        f"the labels in {files} start at 1 and run to {classes}, but {taker} 0 to {min(limit, classes) - 1}",
        at=key_of(shifted[0][0]),
        details=[f"label {classes} is in {found_in(data, rows)}" for data, rows in last],
        otherwise=head.when_smaller if is_past else "each class is shown under the next one's name",
        help=advice,
        about=[data.node for data, _ in shifted],
        related=[(head.count.key, head.count)],
    )


def _training_counts(job: Job) -> dict[int, int]:
    """How often each label is in the training lists. Empty unless every label is known, and comes from a list."""
    split = job.split("train")
    lists = [counts for data, labels, counts in _numbered(job) if data.split == "train" and labels.facts.complete]
    if not split or len(lists) < len(split.datasets):
        return {}
    total: Counter[int] = Counter()
    for counts in lists:
        total.update(counts)
    return dict(sorted(total.items()))


@rule("label-count-mismatch", explains=["label-out-of-range"], needs_data=True)
def label_count_mismatch(job: Job) -> Iterator[Problem]:
    """Nothing names the classes, and the labels in the training list are more or fewer than `num_classes`.

    ## Why it matters

    Labels 0 to 9 are ten classes, so the highest label is one short of the count. A head that is too small stops
    training. One that is too large has outputs that never learn anything.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    metainfo = None
    train_dataloader = val_dataloader = dict(dataset=dict(metainfo=None))
    model = dict(head=dict(num_classes=2))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    metainfo = None
    train_dataloader = val_dataloader = dict(dataset=dict(metainfo=None))
    model = dict(head=dict(num_classes=3))
    ```
    """
    head, counts, dataset = classifier_head(job), _training_counts(job), reference_dataset(job)
    limit = head.count.get(int) if head and head.when_smaller else None
    if not head or not limit or not counts or not dataset or not dataset.labels or reference_names(job):
        return
    needed = max(counts) + 1
    fix = Fix({other.count.path: needed for other in job.heads if other.count.get(int)}, safe=False)
    is_whole = list(counts) == list(range(len(counts)))
    if needed > limit and is_whole and counts[needed - 1] * STRAY_RARITY > median(counts.values()):
        rows = dataset.labels.targets & (dataset.labels.label >= limit)
        short = "one short" if needed == limit + 1 else f"{needed - limit:,} short"
        yield Problem(
            "error",
            f"num_classes={limit} is {short}: the labels run from 0 to {needed - 1}, which is {needed} classes",
            at=head.count,
            details=[f"labels past {limit - 1} are in {found_in(dataset, rows)}"] if rows.any() else [],
            otherwise=head.when_smaller,
            help=f"set num_classes={needed}",
            about=[head.node, dataset.node],
            fix=fix,
        )
    elif min(counts) >= 0 and needed <= limit and len(counts) < limit:
        absent = [label for label in range(min(limit, len(counts) + 5)) if label not in counts]
        yield Problem(
            "warning",
            f"num_classes={limit}, but {source_of(dataset)} has only {count(len(counts), 'different label')}",
            at=head.count,
            details=[f"no training image has label {listing(absent, limit - len(counts))}"],
            otherwise="those outputs never learn a class",
            help=f"set num_classes={needed}" if is_whole else "number the classes from 0 without gaps",
            about=[head.node],
            fix=fix if is_whole else None,
        )


@rule("class-names-inherited", explains=["num-classes-mismatch", "class-empty"], needs_data=True)
def class_names_inherited(job: Job) -> Iterator[Problem]:
    """A list of your own classes is read by a dataset type that names others, such as ImageNet's 1,000.

    ## Why it matters

    Training works. The wrong names are saved in the checkpoint, so every prediction is shown as a fish or a bird.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    metainfo = None
    train_dataloader = val_dataloader = dict(dataset=dict(type='ImageNet', metainfo=None))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    train_dataloader = val_dataloader = dict(dataset=dict(type='ImageNet'))
    ```
    """
    head, counts, dataset = classifier_head(job), _training_counts(job), reference_dataset(job)
    if not head or not counts or not dataset or not dataset.classes.owner or not dataset.classes.names:
        return
    built_in, used = len(dataset.classes.names), len(counts)
    if list(counts) == list(range(used)) and used != built_in and (head.count.value == used or 2 * used < built_in):
        advice = f"set {dataset.classes.node.key} to your {count(used, 'name')} in every split"
        yield Problem(
            "warning",
            f"{source_of(dataset)} has {count(used, 'class')}, but its dataset keeps the {built_in:,} names that are "
            f"built into {dataset.classes.owner.name}",
            at=dataset.node["type"],
            otherwise="the checkpoint holds those names, and predictions are shown under them",
            help=advice if head.count.value == used else f"{advice}, and {head.count.key} to {used}",
            about=[dataset.node],
        )

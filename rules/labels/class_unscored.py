from __future__ import annotations

from collections import Counter
from typing import Iterator

from cfglint.plugin import Job, Problem, Split, count, listing, rule

from ..common import AGAINST_A_COUNT, AGAINST_A_LIST, source_of

CAUSES = [
    *AGAINST_A_COUNT,
    *AGAINST_A_LIST,
    *("split-empty", "annotations-lost", "labels-conflict", "classes-not-applied", "classes-left-at-default"),
    *("file-missing", "file-unreadable", "id-undeclared", "category-repeated", "stray-class-folder", "list-malformed"),
    *("reduce-zero-label-mismatch", "background-dropped", "foreground-ignored", "class-ignored", "mask-lossy"),
    *("mask-in-colour", "images-passed-over", "evaluator-other-file", "annotation-field-invalid", "box-convention"),
    "multi-label-mismatch",
]
SMOKE_TEST_LABELS = 10


@rule("class-not-validated", follows=CAUSES, needs_data=True)
def class_not_validated(job: Job) -> Iterator[Problem]:
    """A class that is trained on has no annotation in the validation split.

    ## Why it matters

    The score is the same whether the model has learned that class or not. It is the usual result of cutting a sorted
    list in two. A split with under ten labels, and fewer than there are classes, is taken for a smoke test.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    ```

    ```image sample_configs/data/coco/images/009.jpg
    64 x 48
    ```

    ## Wrong

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 1
    009.jpg 1
    ```

    ## Right

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 1
    009.jpg 0
    ```
    """
    train, val = job.split("train"), job.split("val")
    if train is None or val is None or not any(head.covers for head in job.heads):
        return
    trained, scored = _counts(train), _counts(val)
    if not trained or not scored or sum(scored.values()) < min(len(trained), SMOKE_TEST_LABELS):
        return
    dataset, labels = val.datasets[0], train.datasets[0].labels
    assert labels
    names = labels.names or ()
    absent = sorted(label for label in trained if label not in scored and label >= 0)
    if any(data.labels and data.labels.names != labels.names for data in train.datasets):
        return  # A label has no one meaning then.
    if absent and (not names or absent[-1] < len(names)):
        unit, theirs = labels.facts.unit, sum(trained[label] for label in absent)
        named = [f"{names[label]!r} (label {label})" if names else f"label {label}" for label in absent]
        subject = f"{len(absent):,} of {count(len(trained), 'trained class')} {'has' if len(absent) == 1 else 'have'}"
        yield Problem(
            "warning",
            f"{subject} no {unit} in the validation split: {listing(named, limit=5)}",
            at=dataset.node if dataset.source_node is None else dataset.source_node,
            details=[
                f"that is {theirs:,} of {count(sum(trained.values()), 'training ' + unit)}",
                f"validation reads {listing([source_of(data) for data in val.datasets])}",
            ],
            otherwise="no score shows whether the model has learned that class",
            help="move some of its images from training to validation",
            about=[data.node for data in (*val.datasets, *train.datasets)] + [one.node for one in val.evaluators],
        )


def _counts(split: Split) -> Counter[int]:
    """How much of each label the split has; nothing unless all of its labels are known."""
    total: Counter[int] = Counter()
    for dataset in split.datasets:
        labels = dataset.labels
        if labels is None or not labels.exact or not labels.facts.complete or labels.facts.tasks:
            return Counter()
        total.update(labels.counts())
    return total

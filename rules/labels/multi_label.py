from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, Job, Node, Problem, Split, count, listing, rule

from ..common import grouped, source_of
from ..shared.classifiers import has_scores, key_of, one_hot_makers, outputs, reads, stock_head

# The readers that may give an image any number of labels.
LISTED = ("data_list", "records")
EFFECTS = ["class-empty", "label-count-mismatch", "label-out-of-range", "split-empty"]


@rule("multi-label-mismatch", follows=["list-malformed"], explains=EFFECTS)
def multi_label_mismatch(job: Job) -> Iterator[Problem]:
    """Images that have several labels, or none, reach a head or a metric that takes another form.

    ## Why it matters

    A batch's labels are joined into one row, which is then longer than the batch. The head raises at the first such
    image, and `Accuracy` at the end of the first validation. A `gt_label` lists class numbers: a one-hot vector there
    raises nothing, and is read as the classes 0 and 1. Such a vector goes under `gt_score`, with an entry for each
    class.

    ## Given

    ```json sample_configs/data/tags.json
    {"metainfo": {}, "data_list": [{"img_path": "007.jpg", "gt_label": [0, 2]}]}
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_dataloader = dict(dataset=dict(type='MultiLabelDataset', ann_file='tags.json'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_dataloader = dict(dataset=dict(type='MultiLabelDataset', ann_file='tags.json'))
    val_evaluator = dict(_delete_=True, type='AveragePrecision')
    ```
    """
    head = stock_head(job)
    if head is None:
        return
    yield from _vectors_for_numbers(job)
    lacking: list[Problem] = []
    for split in job.splits:
        takers = _single_label_takers(job, head, split)
        own = [problem for dataset in split.datasets for problem in _entries(job, split, dataset, takers)]
        lacking += own
        if takers and not own:
            yield from _several_for_one(job, split, takers[0])
    for same in grouped(lacking, lambda problem: problem.summary).values():
        yield replace(same[0], about=[node for problem in same for node in problem.about])


def _single_label_takers(job: Job, head: Node, split: Split) -> list[Node]:
    """The head or the metrics that need exactly one label for each image of the split."""
    conventions = job.framework.description.labels.multi_label
    if split.name == "train":
        return [head] if head.is_a(*conventions.single_label_heads) and not one_hot_makers(job) else []
    return _stock_metrics(split, conventions.single_label_metrics)


def _stock_metrics(split: Split, classes: tuple[str, ...]) -> list[Node]:
    return [metric.node for metric in split.evaluators if metric.node.is_upstream and metric.node.is_a(*classes)]


def _several_for_one(job: Job, split: Split, taker: Node) -> Iterator[Problem]:
    conventions, is_trained = job.framework.description.labels.multi_label, split.name == "train"
    numbered = [dataset for dataset in split.datasets if not (is_trained and has_scores(dataset))]
    reasons = [reason for dataset in numbered if (reason := several_labels(job, dataset))]
    if reasons:
        remedy = f"a multi-label head, such as {conventions.head}" if is_trained else " or ".join(conventions.metrics)
        yield Problem(
            "error",
            f"{taker.type} takes one label for each image, but the data is multi-label",
            at=taker["type"],
            details=reasons,
            otherwise="it raises, since it gets another number of labels than of images",
            help=f"use {remedy}",
            about=[taker],
        )


def _entries(job: Job, split: Split, dataset: Dataset, single_label_takers: list[Node]) -> Iterator[Problem]:
    """A problem if some entries lack the key that the others have. A batch is read by that of its first image."""
    facts, width = dataset.facts, outputs(job)
    if not (facts and dataset.labels and dataset.labels.exact and facts.complete):
        return
    if facts.has_label is None or facts.score_width is None:
        return
    conventions, is_trained = job.framework.description.labels.multi_label, split.name == "train"
    if not is_trained and not _stock_metrics(split, conventions.single_label_metrics + conventions.metrics):
        return
    widths = facts.score_width
    if not has_scores(dataset) or (single_label_takers and not is_trained):
        odd, what = ~facts.has_label, "no gt_label"
        advice = "give each entry a gt_label: its class number, or a list of them"
    else:
        odd, what = widths != (width or widths.max()), f"no gt_score of {count(width or int(widths.max()), 'number')}"
        odd &= is_trained | (widths > 0) | ~facts.has_label  # Metrics choose for each image.
        advice = "give each entry a gt_score with one number for each of the head's classes, or change num_classes"
    samples = np.flatnonzero(odd)
    if len(samples):
        yield Problem(
            "error",
            f"{source_of(dataset)} has {what} for {len(samples):,} of {count(len(odd), 'image')}",
            at=key_of(dataset),
            details=[listing([facts.images[sample] for sample in samples[:3].tolist()], len(samples))],
            otherwise="training raises at the first of them" if is_trained else "evaluation raises",
            help=advice,
            about=[dataset.node],
        )


def _vectors_for_numbers(job: Job) -> Iterator[Problem]:
    width = outputs(job) or 0
    for dataset, facts, labels in job.labelled():
        is_binary = reads(dataset, *LISTED) and labels.exact and set(labels.of_value) == {0, 1}
        if is_binary and width > 2 and len(facts.sample) == width * len(facts.images):
            yield Problem(
                "error",
                f"each gt_label in {source_of(dataset)} is a one-hot vector, which is read as a list of class numbers",
                at=key_of(dataset),
                otherwise="every image is labelled with the classes 0 and 1, and the others are never learned",
                help="list the numbers of an image's classes, as in [0, 2], or put the vector under gt_score",
                about=[dataset.node],
            )
            return


def several_labels(job: Job, dataset: Dataset) -> str | None:
    """What shows that some image has several labels or none, in words. None if nothing does."""
    for name in job.framework.description.labels.multi_label.datasets:
        if dataset.node.is_upstream and dataset.node.is_a(name):
            return f"{name} gives an image the class of each of its objects"
    facts = dataset.facts
    if not (facts and len(facts.sample) and reads(dataset, *LISTED) and dataset.labels and dataset.labels.exact):
        return None
    if not facts.complete:
        return None
    sizes = np.bincount(facts.sample, minlength=len(facts.images))
    odd = np.flatnonzero(sizes != 1).tolist()
    examples = [f"{facts.images[sample]} has {count(int(sizes[sample]), 'label')}" for sample in odd[:3]]
    return f"in {source_of(dataset)}, {listing(examples, len(odd))}" if odd else None

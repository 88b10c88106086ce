from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, count, listing, rule

from ..common import source_of

CAUSES = ["split-empty", "label-out-of-range", "splits-disagree", "file-missing", "file-unreadable"]


@rule("class-empty", follows=CAUSES, needs_data=True)
def class_empty(job: Job) -> Iterator[Problem]:
    """A class has no annotation in the training split.

    ## Why it matters

    The model can't learn it, and its score of 0 lowers the mean. Often the class's annotations are under another
    name or value.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    metainfo = dict(classes=('background', 'disc', 'square', 'wedge', 'star'))
    model = dict(decode_head=dict(num_classes=5), auxiliary_head=dict(num_classes=5))
    train_dataloader = dict(dataset=dict(metainfo=metainfo))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```
    """
    split = job.split("train")
    if split is None or not any(head.covers for head in job.heads):
        return
    read = [data.labels for data in split.datasets if data.labels and data.labels.exact and data.labels.facts.complete]
    if len(read) < len(split.datasets):
        return
    names = read[0].names or ()
    present = {label for labels in read for label in labels.counts(labels.selected)}
    first = max((head.background for head in job.heads), default=0)
    absent = [f"{name!r} (label {at})" for at, name in enumerate(names) if at >= first and at not in present]
    if absent:
        dataset = split.datasets[0]
        subject = f"{len(absent):,} of {count(len(names) - first, 'class')} {'has' if len(absent) == 1 else 'have'}"
        yield Problem(
            "warning",
            f"{subject} no {read[0].facts.unit} in the training split: {listing(absent, limit=5)}",
            at=dataset.classes.node,
            details=[f"it reads {listing([source_of(data) for data in split.datasets])}"],
            otherwise="the model never learns to predict that class",
            help="add training data for it, or take it out of the classes",
            about=[data.node for data in split.datasets],
        )

from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Dataset, Job, Problem, count, listing, rule

from ..common import source_of
from .model import key_of, one_hot_makers, outputs, reads, stock_head

SINGLE_LABEL_METRICS = ("Accuracy", "SingleLabelMetric", "ConfusionMatrix")


@rule("multi-label-mismatch", follows=["list-malformed"], explains=["class-empty", "label-count-mismatch"])
def multi_label_mismatch(job: Job) -> Iterator[Problem]:
    """Images that have several labels, or none, reach a head or a metric that takes exactly one.

    ## Why it matters

    A batch's labels are joined into one row, which is then longer than the batch. The head raises at the first such
    image, and `Accuracy` at the end of the first validation. A `gt_label` lists class numbers: a one-hot vector there
    raises nothing, and is read as the classes 0 and 1.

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
    yield from _vectors_for_numbers(job) if head is not None else ()
    for split in job.splits if head is not None and job.framework.era == 3 else ():
        if split.name == "train":
            takers = [head] if head and head.is_a("ClsHead") and not one_hot_makers(job) else []
            advice = "use a multi-label head, such as MultiLabelLinearClsHead"
        else:
            metrics = [evaluator.node for evaluator in split.evaluators]
            takers = [metric for metric in metrics if metric.is_stock and metric.is_a(*SINGLE_LABEL_METRICS)]
            advice = "use AveragePrecision or MultiLabelMetric"
        reasons = [why for dataset in split.datasets if takers and (why := several_labels(dataset))]
        if reasons:
            yield Problem(
                "error",
                f"{takers[0].type} takes one label for each image, but the data is multi-label",
                at=takers[0]["type"],
                details=reasons,
                otherwise="it raises, since it gets another number of labels than of images",
                help=advice,
                about=[takers[0]],
            )


def _vectors_for_numbers(job: Job) -> Iterator[Problem]:
    width = outputs(job) or 0
    for dataset, facts, labels in job.labelled():
        is_binary = reads(dataset, "data_list") and labels.exact and set(labels.of_value) == {0, 1}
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


def several_labels(dataset: Dataset) -> str | None:
    if dataset.node.is_stock and dataset.node.is_a("VOC"):
        return "VOC gives an image the class of each of its objects"
    facts = dataset.facts
    if (
        not facts
        or not reads(dataset, "data_list")
        or not len(facts.sample)
        or not (dataset.labels and dataset.labels.exact)
    ):
        return None
    sizes = np.bincount(facts.sample, minlength=len(facts.images))
    odd = np.flatnonzero(sizes != 1).tolist()
    examples = [f"{facts.images[sample]} has {count(int(sizes[sample]), 'label')}" for sample in odd[:3]]
    return f"in {source_of(dataset)}, {listing(examples, len(odd))}" if odd else None

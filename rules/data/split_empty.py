from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Job, Labels, Problem, Split, count, rule

from ..common import source_of, split_word
from ..shared.classifiers import key_of


@rule("split-empty", follows=["file-missing", "file-unreadable", "annotations-lost"], needs_data=True)
def split_empty(job: Job) -> Iterator[Problem]:
    """A dataset ends up with no image, or a split with no label to learn or score.

    ## Why it matters

    mmengine stops on an empty dataset with "need at least one array to concatenate". A split that has images and no
    labels runs to its end, and learns or measures nothing.

    ## Given

    ```text sample_configs/data/coco/none.json
    {"images": [], "annotations": [], "categories":
      [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}]}
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='none.json'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='train.json'))
    ```
    """
    for split in job.splits:
        read = [(data, data.labels) for data in split.datasets if data.labels and data.labels.facts.complete]
        empty = [(data, labels) for data, labels in read if not labels.kept_samples.any()]
        is_fatal = job.framework.description.data.refuses_empty_dataset or len(empty) == len(split.datasets)
        for dataset, labels in empty:
            if "dead-link" not in labels.facts.defects:  # image-missing gives that cause.
                yield _without_images(dataset, labels, is_fatal)
        is_unlabelled = all(labels.exact and not labels.targets.any() for _, labels in read)
        is_unlabelled &= not any("colour" in labels.facts.encodings for _, labels in read)  # mask-in-colour judges it.
        is_supervised = split.needed and any(head.covers for head in job.heads) and not _only_predicts(job, split)
        if not empty and read and len(read) == len(split.datasets) and is_unlabelled and is_supervised:
            dataset = split.datasets[0]
            yield Problem(
                "error" if split.name == "train" or split.evaluators else "warning",
                f"the {split_word(dataset)} split has images but no label: {source_of(dataset)} gives it none",
                at=key_of(dataset),
                otherwise="the model learns nothing" if split.name == "train" else "there is nothing to score",
                help="remove with_label=False, and give the images labels"
                if dataset.node["with_label"].value is False
                else "check that this is the annotated export, and that the class names match it",
                about=[data.node for data, _ in read],
            )


def _only_predicts(job: Job, split: Split) -> bool:
    """Whether its evaluators write the predictions out, and score none."""
    nodes = [evaluator.node for evaluator in split.evaluators]
    writers = job.framework.description.data.prediction_writers
    return bool(nodes) and all(node["format_only"] or (node.type or "").startswith(writers) for node in nodes)


def _without_images(dataset: Dataset, labels: Labels, is_fatal: bool) -> Problem:
    listed = len(labels.facts.images)
    why = f"all {count(listed, 'image')} of {source_of(dataset)} are left out" if listed else None
    reasons = [f"{count(int(out.sum()), 'image')}: {reason}" for reason, out in labels.filtered.items() if out.any()]
    return Problem(
        "error" if is_fatal else "warning",
        f"the {split_word(dataset)} dataset is empty: {why or f'it finds no images in {source_of(dataset)}'}",
        at=key_of(dataset),
        details=reasons,
        otherwise="the job stops when it builds or first uses the dataset" if is_fatal else None,
        help="loosen the filter, or check the class names" if listed else "check the path, and what it holds",
        about=[dataset.node],
    )

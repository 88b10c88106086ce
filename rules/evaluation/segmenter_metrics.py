"""Evaluation settings with which a segmenter can't be scored."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, near_match, quoted, rule, scorers_of

from ..common import split_word
from ..shared.masks import is_scored, segmentation_sets
from .settings import one_or_many


@rule("single-class", explains=["label-out-of-range", "num-classes-mismatch", "loss-channels-mismatch"])
def single_class(job: Job) -> Iterator[Problem]:
    """A segmentation dataset lists one class, and leaves out the background.

    ## Why it matters

    The metric has one bin for each class, so with one it can't tell foreground from background, and its scores mean
    nothing. A binary task has two classes, even where the head has one channel.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(metainfo=dict(classes=('disc',))))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```
    """
    single = [data for data in segmentation_sets(job) if len(data.classes.names or ()) == 1]
    for dataset in [data for data in single if is_scored(job, data)][:1]:
        name = (dataset.classes.names or ())[0]
        yield Problem(
            "error",
            f"the {split_word(dataset)} classes are only {name!r}, without a background",
            at=dataset.classes.node,
            otherwise="the metric puts every pixel into one bin, and its scores mean nothing",
            help=f"set classes=('background', {name!r}) and num_classes=2",
            about=[data.node for data in single],
            silent=True,
        )
    classless = job.framework.description.evaluation.classless_datasets
    for dataset in segmentation_sets(job):
        has_none = dataset.node.type in classless and dataset.classes.node.value is None
        if has_none and dataset.node.is_upstream and is_scored(job, dataset):
            yield Problem(
                "error",
                f"the {split_word(dataset)} dataset has no classes, and {dataset.node.type} has none of its own",
                at=dataset.classes.node,
                otherwise="the first evaluation stops, as the metric counts them",
                help=f"name them in {dataset.classes.node.key}",
                about=[dataset.node],
            )


@rule("iou-metric-unknown")
def iou_metric_unknown(job: Job) -> Iterator[Problem]:
    """A segmentation metric's name is none of `mIoU`, `mDice` and `mFscore`.

    ## Why it matters

    The name is checked only after the whole validation set has been predicted, and then raises a KeyError.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_evaluator = dict(iou_metrics=['mIOU'])
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_evaluator = dict(iou_metrics=['mIoU'])
    ```
    """
    for scorer in scorers_of(job):
        if scorer.metric.compares != "pixels" or not scorer.has_stock_settings or scorer.settings["format_only"]:
            continue
        key, known = scorer.settings[scorer.metric.names_key], scorer.metric.names
        yield from (_unknown(key, name, known) for name in one_or_many(key) if name.value not in known)


def _unknown(key: Node, name: Node, known: tuple[str, ...]) -> Problem:
    meant = near_match(str(name.value), known) or near_match(f"m{name.value}", known)
    is_slip = str(meant).casefold() in (str(name.value).casefold(), f"m{name.value}".casefold())
    removal = "take it out; accuracy, precision and recall come with those"
    return Problem(
        "error",
        f"{key.path[-1]} holds {name.value!r}, which is none of {quoted(known, limit=4)}",
        at=name,
        otherwise="the first evaluation ends in a KeyError",
        help=f"write {meant!r}, or take it out" if meant else removal,
        fix=Fix({name.path: meant}, safe=is_slip) if meant else None,
    )

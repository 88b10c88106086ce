from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, listing, rule

from .dataset_settings import in_test_mode

FOLD_KEYS = ("fold", "num_splits", "seed")


@rule("dataset-wrapper-invalid")
def dataset_wrapper_invalid(job: Job) -> Iterator[Problem]:
    """A `KFoldDataset` scores on images that were trained on, or a wrapper stands where it can't work.

    ## Why it matters

    Validation gets the fold that training leaves out only with the same `fold`, `num_splits` and `seed`, and in
    mmpretrain with `test_mode=True` on the wrapper. Otherwise nothing raises, and the scores are too good.
    `ClassBalancedDataset` asks for each image's classes, which mmengine's other wrappers don't pass on. In mmcls,
    neither it nor `RepeatDataset` can be validated on.

    ## Given

    ```python base.py
    _base_ = 'sample_configs/classifier.py'
    folds = dict(_delete_=True, type='KFoldDataset', num_splits=3, dataset=_base_.train_dataloader.dataset)
    train_dataloader = dict(dataset=folds)
    val_dataloader = dict(dataset=folds)
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    val_dataloader = dict(dataset=dict(test_mode=True))
    ```
    """
    kinds = job.framework.description.data.wrappers
    wrapped = [(dataset, wrapper) for dataset in job.datasets for wrapper in dataset.wrappers if wrapper.is_upstream]
    for wrapper in dict.fromkeys(wrapper for _, wrapper in wrapped):
        if wrapper.is_a(*kinds.balancing) and wrapper["dataset"].is_a(*kinds.may_hide_classes):
            yield from _unbalanceable(wrapper)
        if wrapper.key == "data.val" and wrapper.is_a(*kinds.not_evaluable):
            yield Problem(
                "error",
                f"{wrapper.type} refuses to be evaluated",
                at=wrapper["type"],
                otherwise="the first validation raises",
                help="validate on the dataset inside it",
            )
    folded = [(dataset, wrapper) for dataset, wrapper in wrapped if wrapper.is_a(*kinds.k_fold)]
    absent = [problem for _, folds in folded for problem in _fold_absent(folds)]
    if absent:
        yield absent[0]
        return
    for dataset, folds in folded:
        trained = [theirs for other, theirs in folded if other.split == "train" and _same_images(dataset, other)]
        if dataset.split != "train" and trained:
            yield from _overlap(folds, trained[0], is_held_out=in_test_mode(job, dataset.split, folds))


def _same_images(one: Dataset, other: Dataset) -> bool:
    return all(one.node[key].value == other.node[key].value for key in ("type", "data_root", "data_prefix", "ann_file"))


def _unbalanceable(wrapper: Node) -> Iterator[Problem]:
    inner = wrapper["dataset"]
    if inner.is_upstream and inner.definition and inner.definition.owner("get_cat_ids") is None:
        yield Problem(
            "error",
            f"{wrapper.type} needs each image's classes, which {inner.type} doesn't give",
            at=inner["type"],
            otherwise="building the dataset raises \"no attribute 'get_cat_ids'\"",
            help=f"put {wrapper.type} inside {inner.type}",
        )


def _fold_absent(folds: Node) -> Iterator[Problem]:
    fold, number = folds["fold"].get(int), folds["num_splits"].get(int)
    if fold is not None and number and not 0 <= fold < number:
        yield Problem(
            "error",
            f"fold={fold} is none of the {number} folds, which count from 0",
            at=folds["fold"],
            otherwise="the fold is empty, so there is nothing to validate on",
            help=f"choose a fold from 0 to {number - 1}",
        )


def _overlap(scored: Node, trained: Node, is_held_out: bool) -> Iterator[Problem]:
    """The settings by which a scored fold differs from the one that training leaves out."""
    right = {key: trained[key].value for key in FOLD_KEYS if scored[key].value != trained[key].value}
    if is_held_out == bool(trained["test_mode"]):
        right["test_mode"] = not is_held_out
    if right:
        yield Problem(
            "error",
            f"{scored.key} doesn't take the images that training leaves out",
            at=scored[next(iter(right))],
            details=[f"it has {listing([f'{key}={scored[key].value!r}' for key in right])}"],
            otherwise="the model is scored on images that it was trained on",
            help=f"set {listing([f'{key}={value!r}' for key, value in right.items()])}",
            fix=Fix({scored[key].path: value for key, value in right.items()}),
        )

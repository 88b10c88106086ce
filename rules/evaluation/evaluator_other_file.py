"""An evaluator whose annotations are not those of the images that it scores."""

from __future__ import annotations

import os
from typing import Iterator

from cfglint.plugin import Dataset, Evaluator, Facts, Fix, Job, Problem, Severity, Split, count, listing, rule

from ..common import is_left_over, severity_of_loss, source_of, split_word

HARM = "scoring stops, or compares the predictions with other images' objects"


@rule("evaluator-other-file", explains=["file-missing", "splits-disagree"], contested_by=["image-missing"])
def evaluator_other_file(job: Job) -> Iterator[Problem]:
    """An evaluator reads another annotation file than the dataset that it scores.

    ## Why it matters

    The evaluator has an `ann_file` of its own, which isn't joined to `data_root` and keeps its inherited value. The
    job stops when it starts or at its first validation, or scores predictions against other images' objects. A
    second file for the same images, under the same ids, is fine.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_evaluator = dict(ann_file='sample_configs/data/coco/train.json')
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_evaluator = dict(ann_file='sample_configs/data/coco/val.json')
    ```
    """
    for split in job.splits:
        for evaluator in split.evaluators:
            if len(split.datasets) == 1 and _reads_another_file(split.datasets[0], evaluator):
                yield from _problem(job, split.datasets[0], evaluator)
            elif len(split.datasets) > 1 and split.needed:
                yield from _of_a_part(split, evaluator)


def _reads_another_file(dataset: Dataset, evaluator: Evaluator) -> bool:
    """Whether the two read different files of one format."""
    ours, theirs = dataset.source, evaluator.source
    return bool(ours and theirs and ours.reader == theirs.reader and not _is_same(ours.path, theirs.path))


def _of_a_part(split: Split, evaluator: Evaluator) -> Iterator[Problem]:
    """A metric gets the predictions for every dataset, unless a MultiDatasetsEvaluator parts them."""
    theirs, node = evaluator.facts, evaluator.node
    if theirs is None or not theirs.complete or "metrics" in node.path or node["format_only"]:
        return
    if len(theirs.images) >= sum(len(dataset.facts.images) for dataset in split.datasets if dataset.facts):
        return
    for dataset in split.datasets:
        unscored = sorted(_names(dataset.facts) - _names(theirs)) if dataset.facts else []
        if unscored:
            yield Problem(
                "error",
                f"the evaluator reads only {source_of(evaluator)}, but is also given {source_of(dataset)}",
                at=evaluator.source_node,
                details=[f"it lacks {count(len(unscored), 'image')} of that dataset: {listing(unscored)}"],
                otherwise=HARM,
                help="merge the files into one, or give each a metric of its own in a MultiDatasetsEvaluator",
                about=[node],
                silent=True,
            )
            return


def _names(facts: Facts) -> set[str]:
    return {os.path.basename(image) for image in facts.images}


def _is_same(path: str, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)


def _verdict(job: Job, ours: Facts | None, evaluator: Evaluator) -> tuple[Severity, str] | None:
    """How grave the difference between the two files is, and why; None if it is harmless or can't be judged."""
    theirs = evaluator.facts
    if evaluator.node["format_only"] and (theirs is None or theirs.complete):
        return None
    if ours is None:
        return None if job.reads_data else ("warning", "under --no-data, their images weren't compared")
    if not ours.complete:
        return None
    if theirs is None or "missing" in theirs.defects:
        return "error", f"{source_of(evaluator)} doesn't exist"
    return _compared(ours, theirs) if theirs.complete else None


def _problem(job: Job, dataset: Dataset, evaluator: Evaluator) -> Iterator[Problem]:
    verdict = _verdict(job, dataset.facts, evaluator)
    if verdict and dataset.source_node is not None and evaluator.source_node is not None:
        right = os.path.join(dataset.node["data_root"].get(str) or "", dataset.source_node.value)
        advice, fix = _remedy(job, dataset, evaluator, right, is_certain=verdict[0] == "error")
        yield Problem(
            verdict[0],
            f"the evaluator reads {source_of(evaluator)}, but the {split_word(dataset)} dataset reads "
            f"{source_of(dataset)}",
            at=evaluator.source_node,
            details=[verdict[1]],
            otherwise=HARM,
            help=advice,
            about=[evaluator.node],
            fix=fix,
            silent=True,
        )


def _remedy(job: Job, dataset: Dataset, evaluator: Evaluator, right: str, is_certain: bool) -> tuple[str, Fix | None]:
    """The advice and the fix.

    The evaluator is the one to change if its path is left over, is training's, or leads nowhere and is not new.
    """
    ours, theirs = dataset.source_node, evaluator.source_node
    assert ours is not None and theirs is not None
    other_way = f"point {dataset.node.key} at {source_of(evaluator)}"
    if _is_trained_on(job, dataset):
        return f"those are training images: {other_way}; or, to score on them, set ann_file={right!r}", None
    is_missing = evaluator.facts is None or "missing" in evaluator.facts.defects
    is_new_choice = is_left_over(ours, theirs) and os.path.basename(right) != os.path.basename(source_of(evaluator))
    is_stale = is_left_over(theirs, ours, dataset.node["data_root"]) or (is_missing and not is_new_choice)
    advice = f"set ann_file={right!r}: an evaluator's path isn't joined to data_root"
    trained = [data for data in job.datasets if data.split == "train"]
    is_trainings = any(_is_same(source_of(data), source_of(evaluator)) for data in trained)
    is_safe = is_certain and (is_stale or is_trainings)
    if not is_safe:
        advice += f"; or, if its file is right, {other_way}"
    return advice, Fix({theirs.path: right}, safe=is_safe)


def _is_trained_on(job: Job, dataset: Dataset) -> bool:
    """Whether a training dataset reads the same annotation file, or most of the same images."""
    trained = [other for other in job.datasets if other.split == "train" and other is not dataset]
    if any(_is_same(source_of(other), source_of(dataset)) for other in trained):
        return True
    own = _image_paths(dataset)
    return any(2 * len(own & _image_paths(other)) > len(own) for other in trained)


def _image_paths(dataset: Dataset) -> set[str]:
    folder = os.path.realpath(dataset.image_folder or "")
    return {os.path.join(folder, name) for name in dataset.facts.images} if dataset.facts else set()


def _renumbered(ours: Facts, theirs: Facts) -> list[str]:
    """The images that have another id in the evaluator's file. Predictions reach it under the dataset's ids."""
    if ours.image_ids is None or theirs.image_ids is None:
        return []
    their_names = dict(zip(theirs.image_ids.tolist(), map(os.path.basename, theirs.images)))
    own = zip(ours.image_ids.tolist(), map(os.path.basename, ours.images))
    return [name for number, name in own if their_names.get(number) != name]


def _compared(ours: Facts, theirs: Facts) -> tuple[Severity, str] | None:
    predicted, scored = _names(ours), _names(theirs)
    unscored, unseen = sorted(predicted - scored), sorted(scored - predicted)
    if unscored:
        is_renamed_copy = (len(ours.images), ours.total()) == (len(theirs.images), theirs.total())
        is_renamed_copy = is_renamed_copy and bool(ours.boxes is None or (ours.boxes == theirs.boxes).all())
        lacking = f"it lacks {len(unscored):,} of the dataset's {count(len(predicted), 'image')}: {listing(unscored)}"
        return None if is_renamed_copy else ("error", lacking)
    renumbered = _renumbered(ours, theirs)
    if renumbered:
        return "error", f"it has other ids for {count(len(renumbered), 'image')}: {listing(renumbered)}"
    if unseen:
        extra = f"it has {count(len(unseen), 'image')} more, whose objects all count as missed: {listing(unseen)}"
        return severity_of_loss(len(unseen), len(scored)), extra
    return None

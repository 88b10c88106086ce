"""Configured class names that the annotations don't have."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Labels, Node, Problem, count, listing, near_match, quoted, rule

from ..common import grouped, source_of, split_word
from .class_names import (
    BACKGROUND_NAMES,
    NAMES_COMPARED,
    classes_in_files,
    has_label_files,
    left_out,
    named_by_config,
    names_in,
    plain,
    raises_on_name,
)
from .near_names import NearNames

CAUSES = ["classes-not-applied", "class-name-malformed"]
EFFECTS = ["split-empty", "class-empty", "splits-disagree", "categories-left-out", "background-listed"]
KEY_ERROR = "the loader raises a KeyError"
ONLY_MATCHES = "it trains and scores only the names that happen to match, under other labels"


@rule("classes-left-at-default", follows=CAUSES, explains=[*EFFECTS, "num-classes-mismatch"], needs_data=True)
def classes_left_at_default(job: Job) -> Iterator[Problem]:
    """A dataset is given no classes, and its built-in ones, such as COCO's, aren't those of its annotations.

    ## Why it matters

    mmdet keeps only the annotations whose name is among the classes. The rest vanish without a message, and the job
    trains on what happens to match, or on nothing.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(metainfo=None))
    val_dataloader = dict(dataset=dict(metainfo=None))
    metainfo = None
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    found = [(data, labels) for data, names, labels in named_by_config(job) if _has_foreign_names(data, names, labels)]
    if not found:
        return
    (dataset, labels), datasets = found[0], [data for data, _ in found]
    names, theirs, lost = dataset.classes.names or (), tuple(classes_in_files(labels)), left_out(labels)
    setting = job.framework.description.labels.spell_classes(repr(theirs) if len(theirs) <= NAMES_COMPARED else "(...)")
    details = [f"{source_of(dataset)} has {quoted(theirs, limit=6)}"]
    if lost:
        details.append(f"its {count(sum(lost.values()), 'annotation')} of {quoted(list(lost))} get no label")
    yield Problem(
        "error",
        f"the {split_word(dataset)} dataset has no classes of its own, so it looks for the "
        f"{count(len(names), 'name')} built into {dataset.node.type}",
        at=dataset.classes.node,
        details=details,
        otherwise=KEY_ERROR if raises_on_name(job, dataset, labels) else ONLY_MATCHES,
        help=f"set {setting} in {listing([data.node.key for data in datasets])}",
        about=_with_evaluators(job, datasets),
        fix=Fix({data.classes.node.path: theirs for data in datasets}),
    )


def _has_foreign_names(dataset: Dataset, names: tuple[str, ...], labels: Labels) -> bool:
    """Whether it keeps built-in names, most of which the file lacks. A few absent ones are a flaw in the file."""
    is_foreign = 2 * len(set(names).intersection(names_in(labels))) < len(names)
    return dataset.classes.are_stock and is_foreign and bool(left_out(labels))


def _with_evaluators(job: Job, datasets: list[Dataset]) -> list[Node]:
    splits = {dataset.split for dataset in datasets}
    return [part.node for part in datasets] + [part.node for part in job.evaluators if part.split in splits]


@rule("class-not-in-annotations", follows=CAUSES, explains=EFFECTS, needs_data=True)
def class_not_in_annotations(job: Job) -> Iterator[Problem]:
    """A configured class name isn't in the annotation file, most often because it is spelled differently there.

    ## Why it matters

    Names must match exactly, case included. The annotations under the other spelling are dropped. In a COCO file the
    later classes also move down a label, and validation stops when the model predicts the last one.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    metainfo = dict(classes=('Disc', 'square', 'wedge'))
    train_dataloader = dict(dataset=dict(metainfo=metainfo))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    read = [
        (data, labels) for data, names, labels in named_by_config(job) if not _has_foreign_names(data, names, labels)
    ]
    anywhere = {name for _, _, labels in job.labelled() for name in names_in(labels)}
    for absent, group in grouped(read, lambda entry: _absent(job, *entry, anywhere)).items():
        if absent:
            yield _problem(job, absent, group)


def _absent(job: Job, dataset: Dataset, labels: Labels, anywhere: set[str]) -> tuple[str, ...]:
    """The listed names that the annotations lack, where that looks like a mistake."""
    names, present, spare = dataset.classes.names or (), set(names_in(labels)), left_out(labels)
    absent = tuple(name for name in names if name not in present)
    if has_label_files(dataset):  # A split may well have no object of a class.
        if spare and len(absent) == len(names):
            return absent
        respelled, near = set(map(plain, spare)), NearNames(spare)
        return tuple(name for name in absent if plain(name) in respelled or (name not in anywhere and name in near))
    is_one_of_several = dataset.split == "train" and sum(data.split == "train" for data in job.datasets) > 1
    return () if is_one_of_several and not spare and not _shifts_labels(dataset, absent) else absent


def _shifts_labels(dataset: Dataset, absent: tuple[str, ...]) -> bool:
    names = dataset.classes.names or ()
    return not has_label_files(dataset) and names[len(names) - len(absent) :] != absent


def _outruns_categories(job: Job, dataset: Dataset, labels: Labels) -> bool:
    """Whether a head can predict a label for which scoring finds no category in this file."""
    scores_itself = job.framework.description.data.dataset_scores_itself
    is_scored = scores_itself or any(part.split == dataset.split and part.source for part in job.evaluators)
    counts = [head.count.value for head in job.heads if head.covers == "classes" and head.when_larger]
    is_looked_up = is_scored and dataset.split != "train" and not has_label_files(dataset)
    return is_looked_up and max(counts, default=0) > len(labels.names or ())


def _problem(job: Job, absent: tuple[str, ...], group: list[tuple[Dataset, Labels]]) -> Problem:
    (dataset, labels), datasets = group[0], [data for data, _ in group]
    names, lost = dataset.classes.names or (), left_out(labels)
    listed = set(names)
    spare = [name for name in classes_in_files(labels) if name not in listed]
    matches = {name: match for name in absent[:NAMES_COMPARED] if (match := near_match(name, spare))}
    harms = {
        "the annotations under the other spelling are dropped": any(match in lost for match in matches.values()),
        "no annotation gets a label": len(absent) == len(names),
        "validation stops at the first prediction of the last label": any(_outruns_categories(job, *e) for e in group),
    }
    certain = [harm for harm, applies in harms.items() if applies]
    if raises_on_name(job, dataset, labels):
        certain = [KEY_ERROR]
    shift = ["the later classes move down a label"] if _shifts_labels(dataset, absent) else []
    subject = f"the class {quoted(absent)} is" if len(absent) == 1 else f"the classes {quoted(absent)} are"
    sources = listing([*dict.fromkeys(map(source_of, datasets))])
    respelled = tuple(matches.get(name, name) for name in names)
    is_mendable = len(set(matches.values())) == len(absent) and dataset.classes.node.written
    is_mendable = is_mendable and not isinstance(dataset.classes.node.value, str)
    alike = [data for data in job.datasets if data.classes.names == names]
    is_agreed = {data for data in alike if data.labels}.issubset(datasets)
    return Problem(
        "error" if certain else "warning",
        f"{subject} not in the label files of {sources}" if has_label_files(dataset) else f"{subject} not in {sources}",
        at=dataset.classes.node,
        details=[f"the names there are {quoted(names_in(labels), limit=8)}"] if names_in(labels) else [],
        otherwise=listing(shift + certain, limit=4) or "the model never learns that class",
        help=_advice(job, absent, matches, has_label_files(dataset)),
        about=_with_evaluators(job, datasets),
        fix=Fix({data.classes.node.path: respelled for data in alike}) if is_mendable and is_agreed else None,
    )


def _advice(job: Job, absent: tuple[str, ...], matches: dict[str, str], has_label_files: bool) -> str:
    if matches:
        return f"did you mean {listing([f'{match!r} for {name!r}' for name, match in matches.items()])}?"
    if any(plain(name) in BACKGROUND_NAMES for name in absent):
        return f"take the background out of the classes and out of num_classes: {job.framework} adds its own"
    return "spell the classes as the annotations do" + (
        "" if has_label_files else ', or add them to the file\'s "categories"'
    )

"""Class folders: what takes a label among them, and what they leave out."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Dataset, Defect, Facts, Job, Node, Problem, Severity, count, listing, quoted, rule

from ..common import grouped, severity_of_loss, source_of, split_word
from ..shared.classifiers import classifier_head, key_of, outputs, reads

LEFT_BY_TOOLS = ("__MACOSX", "__pycache__", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information")
SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}
EFFECTS = ["num-classes-mismatch", "label-out-of-range", "splits-disagree", "class-empty"]


def _class_folders(job: Job) -> list[tuple[Dataset, list[str]]]:
    """Each dataset of class folders, with their names in the order of their labels."""
    found = [(data, data.facts) for data in job.datasets if data.facts and reads(data, "class_folders")]
    return [(data, [name for _, name in facts.categories]) for data, facts in found if facts.categories]


def _affected(job: Job, at_fault: list[Dataset]) -> list[Node]:
    """The datasets in which the fault shows. That is all of them if it is in the training one, their reference."""
    affected = job.datasets if at_fault[0].split == "train" else at_fault
    return [data.node for data in affected]


def _strays(dataset: Dataset, folders: list[str]) -> list[str]:
    """The folders that nobody means as classes."""
    if len(SPLIT_NAMES.intersection(map(str.lower, folders))) > 1:
        return [name for name in folders if name.lower() in SPLIT_NAMES]
    meant = set(dataset.classes.names or ())
    return [name for name in folders if (name.startswith(".") or name in LEFT_BY_TOOLS) and name not in meant]


@rule("stray-class-folder", explains=[*EFFECTS, "class-folders-mismatch"], needs_data=True)
def stray_class_folder(job: Job) -> Iterator[Problem]:
    """A folder that is no class takes a label: a hidden one, one that a tool left, or a whole split.

    ## Why it matters

    Every folder is a class, numbered by its place in a sort of the names. `.ipynb_checkpoints` sorts first, so it
    takes label 0 and moves every real class up by one.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    train_dataloader = dict(dataset=dict(ann_file='', data_root='shapes', data_prefix=''))
    ```

    ```image shapes/disc/1.png
    8 x 8
    ```

    ```image shapes/square/1.png
    8 x 8
    ```

    ```image shapes/wedge/1.png
    8 x 8
    ```

    ## Wrong

    ```text shapes/.ipynb_checkpoints/notes.txt
    ```

    ## Right

    ```text shapes/notes.txt
    ```
    """
    every = _class_folders(job)
    found = [(dataset, folders) for dataset, folders in every if _strays(dataset, folders)]
    if not found or not classifier_head(job):
        return
    dataset, folders = found[0]
    strays = _strays(dataset, folders)
    are_splits = strays[0].lower() in SPLIT_NAMES
    sizes = {len(folders), outputs(job), len(dataset.classes.names or folders)}
    is_allowed_for = len(sizes) == 1 and all(others == folders for _, others in every) and not are_splits
    verb = "counts as a class" if len(strays) == 1 else "count as classes"
    label_of = {name: label for label, name in enumerate(folders)}
    labelled = [f"{name!r} (label {label_of[name]})" for name in strays]
    paths = [os.path.join(source_of(data), name) for data, own in found for name in _strays(data, own)]
    yield Problem(
        "warning" if is_allowed_for else "error",
        f"{listing(labelled)} in {source_of(dataset)} {verb}",
        at=key_of(dataset),
        details=[f"its {count(len(folders), 'folder')} are, in the order of their labels, {quoted(folders, limit=6)}"],
        otherwise=None if is_allowed_for else "the real classes get other labels than they should",
        help="point at one split's folder" if are_splits else f"remove {listing(list(dict.fromkeys(paths)))}",
        about=_affected(job, [data for data, _ in found]),
    )


@rule("class-folders-mismatch", explains=EFFECTS, needs_data=True)
def class_folders_mismatch(job: Job) -> Iterator[Problem]:
    """A dataset has more or fewer class folders than class names.

    ## Why it matters

    The dataset asserts that the two counts are equal. A type such as `ImageNet` brings its own 1,000 names, and a
    small validation set often lacks a class's folder. An empty folder is enough to keep the labels in step.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    val_dataloader = dict(dataset=dict(ann_file='', data_root='shapes', data_prefix=''))
    ```

    ```image shapes/square/1.png
    8 x 8
    ```

    ```image shapes/wedge/1.png
    8 x 8
    ```

    ## Wrong

    ```text shapes/notes.txt
    ```

    ## Right

    ```image shapes/disc/1.png
    8 x 8
    ```
    """
    named = [(data, folders, data.classes.names) for data, folders in _class_folders(job)]
    wrong = [(data, folders, names) for data, folders, names in named if names and len(names) != len(folders)]
    for group in grouped(wrong, lambda item: (tuple(item[1]), item[2])).values():
        dataset, folders, names = group[0]
        owner = dataset.classes.owner
        shared = set(names).intersection(folders)
        lacking = [name for name in names if name not in shared]
        surplus = [folder for folder in folders if folder not in shared]
        details = [f"the folders are {quoted(folders, limit=5)}"]
        shares_a_name = len(surplus) < len(folders)
        if shares_a_name and lacking:
            details.append(f"there is no folder for {quoted(lacking)}")
        if shares_a_name and surplus:
            details.append(f"there is no name for {quoted(surplus)}")
        advice = f"give {dataset.classes.node.key} a name for each folder, in that order"
        yield Problem(
            "error",
            f"{source_of(dataset)} has {count(len(folders), 'class folder')}, but the {split_word(dataset)} dataset "
            f"has {count(len(names), 'class')}" + (f", built into {owner.name}" if owner else ""),
            at=dataset.node["type"] if owner else dataset.classes.node,
            details=details,
            otherwise='building the dataset fails with "The number of subfolders ... doesn\'t match"',
            help=f"{advice}, or use CustomDataset" if owner else f"{advice}; a class may have an empty folder",
            about=_affected(job, [data for data, _, _ in group]),
        )


@rule("images-passed-over", explains=["split-empty", "class-empty"], needs_data=True)
def images_passed_over(job: Job) -> Iterator[Problem]:
    """A dataset of class folders skips images, for their extension or because they are in no class's folder.

    ## Why it matters

    `CustomDataset` takes .jpg, .jpeg, .png, .ppm, .bmp, .pgm and .tif files, and drops .tiff, .webp and .jfif ones
    without a word.

    ## Given

    ```image shapes/disc/1.png
    8 x 8
    ```

    ```image shapes/square/1.png
    8 x 8
    ```

    ```image shapes/wedge/1.tiff
    8 x 8
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    train_dataloader = dict(dataset=dict(ann_file='', data_root='shapes', data_prefix=''))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    train_dataloader = dict(dataset=dict(ann_file='', data_root='shapes', data_prefix='', extensions=['.png', '.tiff']))
    ```
    """
    for dataset in job.datasets:
        facts = dataset.facts
        if facts is None:
            continue
        if defect := facts.defects.get("extension-not-listed"):
            yield _of_other_extensions(dataset, facts, defect)
        if defect := facts.defects.get("image-outside-class"):
            yield _outside_classes(job, dataset, facts, defect)


def _of_other_extensions(dataset: Dataset, facts: Facts, defect: Defect) -> Problem:
    emptied = facts.emptied_classes
    severity = severity_of_loss(defect.count, defect.count + len(facts.images), whole_class=bool(emptied))
    problem = _skipped(severity, dataset, facts, defect, "for their extension")
    if emptied:
        problem = replace(problem, details=[*problem.details, f"none is left of {quoted(emptied)}"])
    return replace(problem, help="add the extension to `extensions`, or convert the files")


def _outside_classes(job: Job, dataset: Dataset, facts: Facts, defect: Defect) -> Problem:
    severity: Severity = "warning" if facts.images else "error"  # Beside class folders, pictures are often figures.
    problem = _skipped(severity, dataset, facts, defect, "since they are in no class's folder")
    advice = "move each into its class's folder, or name a list of labels with ann_file"
    if job.framework.description.data.may_omit_labels and not classifier_head(job):
        advice = "set with_label=False if the model needs no labels, or else move each into its class's folder"
    return replace(problem, help=advice)


def _skipped(severity: Severity, dataset: Dataset, facts: Facts, defect: Defect, why: str) -> Problem:
    total = defect.count + len(facts.images)
    return Problem(
        severity,
        f"{defect.count:,} of {count(total, 'image')} in {source_of(dataset)} are skipped {why}",
        at=key_of(dataset),
        details=[listing(defect.examples, defect.count)],
        otherwise="they are never learned or scored",
        about=[dataset.node],
    )

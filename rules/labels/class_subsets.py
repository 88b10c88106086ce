"""Class lists given to an mmseg dataset whose class has its own: they select from it, and renumber the masks."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Labels, Problem, listing, near_match, quoted, rule

from ..common import grouped, split_word
from ..shared.masks import WHITE, find, is_exact, located, segmentation_sets, values_in, with_value
from .near_names import NearNames

EFFECTS = ["class-empty", "split-empty", "label-out-of-range", "palette-mismatch"]
AGAINST_THE_MASKS = ["file-missing", "split-empty", "suffix-mismatch", "class-empty", "label-out-of-range"]


def _with_subset(job: Job) -> list[Dataset]:
    chosen = ((dataset, dataset.classes) for dataset in segmentation_sets(job))
    return [data for data, classes in chosen if classes.names and classes.built_in not in (None, classes.names)]


def _plain_type(job: Job) -> str:
    return job.framework.description.labels.plain_dataset


@rule("classes-not-subset", follows=["classes-string"], explains=EFFECTS, contested_by=AGAINST_THE_MASKS)
def classes_not_subset(job: Job) -> Iterator[Problem]:
    """An mmseg dataset is given class names that its class doesn't have.

    ## Why it matters

    `CityscapesDataset`, `PascalVOCDataset` and the like take a class list only as a selection from their own, and
    raise a ValueError on any other name.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(type='ADE20KDataset', reduce_zero_label=False))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(type='BaseSegDataset'))
    ```
    """
    for datasets in grouped(_with_subset(job), lambda data: (data.node.type, data.classes.names)).values():
        first = datasets[0]
        built_in = first.classes.built_in or ()
        known = set(built_in)
        foreign = [name for name in first.classes.names or () if name not in known]
        if foreign:
            are_slips = all(map(NearNames(built_in).__contains__, foreign))
            meant = listing([repr(near_match(name, built_in)) for name in foreign[:3]], len(foreign))
            own_classes = f"for classes of your own, set type={_plain_type(job)!r} and the two suffixes"
            yield Problem(
                "error",
                f"{first.node.type} has no class {quoted(foreign)}, and takes only a subset of its own classes",
                at=first.classes.node,
                otherwise="building the dataset raises a ValueError",
                help=f"did you mean {meant}? Or, {own_classes}" if are_slips else own_classes,
                about=[dataset.node for dataset in datasets],
                fix=None if are_slips else _as_plain_type(job, datasets),
            )


def _as_plain_type(job: Job, datasets: list[Dataset]) -> Fix | None:
    """The fix that changes the type, and keeps the old class's defaults where the files show them to be right."""
    if not all(dataset.node.is_upstream and dataset.source for dataset in datasets):
        return None
    scope_key, package = job.framework.description.config.scope_key, job.framework.name
    has_scope = scope_key is None or job.config[scope_key].value == package
    assign: dict[tuple[str | int, ...], object] = {}
    for dataset in datasets:
        node, facts = dataset.node, dataset.facts
        assign[node["type"].path] = _plain_type(job) if has_scope else f"{package}.{_plain_type(job)}"
        values = values_in(facts) if facts else []
        kept = ["img_suffix", "seg_map_suffix"] if values else []
        if node["reduce_zero_label"] and len(dataset.classes.names or ()) in values:
            kept.append("reduce_zero_label")
        assign.update({node[key].path: node[key].value for key in kept})
    return Fix(assign, safe=job.reads_data)


@rule("masks-renumbered", follows=["classes-not-subset"], explains=EFFECTS[:3], needs_data=True)
def masks_renumbered(job: Job) -> Iterator[Problem]:
    """An mmseg dataset renumbers its masks for a subset of its classes, and gives pixels the wrong labels.

    ## Why it matters

    Given a subset of its classes, an mmseg dataset takes each value for a position in its own list, and maps the
    classes that were left out to 255. Masks that were numbered for the short list lose their labels.

    Before 0.24, mmseg also overwrites the mask while it renumbers it, so a class that moves up the list is renumbered
    again and merges with another. From 0.18 to 0.23, evaluation renumbers every mask twice.

    ## Given

    ```python names.py
    _base_ = 'sample_configs/segmenter.py'
    metainfo = dict(classes=('road', 'person', 'car', 'bus'))
    train_dataloader = dict(dataset=dict(metainfo=metainfo, img_suffix='.jpg', seg_map_suffix='.png'))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'names.py'
    train_dataloader = dict(dataset=dict(type='CityscapesDataset'))
    ```

    ## Right

    ```python config.py
    _base_ = 'names.py'
    train_dataloader = dict(dataset=dict(type='BaseSegDataset'))
    ```
    """
    suspects = [dataset for dataset in _with_subset(job) if is_exact(dataset)]
    if suspects:
        yield from list(_numbered_for_the_subset(job, suspects)) or _misread_by_the_release(job, suspects)


def _misread_by_the_release(job: Job, suspects: list[Dataset]) -> Iterator[Problem]:
    misread = [(dataset, dataset.labels) for dataset in suspects if dataset.labels and dataset.labels.misread]
    if not misread:
        return
    problem = Problem(
        "error",
        f"{job.framework} renumbers the masks wrongly for this subset of the classes of {misread[0][0].node.type}",
        at=misread[0][0].classes.node,
        details=[f"in {split_word(dataset)}, {listing(list(_misreadings(labels)))}" for dataset, labels in misread],
        otherwise="those pixels are learned or scored as another class, or not at all",
        help=f"upgrade to mmseg 0.24 or later; or renumber the mask files, and set type={_plain_type(job)!r}",
    )
    yield located(problem, find(job, lambda _, facts, labels: with_value(facts, labels.misread.__contains__)))


def _misreadings(labels: Labels) -> Iterator[str]:
    names = dict(enumerate(map(repr, labels.names or ())))
    for value, label in zip(labels.facts.values, labels.of_value):
        if isinstance(value, int) and label is not None and value in labels.misread:
            fate = f"becomes {names[label]}" if label in names else "is ignored"
            yield f"{names.get(labels.misread[value], f'the value {value}')} {fate}"


def _numbered_for_the_subset(job: Job, suspects: list[Dataset]) -> Iterator[Problem]:
    first = suspects[0]
    names, built_in = first.classes.names or (), first.classes.built_in or ()
    shift = int(bool(first.node["reduce_zero_label"]))
    values = {value for data in suspects if data.facts for value in values_in(data.facts)} - {WHITE}
    listed = set(names)
    lost = [value for value, name in enumerate(built_in, shift) if value in values and name not in listed]
    if not lost or max(values) >= len(names) + shift:
        return
    readings = [f"{value} as {built_in[value - shift]!r}" for value in lost]
    problem = Problem(
        "error",
        f"{first.node.type} remaps the masks by its own {len(built_in)} classes: it reads {listing(readings)}",
        at=first.node["type"],
        details=[f"the masks hold only {listing(sorted(values), limit=6)}, as if numbered for {quoted(names)}"],
        otherwise="those classes are not in the subset, so their pixels are ignored",
        help=f"set type={_plain_type(job)!r}, which leaves the values as they are",
    )
    yield located(
        problem, find(job, lambda data, facts, _: with_value(facts, set(lost).__contains__) & (data in suspects))
    )

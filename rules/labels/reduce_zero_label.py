"""`reduce_zero_label`, which ignores the value 0 and lowers every other by one."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, Severity, listing, rule

from ..common import is_left_over, split_word
from ..shared.masks import (
    WHITE,
    can_set,
    class_count,
    find,
    is_exact,
    is_scored_apart,
    located,
    mask_loader,
    segmentation_sets,
    values_in,
    with_value,
)
from .class_names import BACKGROUND_NAMES, plain

FLAG = "reduce_zero_label"
EFFECTS = ["label-out-of-range", "class-empty"]
ZERO_NAMES = (*BACKGROUND_NAMES, "back", "backgrounds")


@rule(
    "reduce-zero-label-mismatch",
    explains=[*EFFECTS, "background-dropped"],
    contested_by=["class-empty", "background-dropped"],
)
def reduce_zero_label_mismatch(job: Job) -> Iterator[Problem]:
    """`reduce_zero_label` differs between two datasets that number their masks alike, or from `LoadAnnotations`.

    ## Why it matters

    Every class is scored against its neighbour, without a message. In mmseg 1 the dataset owns the flag, and a loader
    that disagrees stops the job. In mmseg 0, training obeys only `LoadAnnotations` and evaluation only the dataset.

    Datasets whose masks really are numbered differently get no finding.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(reduce_zero_label=True))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(reduce_zero_label=False))
    ```
    """
    conflicts = [dataset for dataset in segmentation_sets(job) if _conflicts_with_loader(job, dataset)]
    if conflicts:
        yield _conflict(job, conflicts)
        return
    for dataset in segmentation_sets(job):
        if is_scored_apart(job, dataset) and dataset.node[FLAG] and mask_loader(job, dataset)[FLAG]:
            key = mask_loader(job, dataset)[FLAG]
            yield Problem(
                "error",
                f"{FLAG} is applied twice to the {split_word(dataset)} masks: by the dataset and by its loader",
                at=key,
                otherwise="the first class is dropped, and every other is scored against its neighbour",
                help="take it out of gt_seg_map_loader_cfg",
                about=[dataset.node],
                fix=Fix(remove=(key.path,), safe=True),
            )
    datasets = [data for data in segmentation_sets(job) if _flag(job, data).get(bool) is not None]
    reduced = [dataset for dataset in datasets if _flag(job, dataset)]
    unreduced = [dataset for dataset in datasets if dataset not in reduced]
    judged = [(verdict, one, other) for one in reduced for other in unreduced if (verdict := _judge(job, one, other))]
    if judged:
        yield _disagreement(job, *min(judged, key=lambda entry: entry[0] != "error"))


def _flag(job: Job, dataset: Dataset) -> Node:
    """The flag that takes effect."""
    loader = mask_loader(job, dataset)[FLAG]
    if job.framework.description.labels.loader_reduces_zero and (dataset.split == "train" or loader):
        return loader
    return dataset.node[FLAG]


def _conflicts_with_loader(job: Job, dataset: Dataset) -> bool:
    """Whether the dataset owns the flag, and its loader is sure to state the opposite."""
    if job.framework.description.labels.loader_reduces_zero:
        return False
    loader = mask_loader(job, dataset)
    flags = {dataset.node[FLAG].get(bool), loader[FLAG].get(bool)}
    definition = dataset.node.definition
    is_computed = definition and any(not cls.is_upstream and cls.assigns(FLAG) for cls in definition.lineage)
    return loader.is_upstream and flags == {True, False} and not is_computed


def _conflict(job: Job, datasets: list[Dataset]) -> Problem:
    own, keys = datasets[0].node[FLAG], [mask_loader(job, dataset)[FLAG] for dataset in datasets]
    return Problem(
        "error",
        f"LoadAnnotations has {FLAG}={keys[0].value}, but its {split_word(datasets[0])} dataset has {own.value}",
        at=keys[0],
        details=[f"so has {key.key}" for key in keys[1:]],
        otherwise="the loader's assertion fails on the first sample",
        help=f"take it out of LoadAnnotations, and if {keys[0].value} is right, set that on the dataset",
        about=[dataset.node for dataset in datasets],
        related=[(own.key, own)],
        fix=Fix(remove=tuple(key.path for key in keys), safe=all(_is_dataset_right(job, data) for data in datasets)),
    )


def _is_dataset_right(job: Job, dataset: Dataset) -> bool:
    """Whether the masks bear out the dataset's flag. Those that stop one short may only lack their last class."""
    values, classes = _values(dataset), class_count(job)
    if not values or not classes:
        return False
    if dataset.node[FLAG]:
        return max(values) == classes
    is_stale = is_left_over(mask_loader(job, dataset)[FLAG], dataset.node[FLAG], dataset.node["type"])
    return is_stale and (min(values), max(values)) == (0, classes - 1)


def _values(dataset: Dataset) -> set[int]:
    """The raw values, apart from those that stay ignored."""
    if dataset.facts is None or dataset.labels is None:
        return set()
    labels = zip(dataset.facts.values, dataset.labels.of_value)
    unchanged_void = {value for value, label in labels if value == label == dataset.labels.void}
    return set(values_in(dataset.facts)) - {WHITE} - unchanged_void


def _judge(job: Job, reduced: Dataset, unreduced: Dataset) -> Severity | None:
    """How sure it is that the two datasets' masks are numbered alike. None if they seem not to be."""
    lowered, kept, last = _values(reduced), _values(unreduced), class_count(job)
    if not (lowered and kept and is_exact(reduced) and is_exact(unreduced)):
        return "warning"
    if lowered == kept or (last in kept and last in lowered):
        return "error"
    if last in lowered or (0 in kept and 0 not in lowered):
        return None
    return "error" if last and (last in kept or last - 1 in lowered & kept) else "warning"


def _disagreement(job: Job, severity: Severity, reduced: Dataset, unreduced: Dataset) -> Problem:
    values = _values(reduced) | _values(unreduced)
    should_reduce = class_count(job) in values or 0 not in values
    wrong, right = (unreduced, reduced) if should_reduce else (reduced, unreduced)
    key, other = _flag(job, wrong), _flag(job, right)
    details = [f"the masks of both hold values from {min(values)} to {max(values)}"] if severity == "error" else []
    if job.framework.description.labels.loader_reduces_zero:
        details.append("training obeys only LoadAnnotations, and evaluation only the dataset")
    return Problem(
        severity,
        f"{FLAG} is {key.value} in {key.key.rpartition('.')[0]}, but {other.value} in {other.key.rpartition('.')[0]}",
        at=key,
        details=details,
        otherwise="one value is two different classes, so the scores are wrong",
        help=f"set {FLAG}={should_reduce} in both" if values else "make them agree, unless the masks differ too",
        about=[wrong.node],
        related=[(other.key, other)],
        fix=Fix({key.path: should_reduce}) if values and can_set(key) else None,
    )


@rule("background-dropped", explains=EFFECTS, needs_data=True)
def background_dropped(job: Job) -> Iterator[Problem]:
    """`reduce_zero_label` is on, but the masks already number the classes from 0.

    ## Why it matters

    The first class is ignored, every other trains under its neighbour's name, and the last gets no pixel. The flag is
    on by default in `ADE20KDataset`, `LoveDADataset` and others, and comes along with their configs.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(reduce_zero_label=True))
    val_dataloader = dict(dataset=dict(reduce_zero_label=True))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```
    """
    reduced = [dataset for dataset in segmentation_sets(job) if _flag(job, dataset)]
    if not reduced or not all(map(is_exact, reduced)):
        return
    classes = reduced[0].classes
    is_subset = classes.built_in not in (None, classes.names)
    if not classes.names or is_subset:
        return
    names, values = classes.names, set().union(*map(_values, reduced))
    if 0 not in values or max(values) != len(names) - 1:
        return
    keys = [_flag(job, dataset) for dataset in reduced]
    is_certain = not classes.are_stock and plain(names[0]) in ZERO_NAMES
    problem = Problem(
        "error" if is_certain else "warning",
        f"{FLAG}=True ignores the value 0, which seems to be the class {names[0]!r}",
        at=keys[0],
        details=[f"the masks hold {listing(sorted(values), limit=6)}, so {names[-1]!r} gets no pixel"],
        otherwise="every class is learned and scored under the name of the one before it",
        help=f"set {FLAG}=False" + ("" if can_set(keys[0]) else f" in the class {reduced[0].node.type}"),
        fix=Fix({key.path: False for key in keys}) if all(map(can_set, keys)) else None,
    )
    yield located(
        problem, find(job, lambda data, facts, _: with_value(facts, lambda value: value == 0) & (data in reduced))
    )

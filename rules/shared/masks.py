"""What the segmentation rules share: finding masks, and reporting on them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Callable, Iterator, List, Sequence, Tuple

import numpy as np

from cfglint.plugin import Dataset, Facts, Job, Labels, Node, Problem, Severity

from ..common import evidence_of, found_in, is_needed, severity_of_loss

if TYPE_CHECKING:
    from numpy.typing import NDArray

WHITE = 255
Found = List[Tuple[Dataset, "NDArray[np.bool_]"]]


def mask_sets(job: Job) -> Iterator[tuple[Dataset, Facts, Labels]]:
    """Each dataset whose masks were read, with its facts and labels."""
    return ((dataset, facts, labels) for dataset, facts, labels in job.labelled() if facts.unit == "pixel")


def segmentation_sets(job: Job) -> list[Dataset]:
    """The datasets of a segmenter, whether or not their files were read."""
    data = job.framework.description.data
    has_masks = data.has_class_masks and not job.config["model"].is_a(*data.depth_models)
    return job.datasets if has_masks else []


def find(job: Job, select: Callable[[Dataset, Facts, Labels], NDArray[np.bool_]]) -> Found:
    """Each dataset of which `select` picks any rows, and those rows."""
    picked = ((dataset, select(dataset, facts, labels)) for dataset, facts, labels in mask_sets(job))
    return [(dataset, rows) for dataset, rows in picked if rows.any()]


def rows_of(facts: Facts, samples: Sequence[int] | NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.isin(facts.sample, samples)


def encoded_as(facts: Facts, encoding: str) -> NDArray[np.bool_]:
    return rows_of(facts, facts.encodings.get(encoding, []))


def with_value(facts: Facts, matches: Callable[[int], bool]) -> NDArray[np.bool_]:
    return np.array([isinstance(value, int) and matches(value) for value in facts.values], bool)[facts.value]


def values_in(facts: Facts, rows: NDArray[np.bool_] | None = None) -> list[int]:
    """The distinct raw values of these rows, or of all, without any colours."""
    values = facts.values if rows is None else [facts.values[index] for index in np.unique(facts.value[rows])]
    return [value for value in values if isinstance(value, int)]


def severity_by_share(job: Job, found: Found) -> Severity:
    """An error once the rows are in over 1% of the masks of a split that the job needs."""
    for dataset, rows in found:
        if dataset.facts is None or not is_needed(job, dataset):
            continue
        if severity_of_loss(len(dataset.facts.samples_of(rows)), len(dataset.facts.images)) == "error":
            return "error"
    return "warning"


def located(problem: Problem, found: Found) -> Problem:
    """The problem, with the masks that show it."""
    return replace(
        problem,
        at=masks_key(found[0][0]) if problem.at is None else problem.at,
        details=[*(f"found in {found_in(dataset, rows)}" for dataset, rows in found), *problem.details],
        about=[*problem.about, *(dataset.node for dataset, _ in found)],
        evidence=list(evidence_of(*found[0])),
    )


def masks_key(dataset: Dataset) -> Node:
    """The key that names the folder of the masks."""
    keys = dataset.node["data_prefix"]["seg_map_path"], dataset.node["ann_dir"]
    return next((key for key in keys if key.written), dataset.node)


def is_scored_apart(job: Job, dataset: Dataset) -> bool:
    """Whether the masks that the dataset is scored against are loaded outside its pipeline."""
    return job.framework.description.data.dataset_scores_itself and dataset.split != "train"


def mask_loader(job: Job, dataset: Dataset) -> Node:
    """The settings with which the masks are loaded. Its value is None where the config has none."""
    own_settings = dataset.node["gt_seg_map_loader_cfg"]
    if is_scored_apart(job, dataset):
        return own_settings
    loaders = job.framework.description.data.annotation_loaders
    return next((step for step in dataset.pipeline if step.is_a(*loaders)), own_settings)


def is_exact(dataset: Dataset) -> bool:
    """Whether its labels were read, and followed all the way."""
    return dataset.labels is not None and dataset.labels.exact


def is_scored(job: Job, dataset: Dataset) -> bool:
    """Whether the framework's own code compares predictions on the dataset with its masks."""
    if is_scored_apart(job, dataset):
        return not replaces(dataset.node, "pre_eval", "evaluate")
    metrics = [evaluator.node for evaluator in job.evaluators if evaluator.split == dataset.split]
    stock = job.framework.description.data.mask_metrics
    return any(metric.type in stock and not metric["format_only"] for metric in metrics)


def replaces(node: Node, *methods: str) -> bool:
    """Whether the project's code stands in for any of these methods of the class, or may."""
    if node.definition is None:
        return True
    owners = [node.definition.owner(method) for method in methods]
    return any(owner is not None and not owner.is_upstream for owner in owners)


def can_set(key: Node) -> bool:
    """Whether a config may set the key. Some dataset classes fix an argument, and refuse it."""
    definition = key.parent.definition if key.parent is not None else None
    return definition is None or key.path[-1] in definition.signature.accepted


def class_count(job: Job) -> int | None:
    """How many classes the first dataset names; None if that isn't known."""
    names = job.datasets[0].classes.names if job.datasets else None
    return len(names) if names else None

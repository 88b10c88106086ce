from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Dataset, Evidence, Fix, Flag, Job, Limit, Node, Problem, count, listing, rule, scorers_of

from ..common import EXAMPLES_SHOWN, MATERIAL_SHARE, split_word
from ..shared.detectors import has_stock_heads
from ..shared.objects import as_one, model_settings

ROUND_NUMBER = 100


class Crowding(NamedTuple):
    """For each image of a dataset, its `objects`, and the `excess` of them over a limit."""

    dataset: Dataset
    objects: NDArray[np.int64]
    excess: NDArray[np.int64]

    @property
    def is_material(self) -> bool:
        return bool(self.excess.sum() > MATERIAL_SHARE * self.objects.sum())

    @property
    def recall(self) -> str:
        return f"{1 - self.excess.sum() / self.objects.sum():.0%}"


@rule("objects-over-limit", follows=["id-repeated"], needs_data=True)
def objects_over_limit(job: Job) -> Iterator[Problem]:
    """Images hold more objects than the model may return, or than the metric counts.

    ## Why it matters

    The stock `max_per_img` is 100, and a DETR has 100 to 900 queries. On shelves, crowds, cells and aerial images,
    what is past the limit is missed however good the model is. Objects past the queries aren't even trained on.

    COCO's `mAP` also counts only 100 detections of a class in an image, whatever `proposal_nums` is. `mAP_50` and
    `mAP_75` count as many as the last of `proposal_nums`.

    The rule reports once over 1% of a split's objects are past a limit.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(test_cfg=dict(rcnn=dict(max_per_img=2)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(test_cfg=dict(rcnn=dict(max_per_img=100)))
    ```
    """
    if job.task != "detection":
        return
    limits = []
    if has_stock_heads(job):
        found = job.framework.description.network.heads.limits(job.config["model"], model_settings(job, "test_cfg"))
        limits = sorted((limit for limit in found if (limit.key.get(int) or 0) > 0), key=lambda limit: limit.key.value)
    datasets = [dataset for dataset, facts, _ in job.labelled() if facts.boxes is not None]
    datasets.sort(key=lambda dataset: dataset.split == "train")
    problems = [problem for dataset in datasets for problem in _over_model_limits(dataset, limits)]
    yield from as_one([*problems, *_over_metric_limits(job, datasets)])


def _rows(dataset: Dataset) -> NDArray[np.bool_]:
    assert dataset.facts and dataset.labels
    return dataset.labels.targets & ~dataset.facts.flagged(Flag.STUFF)


def _objects(dataset: Dataset) -> NDArray[np.int64]:
    assert dataset.facts
    return np.bincount(dataset.facts.sample[_rows(dataset)], minlength=len(dataset.facts.images))


def _over_model_limits(dataset: Dataset, limits: list[Limit]) -> Iterator[Problem]:
    is_training = dataset.split == "train"
    binding = [limit for limit in limits if limit.counts_queries or not is_training]
    if not binding:
        return
    objects = _objects(dataset)
    crowdings = {limit.key: Crowding(dataset, objects, np.maximum(objects - limit.key.value, 0)) for limit in binding}
    keys = [key for key, crowding in crowdings.items() if crowding.is_material]
    if not keys:
        return
    lowest, most = crowdings[keys[0]], int(objects.max())
    problem = _problem(
        lowest,
        f"objects than {keys[0].path[-1]}={keys[0].value}",
        at=keys[0],
        otherwise="the rest are learned as background" if is_training else f"recall can't pass {lowest.recall}",
        help=f"raise {listing([key.key for key in keys])} well above {most:,}, or cut the images into tiles",
    )
    if not any(limit.counts_queries for limit in limits):  # A limit above the queries would stop validation.
        enough = (2 * most // ROUND_NUMBER + 1) * ROUND_NUMBER
        problem = replace(problem, fix=Fix({key.path: enough for key in keys}))
    yield replace(problem, related=[(f"{key.path[-1]} is {key.value}", key) for key in keys[1:]])


def _over_metric_limits(job: Job, datasets: list[Dataset]) -> Iterator[Problem]:
    for scorer in scorers_of(job):
        most = scorer.metric.most_of_a_class(scorer.settings)
        for dataset in datasets:
            if most is None or dataset.split != scorer.split.name:
                continue
            crowding = _crowding_of_classes(dataset, most)
            if crowding.is_material:
                yield _problem(
                    crowding,
                    f"objects of one class than the {most} that COCO's mAP counts",
                    at=scorer.settings,
                    otherwise=f"the recall behind mAP can't pass {crowding.recall}",
                    help="judge the model by mAP_50 or mAP_75, which count up to the last of proposal_nums",
                )


def _crowding_of_classes(dataset: Dataset, most: int) -> Crowding:
    facts, objects = dataset.facts, _objects(dataset)
    assert facts
    rows = _rows(dataset) & facts.rows_of(objects > most)
    classes = max(len(facts.values), 1)
    pairs, sizes = np.unique(facts.sample[rows].astype(np.int64) * classes + facts.value[rows], return_counts=True)
    excess = np.zeros_like(objects)
    np.add.at(excess, pairs // classes, np.maximum(sizes - most, 0))
    return Crowding(dataset, objects, excess)


def _problem(crowding: Crowding, than: str, at: Node, otherwise: str, help: str) -> Problem:
    dataset, objects, excess = crowding
    assert dataset.facts and dataset.labels
    crowded = int(np.count_nonzero(excess))
    shown = np.argsort(-excess, kind="stable")[: min(crowded, EXAMPLES_SHOWN)].tolist()
    examples = [f"{dataset.facts.images[sample]} ({count(int(objects[sample]), 'object')})" for sample in shown]
    images = count(int(dataset.labels.kept_samples.sum()), f"{split_word(dataset)} image")
    return Problem(
        "warning",
        f"{crowded:,} of {images} {'holds' if crowded == 1 else 'hold'} more {than}",
        at=at,
        details=[f"{excess.sum():,} of {objects.sum():,} objects are past that, in {listing(examples, crowded)}"],
        otherwise=otherwise,
        help=help,
        about=[dataset.node],
        evidence=[Evidence(dataset.image_path(sample), caption) for sample, caption in zip(shown, examples)],
        silent=True,
    )

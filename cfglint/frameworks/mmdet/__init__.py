"""mmdetection 3, 2 and 1, the onedl fork, and mmyolo."""

from __future__ import annotations

from ...model.job import Job
from .datasets import describe_dataset
from .evaluators import describe_evaluators
from .heads import find_heads


def describe(job: Job) -> None:
    job.task = "detection"
    for split in job.splits:
        split.datasets = [part for dataset in split.datasets for part in describe_dataset(job, dataset)]
        describe_evaluators(job, split)
    job.heads = find_heads(job)

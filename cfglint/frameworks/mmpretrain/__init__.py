"""mmpretrain, and mmcls before it."""

from __future__ import annotations

from ...model.job import Job
from .datasets import describe_dataset
from .heads import find_heads


def describe(job: Job) -> None:
    job.heads = find_heads(job)
    job.task = "classification" if job.heads else "other"
    for dataset in job.datasets:
        describe_dataset(job, dataset)

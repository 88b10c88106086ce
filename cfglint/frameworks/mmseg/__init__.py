"""mmsegmentation 1 and 0, and the onedl fork."""

from __future__ import annotations

from ...model.job import Job
from .datasets import describe_dataset
from .heads import find_heads


def describe(job: Job) -> None:
    if job.config["model"].is_a("DepthEstimator"):
        job.skip("annotations and class counts", "a depth estimator has no classes")
        return
    job.task = "segmentation"
    job.heads = find_heads(job)
    for split in job.splits:
        split.datasets = [part for dataset in split.datasets for part in describe_dataset(job, dataset)]

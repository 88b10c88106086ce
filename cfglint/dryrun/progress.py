"""Reads from a dry run's outcome how far the job came, which settles the doubts."""

from __future__ import annotations

import os

from ..engine.doubts import Progress
from ..guest.protocol import Fault, Finished, Skip, Stage, Step
from ..model.job import Job
from ..results import JobStage
from .worker import Outcome

METRICS = "the dry run's metrics"
WITH_SAMPLES = ("load", "train", "validate", "evaluate", "hook")


def progress_of(job: Job, outcome: Outcome) -> Progress:
    stages, faults = outcome.every(Stage), [_job_stage(fault.stage) for fault in _faults(outcome)]
    has_ended = outcome.last(Finished) is not None
    has_scored = any(stage.name == "evaluate" for stage in stages)
    reached: dict[JobStage, bool] = {
        "building": any(stage.samples for stage in stages),
        "training": outcome.last(Step) is not None and (has_ended or _job_stage(outcome.stage) == "validation"),
        "validation": has_ended and has_scored and all(skip.what != METRICS for skip in outcome.every(Skip)),
    }
    passed = tuple(stage for stage, is_reached in reached.items() if is_reached and stage not in faults)
    return Progress(passed, next(iter(faults), None), _highest_label(job, stages))


def _faults(outcome: Outcome) -> list[Fault]:
    """Without that of resuming, which a job that runs through never meets."""
    return [fault for fault in outcome.every(Fault) if fault.stage.name != "resume"]


def _job_stage(stage: Stage) -> JobStage:
    if stage.name not in WITH_SAMPLES:
        return "building"
    return "training" if stage.split == "train" else "validation"


def _highest_label(job: Job, stages: list[Stage]) -> int | None:
    """The highest that the model got or is scored on. None unless it got a sample with each training set's highest."""
    trained = [sample for stage in stages if stage.name == "train" for sample in stage.samples if sample.labels]
    files = {os.path.abspath(sample.file) for sample in trained}
    void = set()
    for dataset in (dataset for dataset in job.datasets if dataset.split == "train"):
        labels = dataset.labels
        if labels is None or not labels.targets.any():
            return None
        holders = labels.facts.samples_of(labels.targets & (labels.label == max(labels.counts())))
        if not any(os.path.abspath(dataset.image_path(sample)) in files for sample in holders):
            return None
        void.add(labels.void)
    seen = [label for sample in trained for label in sample.labels if label not in void]
    scored = [labels for dataset, _, labels in job.labelled() if dataset.split == "val" and labels.exact]
    return max([*seen, *(label for labels in scored for label in labels.counts())]) if seen else None

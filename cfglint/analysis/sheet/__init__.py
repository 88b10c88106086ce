"""A job's sheet of samples: those that the dry run saw the model get, or else some of its files."""

from __future__ import annotations

from typing import Iterator

from ...guest.observations.clock import Timeline
from ...guest.observations.samples import SeenSamples
from ...guest.protocol import Adapted
from ...model.job import Job, Split
from ...sheets import Sheet, Strip
from .files import class_examples, samples_of

FILES_OF_TRAINING, FILES_OF_OTHERS = 8, 4
USUAL_VOID = 255


def sheet_of(job: Job) -> Sheet | None:
    """None if there is nothing to show."""
    splits = [split for split in job.splits if split.needed] or list(job.splits)
    strips = [strip for split in splits for strip in _strips(job, split)]
    if not any(strip.samples for strip in strips):
        return None
    adapted = job.observed(Adapted)
    shrunk = adapted[-1].shrunk if adapted and any(strip.why_files is None for strip in strips) else None
    is_panoptic = any(dataset.classes.things is not None for dataset in job.datasets)
    classes, more = class_examples(splits[0], _names(job, splits[0]))
    return Sheet(job.file, strips, shrunk, job.task != "detection" or is_panoptic, splits[0].name, classes, more)


def _strips(job: Job, split: Split) -> Iterator[Strip]:
    seen = {one.time: one for one in job.observed(SeenSamples) if one.split == split.name}
    names, void = _names(job, split), _void(split)
    first = seen.pop(0, None)
    if first and first.samples:
        yield Strip(split.name, list(first.samples), names, void, shortfall=first.failure)
    else:
        samples = samples_of(split, FILES_OF_TRAINING if split.name == "train" else FILES_OF_OTHERS)
        yield Strip(split.name, samples, names, void, why_files=_why_files(job, first))
    starts, timelines = list(seen), job.observed(Timeline)
    if timelines and split.name == "train":  # What looked like a stage may have turned out to be a schedule.
        starts = [stage.time for stage in timelines[-1].stages]
    for start in dict.fromkeys(starts):
        later = seen.get(start, SeenSamples(split.name, start, ()))
        yield Strip(split.name, list(later.samples), names, void, start, shortfall=later.failure)


def _why_files(job: Job, seen: SeenSamples | None) -> str:
    if seen:
        return f"the dry run could not collect the model's ({seen.failure or 'the split gave none'})"
    return "the dry run didn't reach this split" if job.observations else "there was no dry run"


def _names(job: Job, split: Split) -> list[str]:
    """Those by which the job will report its labels."""
    background = max((head.background for head in job.heads), default=0)
    for dataset in split.datasets:
        if dataset.classes.names:
            return [*["background"] * background, *dataset.classes.names]
        if dataset.labels and dataset.labels.names:
            return list(dataset.labels.names)
    return []


def _void(split: Split) -> int:
    voids = (dataset.labels.void for dataset in split.datasets if dataset.labels)
    return next((void for void in voids if void is not None), USUAL_VOID)

"""Sums up a dry run that took place: its figures, and how it differed from the job."""

from __future__ import annotations

import os
from typing import Iterator

from ..guest.protocol import Device, HeldBack, Lightened, Note, PeakMemory, Step
from ..results import DryRun
from ..wording import count, listing, short_path
from .worker import Outcome


def summary(config: str, outcome: Outcome, has_failed: bool) -> DryRun:
    device, memory, steps = outcome.last(Device), outcome.last(PeakMemory), outcome.every(Step)
    return DryRun(
        config,
        status="failed" if has_failed else "passed",
        device=device.name if device else "unknown",
        seconds=round(outcome.seconds, 2),
        seconds_per_step=round(min(step.seconds for step in steps), 3) if steps else None,
        peak_memory_mb=round(memory.megabytes, 1) if memory else None,
        notes=(*(note.text for note in outcome.every(Note)), *_differences(outcome)),
        remembered=outcome.is_remembered,
    )


def _differences(outcome: Outcome) -> Iterator[str]:
    held, adapted = outcome.last(HeldBack) or HeldBack(), outcome.adapted
    files = [short_path(file) for file in held.files if not _is_of_work_dir(file, adapted.work_dir)]
    if files:
        yield f"its changes to {listing(files)} were kept from the disk"
    if held.started:
        yield f"{listing(held.started)} ran with no right to write outside the scratch folder"
    if held.withheld:
        yield f"{listing(held.withheld)} did not run, since the dry run can't hold back what it does"
    if adapted.shrunk:
        yield f"on the CPU, {adapted.shrunk}"
    for lightened in outcome.every(Lightened):
        yield f"on the CPU, {lightened.how}"
    if adapted.sharded:
        yield f"{adapted.sharded} was not sharded, so the job needs less memory"
    if adapted.downloads:
        yield f"random weights in place of {count(len(adapted.downloads), 'download')}"


def _is_of_work_dir(file: str, work_dir: str | None) -> bool:
    """Whether it is in the work directory or leads to it. Every job writes there, so that is no news."""
    return work_dir is not None and os.path.commonpath([file, work_dir]) in (file, work_dir)

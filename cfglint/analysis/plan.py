"""Gathers what a job will do, from its config and from what the dry run saw."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from ..guest.observations.clock import Timeline
from ..guest.observations.schedule import Schedule
from ..guest.observations.weights import Resumed, Weights
from ..guest.protocol import Adapted
from ..results import CheckedSplit, DryRun, Plan, PlannedPart, PlannedStage, PlanSubject

if TYPE_CHECKING:
    from ..model.job import Job

OF_A_TEST: tuple[PlanSubject, ...] = ("images", "weights", "memory")
LATER_JOB = "the job after|the rest of the job"
# A pattern for the name of the skip that the dry run reports when it can't see a subject.
SKIPPED_AS: dict[PlanSubject, str] = {
    "steps": "learning rate",
    "rate": "learning rate",
    "weights": "weights",
    "stages": LATER_JOB,
    "validations": LATER_JOB,
    "checkpoints": LATER_JOB,
    "disk": "checkpoint",
}


def plan_of(job: Job, splits: tuple[CheckedSplit, ...], run: DryRun | None) -> Plan:
    """`run` is the job's dry run, if one passed or failed."""
    plan = _from_config(job, splits)
    for schedule in job.observed(Schedule)[-1:]:
        plan = _with_rates(_with_steps(plan, schedule), schedule)
    for weights in job.observed(Weights)[-1:]:
        plan = _with_weights(plan, weights)
    for timeline in job.observed(Timeline)[-1:]:
        plan = _with_timeline(plan, timeline)
    for resumed in job.observed(Resumed)[-1:]:
        plan = _with_resuming(plan, resumed)
    if run and run.status == "passed" and run.device != "cpu":
        plan = _with_cost(plan, run)
        for adapted in job.observed(Adapted)[-1:]:
            plan = replace(plan, sharded=adapted.sharded)
    return replace(plan, unknown={subject: _why_unknown(subject, job, run) for subject in _lacking(plan)})


def _from_config(job: Job, splits: tuple[CheckedSplit, ...]) -> Plan:
    if job.only_tests:
        return Plan(job.file, splits, job.gpus, only_tests=True)
    conventions = job.framework.description.config.schedule
    loop, train = job.config[conventions.runner or "train_cfg"], job.split("train")
    batch_size = train.batch_size.get(int) if train else None
    scaling, setting = job.config["auto_scale_lr"], job.config.at(conventions.optimizer)["lr"]
    base, rate = scaling["base_batch_size"], setting.value
    return Plan(
        job.file,
        splits,
        job.gpus,
        epochs=loop["max_epochs"].get(int),
        iterations=loop["max_iters"].get(int),
        batch_size=batch_size and batch_size * (job.gpus or 1),
        base_batch_size=base.get(int),
        scales_lr=bool(scaling["enable"].get(bool)),
        config_lr=float(rate) if isinstance(rate, (int, float)) and math.isfinite(rate) else None,
        has_own_lr=bool(setting and base and setting.inheritance_depth <= 0 < base.inheritance_depth),
    )


def _with_length(plan: Plan, iterations: int, epoch_length: int | None) -> Plan:
    epochs = math.ceil(iterations / epoch_length) if epoch_length else None
    return replace(plan, epochs=epochs, epoch_length=epoch_length, iterations=iterations)


def _with_steps(plan: Plan, schedule: Schedule) -> Plan:
    return replace(
        _with_length(plan, schedule.iterations, schedule.epoch_length),
        accumulation=schedule.accumulation,
        steps=schedule.steps,
        batch_size=schedule.batch_size,
        base_batch_size=schedule.base_batch_size,
        scales_lr=schedule.scales_rate,
    )


def _with_rates(plan: Plan, schedule: Schedule) -> Plan:
    rates = schedule.logged
    if rates is None or not all(math.isfinite(rate) for _, rate in rates.curve):
        return plan
    return replace(
        plan,
        peak_lr=rates.peak,
        final_lr=rates.final,
        main_peak_lr=schedule.main.peak if schedule.main else None,
        lr_follows_metric=schedule.follows_metric,
        lr_curve=tuple((int(time), rate) for time, rate in rates.curve),
    )


def _with_weights(plan: Plan, weights: Weights) -> Plan:
    parts = (
        PlannedPart(part.name, part.values, dict(part.loaded), part.frozen, part.download) for part in weights.parts
    )
    return replace(plan, parts=tuple(parts))


def _with_timeline(plan: Plan, timeline: Timeline) -> Plan:
    if plan.steps is None:
        plan = _with_length(plan, timeline.iterations, timeline.epoch_length)
    is_sized = timeline.checkpoint_bytes is not None or not timeline.kept
    disk = timeline.kept * (timeline.checkpoint_bytes or 0) + (timeline.best_bytes or 0)
    return replace(
        plan,
        stages=tuple(PlannedStage(one.time, tuple(one.changes), one.hook, one.unheeded) for one in timeline.stages),
        has_all_stages=timeline.is_complete,
        validations=tuple(sorted(set(timeline.validations))),
        checkpoints=tuple(sorted(set(timeline.checkpoints))),
        checkpoints_kept=timeline.kept,
        checkpoint_bytes=timeline.checkpoint_bytes,
        best_checkpoint_bytes=timeline.best_bytes,
        disk_bytes=disk if is_sized else None,
    )


def _with_resuming(plan: Plan, resumed: Resumed) -> Plan:
    unit = plan.epoch_length if resumed.by_epoch else 1
    done = None if resumed.done is None or unit is None else resumed.done * unit
    return replace(plan, resumes_from=resumed.load.source, resumes_at=done)


def _with_cost(plan: Plan, run: DryRun) -> Plan:
    plan = replace(plan, peak_memory_mb=run.peak_memory_mb, seconds_per_iteration=run.seconds_per_step)
    if plan.iterations is None or not run.seconds_per_step:
        return plan
    left = max(plan.iterations - (plan.resumes_at or 0), 0)
    return replace(plan, estimated_seconds=round(left * run.seconds_per_step, 1))


def _lacking(plan: Plan) -> list[PlanSubject]:
    values: dict[PlanSubject, object] = {
        "images": next((split.images for split in plan.splits if split.images is not None), None),
        "steps": plan.steps,
        "rate": plan.peak_lr,
        "weights": plan.parts,
        "stages": plan.stages,
        "validations": plan.validations,
        "checkpoints": plan.checkpoints,
        "disk": plan.disk_bytes,
        "memory": plan.peak_memory_mb,
        "duration": plan.estimated_seconds,
    }
    subjects = OF_A_TEST if plan.only_tests else values
    return [subject for subject in subjects if values[subject] is None]


def _why_unknown(subject: PlanSubject, job: Job, run: DryRun | None) -> str:
    if subject == "images":
        return "cfglint could not read the annotations" if job.reads_data else "no data was read (--no-data)"
    if run is None:
        why = next((gap.why for gap in job.all_gaps if gap.what.endswith("dry run")), "it was skipped")
        return f"the dry run did not finish ({why})" if job.observations else f"there was no dry run ({why})"
    if subject in ("memory", "duration") and run.device == "cpu":
        return "the dry run had no GPU"
    if run.status == "failed":
        return "the dry run failed"
    if subject == "disk" and not job.observed(Timeline):
        subject = "checkpoints"
    reasons = (gap.why for gap in job.all_gaps if subject in SKIPPED_AS and re.search(SKIPPED_AS[subject], gap.what))
    return next(reasons, "the dry run could not see that in this job")

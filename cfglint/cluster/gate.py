"""Checks each training of a command here, and leaves over the dry runs that Slurm will make."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from ..options import Options
from ..results import Report, SkipKind, Skipped
from ..source.environment import Environment
from . import checks, dry_runs, faults
from .plan import is_written
from .replay import replayed
from .training import Training

if TYPE_CHECKING:
    from ..model.job import Job


def check_here(planned: Training, options: Options) -> tuple[Report, bool]:
    """What can be done on this machine, and whether a dry run is still to be made on Slurm."""
    training = replayed(planned, is_where_it_runs=planned.allocation is None)
    if certain := list(faults.of_command(training)):
        return faults.report_of(certain, training.config), False
    if training.config is None:
        return Report(skipped=[Skipped(None, "a training", why, "unavailable") for why in training.unsure]), False
    training = checks.with_gpus_of_slurm(training)
    environment = checks.environment_of(training, options)
    if certain := list(faults.of_interpreter(training, environment)):
        return faults.report_of(certain, training.config), False
    return _check(training, environment, options)


def _check(training: Training, environment: Environment, options: Options) -> tuple[Report, bool]:
    is_wanted = options.dry_run and options.data
    why_not = _why_no_dry_run(training, environment, options) if is_wanted else None
    is_apart = is_wanted and bool(why_not or training.doubts or training.allocation is not None or training.prefix)
    is_queued = is_apart and not why_not and not training.doubts and training.allocation is not None
    recalling = dry_runs.recalling(training, options) if is_queued else None
    written: list[str] = []

    def look_at(job: Job) -> None:
        written.extend(_data_written(job, training))

    report = Report(python=environment.python, python_source=environment.source, strict=options.strict)
    if recalling:
        report = checks.check(training, environment, recalling, look_at)
    elif options.static or not is_apart:
        report = checks.check(training, environment, replace(options, dry_run=False) if is_apart else options, look_at)
    if is_apart:
        report.skipped = [gap for gap in report.skipped if gap.what != "dry run"]
    if written or training.doubts:
        return _in_doubt(training, report, written), False
    if not is_apart or report.dry_runs:
        return report, False
    if report.verdict == "failed" or report.failures:
        return _without_dry_run(training, report, "the static checks found errors", "needless"), False
    if why_not:
        if options.device != "auto":
            report.failures.append(f"--device {options.device} asks for a dry run, but {why_not}")
        return _without_dry_run(training, report, why_not, "unavailable"), False
    if training.allocation is None:
        whole = dry_runs.dry_run(training, options)
        return (whole if whole.checked else checks.combine([report, whole])), False
    return report, True


def _why_no_dry_run(training: Training, environment: Environment, options: Options) -> str | None:
    """Why there is nothing to run the dry run in, if that is so."""
    if options.dry_run_prefix:
        return None
    if training.obstacle and not options.python:
        return f"{training.obstacle}; name the interpreter with --python, or use --dry-run-prefix"
    if training.prefix or (training.hidden_by and training.program and not training.obstacle):
        return None
    if absent := faults.not_yet_installed(training, environment):
        return f"the job itself installs {absent[0]}; install it beforehand"
    return None if environment.can_train else f"{environment.python} has no framework; name one that has with --python"


def _data_written(job: Job, training: Training) -> list[str]:
    """The annotations that the job rewrites, or is yet to bring. Call it in the job's folder."""
    if not job.reads_data:
        return []
    needed = [dataset.source for split in job.splits if split.needed for dataset in split.datasets]
    sources = [*needed, *(evaluator.source for evaluator in job.evaluators)]
    paths = [os.path.abspath(source.path) for source in sources if source]
    changes = training.changes
    return [path for path in paths if (changes.rewrites(path) if os.path.exists(path) else changes.may_make(path))]


def _in_doubt(training: Training, report: Report, written: list[str]) -> Report:
    """What was found holds for files or arguments that the job won't have, so none of it is certain."""
    staged = [f"{is_written(file)}; if it is a copy, name the source with --path-map" for file in written[:1]]
    gaps = [
        Skipped(training.config, "the job as it will run", training.placed(why), "unavailable")
        for why in [*training.doubts, *staged]
    ]
    findings = [
        replace(found, severity="warning", fix=None) if found.severity == "error" else found
        for found in report.findings
    ]
    return replace(report, findings=findings, skipped=[*gaps, *report.skipped])


def _without_dry_run(training: Training, report: Report, why: str, kind: SkipKind) -> Report:
    report.skipped.append(Skipped(training.config, "dry run", why, kind))
    return report

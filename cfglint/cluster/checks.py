"""Checks a training as its job will see things: in its folder, interpreter, variables and module path."""

from __future__ import annotations

import glob
import os
import sys
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Callable

from ..config.loader import Config, Loader
from ..frameworks.recognition import script_edits
from ..linter import Linter
from ..options import Options
from ..results import Finding, Report, Skipped
from ..source.environment import Environment, find_environment
from . import resources
from .command import command_of, essential, is_whole
from .dry_job import hardware_options
from .shell.files import is_inside
from .shell.gaps import shown
from .training import Training

if TYPE_CHECKING:
    from ..model.job import Job

SLURMS_GPUS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")
GPU_DEVICES = ("/dev/nvidia[0-9]*", "/dev/kfd")
CHECKPOINT_KEYS = ("load_from", "resume_from")


def environment_of(training: Training, options: Options) -> Environment:
    """`options.python` serves where the command doesn't say; if it is hidden, nothing else is guessed."""
    python = training.python or options.python
    with training.entered():
        if python is None and training.hidden_by:
            return replace(find_environment(sys.executable, training.module_path), source="cfglint's own")
        environment = find_environment(python, training.module_path)
    if training.arguments is not None:
        environment = environment.extended(ahead=training.module_path[:1])
    return replace(environment, source="the command's") if python != options.python else environment


def _hides_gpus(training: Training) -> bool:
    return training.environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def with_gpus_of_slurm(training: Training) -> Training:
    """The dry run's job has one GPU, which Slurm chooses. A script that hides every GPU still does."""
    if training.allocation is None or _hides_gpus(training):
        return training
    variables = {name: value for name, value in training.environment.items() if name != "CUDA_VISIBLE_DEVICES"}
    return replace(training, environment=variables, gpu_id=0)


def options_for(training: Training, options: Options) -> Options:
    """With what the job's command says. Its overrides are left to `check`."""
    if training.allocation is None:
        has_gpu = any(os.environ.get(name) for name in SLURMS_GPUS)
    else:
        has_gpu = resources.asks_for_gpus(training.allocation)
    device = options.device
    if (
        training.gpu_id
        and options.dry_run
        and (device == "cuda" or (device == "auto" and any(map(glob.glob, GPU_DEVICES))))
    ):
        device = f"cuda:{training.gpu_id}"
    if training.arguments is not None:
        options = replace(
            options, script=training.script, command=command_of(training), is_command_whole=is_whole(training)
        )
    if training.allocation is not None:
        variables = [f"{name}={value}" for name, value in sorted(training.environment.items())]
        queued_as = [*hardware_options(training.allocation), *variables, *essential(options.command or ())]
        options = replace(options, queued_as=queued_as)
    return replace(
        options,
        gpus=options.gpus or training.gpus,
        path_map={**training.mounts, **options.path_map},
        device=device,
        checkpoint=training.checkpoint,
        distributed=training.distributed,
        has_allocated_gpu=has_gpu and device != "cpu" and not _hides_gpus(training),
    )


def check(
    training: Training, environment: Environment, options: Options, on_job: Callable[[Job], None] | None = None
) -> Report:
    """`on_job` is called in the job's folder."""
    assert training.config
    with training.entered():
        options = options_for(training, options)
        fitted, awaited = _fitted_overrides(training, environment, options)
        beyond = [*options.cfg_options, *(f"{key}=None" for key in awaited)]
        options = replace(options, cfg_options=[*training.overrides, *fitted, *beyond])
        if options.command is not None:
            options = replace(options, command=command_of(training, awaited.values()), beyond_command=beyond)
        with Linter(options, environment) as linter:
            report = linter.check([training.config], on_job)
    report.findings = [_anchored(finding, training.folder) for finding in report.findings]
    if minutes := resources.minutes((training.allocation or {}).get("time", "")):
        report.plans = [replace(plan, time_limit_seconds=60 * minutes) for plan in report.plans]
    report.skipped += [Skipped(training.config, word, "only the job can see it") for word in training.left_out]
    if any(map(os.path.isdir, training.mounts.values())) and not training.prefix:
        report.skipped.append(Skipped(training.config, "the copies that the job makes", "their sources were checked"))
    report.skipped += [Skipped(training.config, file, "it isn't there yet") for file in awaited.values()]
    return report


def _anchored(finding: Finding, folder: str) -> Finding:
    """With paths that still hold when the report is written, from the folder of the launch."""

    def full(path: str | None) -> str | None:
        return path and (path if os.path.samefile(folder, os.curdir) else os.path.join(folder, path))

    return replace(
        finding,
        location=replace(finding.location, file=full(finding.file)),
        related=tuple((label, replace(place, file=full(place.file))) for label, place in finding.related),
        evidence=tuple(replace(shown, image=full(shown.image), mask=full(shown.mask)) for shown in finding.evidence),
    )


def _fitted_overrides(
    training: Training, environment: Environment, options: Options
) -> tuple[list[str], dict[str, str]]:
    """The changes that depend on what the config holds, which is then loaded once more to see.

    Also returns, by their keys, the absent checkpoints that the job looks for first or makes for itself.
    """
    if training.checkpoint or (not training.where_present and not training.expected):
        return [], {}
    with Loader(environment, options.config_timeout, partial(script_edits, script=options.script)) as loader:
        config = loader.load(str(training.config), [*training.overrides, *options.cfg_options])
    values = config.values if isinstance(config, Config) else {}
    fitted = [entry for entry in training.where_present if values.get(entry.partition("=")[0].partition(".")[0])]
    checkpoints = {key: values[key] for key in CHECKPOINT_KEYS if isinstance(values.get(key), str)}
    return fitted, {key: file for key, file in checkpoints.items() if _is_awaited(file, training)}


def _is_awaited(checkpoint: str, training: Training) -> bool:
    if os.path.exists(checkpoint) or "://" in checkpoint:
        return False
    return any(is_inside(os.path.abspath(checkpoint), os.path.normpath(shown(place))) for place in training.expected)


def combine(reports: list[Report]) -> Report:
    """One report for several runs. Its interpreter is that of the first that has one."""
    total = replace(reports[0])
    for name in (field.name for field in fields(Report)):
        parts = [getattr(report, name) for report in reports]
        if isinstance(parts[0], list):
            items = [item for part in parts for item in part]
            setattr(total, name, [item for index, item in enumerate(items) if item not in items[:index]])
        elif isinstance(parts[0], dict):
            setattr(total, name, {key: value for part in parts for key, value in part.items()})
    total.python, total.python_source = next(
        ((report.python, report.python_source) for report in reports if report.python),
        (total.python, total.python_source),
    )
    total.strict = any(report.strict for report in reports)
    total.baselined = sum(report.baselined for report in reports)
    return total

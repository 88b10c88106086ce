"""The dry run of a training, apart from its first check, and whether it has passed before."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..options import Options
from ..results import Report, Skipped
from ..source.environment import Environment
from . import checks, containers, passes
from .shell.gaps import shown
from .training import Training

if TYPE_CHECKING:
    from ..model.job import Job


def is_remembered(job: Job, training: Training, environment: Environment, options: Options) -> bool:
    """Call it in the job's folder."""
    own = _own_options(training, options)
    return own is not None and passes.has_passed(_key(job, training, environment, own), options)


def dry_run(training: Training, options: Options) -> Report:
    """`training` is as its set-up leaves it on this machine. The rules run again, since they judge what it sees."""
    own = _own_options(training, options)
    why_not = None if options.python or options.dry_run_prefix else training.obstacle
    if own is None or why_not:
        why = why_not or f"a variable of `{shown(' '.join(training.prefix[:-4]))}` isn't set"
        return Report(skipped=[Skipped(training.config, "dry run", why, "unavailable")])
    environment = checks.environment_of(training, own)
    keys: list[str | None] = []
    report = checks.check(training, environment, own, lambda job: keys.append(_key(job, training, environment, own)))
    if keys and training.allocation is not None:
        passes.record_pass(keys[0], report, own)
    return report


def _key(job: Job, training: Training, environment: Environment, options: Options) -> str | None:
    return passes.key_of(job, training, environment, checks.options_for(training, options))


def _own_options(training: Training, options: Options) -> Options | None:
    """None if the job's container can't be entered from here."""
    alone = replace(options, dry_run=True, slurm_jobs=None)
    if not training.prefix:
        return alone
    prefix = containers.prefix_here(training.prefix)
    return None if prefix is None else replace(alone, dry_run_prefix=prefix, python=None)

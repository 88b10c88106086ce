"""The dry run of a training, apart from its first check."""

from __future__ import annotations

from dataclasses import replace

from ..options import Options
from ..results import Report, Skipped
from . import checks, containers
from .shell.gaps import shown
from .training import Training


def recalling(training: Training, options: Options) -> Options | None:
    """The options of a check that takes the queued dry run's pass, if one is remembered. None if none can be."""
    own = _own_options(training, options) if options.cache else None
    return own and replace(own, slurm_jobs=options.slurm_jobs, only_recalls=True)


def dry_run(training: Training, options: Options) -> Report:
    """`training` is as its set-up leaves it on this machine. The rules run again, since they judge what it sees."""
    own = _own_options(training, options)
    why_not = None if options.python or options.dry_run_prefix else training.obstacle
    if own is None or why_not:
        why = why_not or f"a variable of `{shown(' '.join(training.prefix[:-4]))}` isn't set"
        return Report(skipped=[Skipped(training.config, "dry run", why, "unavailable")])
    return checks.check(training, checks.environment_of(training, own), own)


def _own_options(training: Training, options: Options) -> Options | None:
    """None if the job's container can't be entered from here."""
    alone = replace(options, dry_run=True, slurm_jobs=None)
    if not training.prefix:
        return alone
    prefix = containers.prefix_here(training.prefix)
    return None if prefix is None else replace(alone, dry_run_prefix=prefix, python=None)

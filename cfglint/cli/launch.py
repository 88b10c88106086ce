"""`cfglint launch [OPTIONS] -- COMMAND...`"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
from dataclasses import replace
from functools import lru_cache

from ..cluster import checks, faults, gate, submit
from ..cluster.plan import settle
from ..cluster.possibilities import Reading, read_command
from ..cluster.programs import IS_SHELL
from ..cluster.shell.gaps import is_known
from ..cluster.slurm import Submission
from ..cluster.training import Training
from ..config.discovery import find_configs
from ..errors import CfglintError
from ..options import Options
from ..results import Report, SkipKind, Skipped
from ..system.streams import tell
from . import arguments as flags
from .output import deliver
from .spinner import showing_progress

UNCHECKED: tuple[SkipKind, ...] = ("unfinished", "unavailable")
NO_TRAINING = "it starts no training script that cfglint knows; name each config with --config FILE"


def main(arguments: list[str]) -> int:
    parsed, command = _parse(arguments)
    reading = read_command(command, os.environ, os.getcwd(), lru_cache(maxsize=None)(_script_on_stdin))
    configs = find_configs(parsed.configs) if parsed.configs else []
    found = (os.path.join(training.folder, training.config or "") for training in reading.trainings)
    options = _anchored(flags.options_from(parsed, [*configs, *filter(is_known, found)]))
    trainings, doubts = settle(reading, configs, options)
    trainings = [_with_choices(training, options, bool(parsed.python)) for training in trainings]
    if not trainings and not reading.faults:
        doubts = doubts or [NO_TRAINING]
        if not parsed.allow_unchecked:  # With no report, which is how the sbatch filter knows to say nothing.
            raise CfglintError(f"can't be sure what this command trains: {'; '.join(doubts)}")
    batch = _batch_job(reading, command)
    if parsed.dry_run_in_job:
        _require_shell_script(batch)
    report = _report_of(reading, doubts)
    report.stops_on = () if parsed.allow_unchecked else UNCHECKED
    report, queued = _check(report, [] if reading.faults else trainings, options, batch, starts=not parsed.check_only)
    status = deliver(report, parsed, sys.stderr)
    if status and not parsed.check_only:
        is_unchecked = status == 2 and not report.failures
        tell("nothing was started" + ("; --allow-unchecked starts a job whose check is incomplete" * is_unchecked))
    if status or parsed.check_only:
        return status
    if batch is None or not queued:
        submit.become(command)
    start = submit.submit_with_dry_run_inside if parsed.dry_run_in_job else submit.submit_behind_dry_run
    return start(command, batch, queued, options, report.stops_on)


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="cfglint launch",
        usage="cfglint launch [OPTIONS] -- COMMAND...",
        description="Check the config that a command trains with, and run the command only if it passes.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--config", dest="configs", action="append", metavar="FILE", help="a config that the command doesn't show")
    add("--dry-run-in-job", action="store_true", help="make the dry run at the start of the sbatch job, not before it")
    add("--check-only", action="store_true", help="start and queue nothing, and exit as the launch would")
    add("--allow-unchecked", action="store_true", help="start a job whose check is incomplete")
    flags.add_job_flags(parser)
    flags.add_check_flags(parser)
    flags.add_rule_flags(parser)
    flags.add_output_flags(parser)
    flags.add_setup_flags(parser)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    parsed, unknown = parser.parse_known_args(arguments[:end])
    command = arguments[end + 1 :]
    if not command:
        parser.error("put the command after --, as in: cfglint launch -- sbatch train.sh")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if parsed.checkpoint is not None:
        parser.error("--checkpoint is for a check without a command; launch takes it from the command")
    return parsed, ["env", *command] if re.match(r"\w+=", command[0]) else command


def _script_on_stdin() -> str | None:
    """Read it, and leave a copy in its place for `sbatch`."""
    if sys.stdin is None or sys.stdin.isatty():
        return None
    script = os.fsdecode(sys.stdin.buffer.read())
    submit.give_as_stdin(script)
    return script or None


def _anchored(options: Options) -> Options:
    """The checks run in the job's folder, and the user gave these paths from the present one."""
    python = options.python and os.path.expanduser(options.python)
    return replace(
        options,
        python=python and os.path.abspath(shutil.which(python) or python),
        script=options.script and os.path.abspath(options.script),
        baseline=options.baseline and os.path.abspath(options.baseline),
        plugins=[os.path.abspath(name) if name.endswith(".py") else name for name in options.plugins],
        path_map={staged: os.path.abspath(source) for staged, source in options.path_map.items()},
    )


def _with_choices(training: Training, options: Options, names_python: bool) -> Training:
    """`--python` outranks the command's interpreter, and `--dry-run-prefix` one that can't be found here."""
    if names_python:
        return replace(training, program="", python=None, prefix=[], required=[], lacks=None)
    if options.dry_run_prefix and not training.python:
        return replace(training, program="", prefix=[], required=[], lacks=None, hidden_by="--dry-run-prefix")
    return training


def _batch_job(reading: Reading, command: list[str]) -> Submission | None:
    """The `sbatch` that the command itself is. One inside a script can't be given more options."""
    first = reading.submissions[0] if reading.submissions else None
    return first if first and first.program == "sbatch" and command[-len(first.words) :] == first.words else None


def _require_shell_script(batch: Submission | None) -> None:
    if batch is None or not ("wrap" in batch.options or re.match(rf"#!.*\b{IS_SHELL}\b", batch.script or "")):
        raise CfglintError("--dry-run-in-job needs an sbatch command with a shell script or --wrap")


def _report_of(reading: Reading, doubts: list[str]) -> Report:
    """What reading the command has shown, apart from its trainings."""
    report = faults.report_of(reading.faults)
    report.skipped += [Skipped(None, "a part of the command", doubt, "unavailable") for doubt in doubts]
    report.skipped += [Skipped(None, "a branch of the script", why) for why in dict.fromkeys(reading.passed_over)]
    return report


def _check_one(training: Training, options: Options) -> tuple[Report, bool]:
    try:
        return gate.check_here(training, options)
    except CfglintError as error:
        return Report(failures=[str(error)]), False


def _check(
    report: Report, trainings: list[Training], options: Options, batch: Submission | None, starts: bool
) -> tuple[Report, list[Training]]:
    """`report` with the checks of the trainings added, and those whose dry run `sbatch` is to queue."""
    pending = []
    with showing_progress():
        for training in trainings:
            if report.failures:
                break
            part, is_pending = _check_one(training, options)
            report = checks.combine([report, part])
            pending += [training] * is_pending
    starts = starts and not (batch and "test-only" in batch.options)
    if starts and not batch:
        while pending and not report.exit_code:
            report = checks.combine([report, submit.dry_run_by_srun(pending.pop(0), options)])
    if report.exit_code:
        report.skipped += [Skipped(training.config, "dry run", "no job is started", "needless") for training in pending]
    else:
        why = "it is left to Slurm" if starts else "a launch would leave it to Slurm"
        report.skipped += [Skipped(training.config, "dry run", why, "queued") for training in pending]
    return report, pending if starts else []

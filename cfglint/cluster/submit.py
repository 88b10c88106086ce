"""Starts things: the dry run on Slurm, and the user's command."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any, NoReturn, Sequence

from ..errors import CfglintError
from ..options import Options
from ..results import Report, SkipKind, Skipped
from ..system.streams import tell
from . import dry_job, node
from .slurm import VARIABLES, Submission, header
from .training import Training

LOG = "cfglint-%j.out"


def become(command: Sequence[str]) -> NoReturn:
    """Replace this process with the command, which so has our streams, signals and exit status."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        tell(f"can't run {command[0]}: {error.strerror}")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def give_as_stdin(text: str) -> None:
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode(text))
        file.flush()
        file.seek(0)
        os.dup2(file.fileno(), 0)


def _slurm(command: list[str], stdin: str) -> tuple[int, str]:
    """Run one of cfglint's own jobs. The variables that hold the real job's options don't apply to it."""
    unwanted = {*VARIABLES["srun"], "SLURM_LABELIO", "SLURM_STDOUTMODE", "SLURM_STDINMODE"}
    variables = {name: value for name, value in os.environ.items() if name not in unwanted and name[:7] != "SBATCH_"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "errors": "surrogateescape"}
    try:
        process = subprocess.Popen(command, env=variables, **pipes)
    except OSError as error:
        raise CfglintError(f"can't run {command[0]}: {error.strerror}") from None
    with process:
        try:
            output = process.communicate(stdin)[0]
        finally:
            process.terminate()  # If we are stopped, `srun` gives its allocation back.
    return process.returncode, output


def dry_run_by_srun(training: Training, options: Options) -> Report:
    tell(f"waiting for srun to make the dry run of {training.config}")
    job = dry_job.job_options(training.allocation or {}, options.dry_run_timeout)
    status, output = _slurm(["srun", *job, *node.COMMAND], node.request([training], options, (), replies=True))
    report = node.read_reply(output)
    why = f"it gave no report, and srun exited with {status}"
    return report or Report(skipped=[Skipped(training.config, "dry run", why, "unfinished")])


def submit_behind_dry_run(
    command: list[str], real: Submission, trainings: list[Training], options: Options, stops_on: Sequence[SkipKind]
) -> int:
    """Queue the dry run, and then the real job to wait for it. `command` ends with the words of `real`."""
    launcher, sbatch = command[: -len(real.words)], real.words[0]
    job = dry_job.job_options(real.options, options.dry_run_timeout * len(trainings), dry_job.name_beside(real))
    shell = shutil.which("bash", path=os.defpath) or "/bin/sh"  # dash would drop exported functions, such as `module`.
    script = f"#!{shell}\n" + node.shell_lines(node.request(trainings, options, stops_on))
    status, output = _slurm([sbatch, "--parsable", f"--output={LOG}", "--kill-on-invalid-dep=yes", *job], script)
    queued = re.search(r"(?m)^(\d+)(?:;(\S+))?$", output)
    if status or queued is None:
        raise CfglintError("sbatch refused the dry run, so nothing was submitted; --dry-run-in-job needs no job for it")
    tell(f"the dry run is job {queued[1]}, and the real job starts only if that passes")
    tell(f"its report will be in {os.path.abspath(LOG.replace('%j', queued[1]))}")
    waiting = [*launcher, *real.with_options(*dry_job.waiting_options(real, queued[1]))]
    if "wait" in real.options:
        become(waiting)
    status = subprocess.call(waiting)
    if status:
        cancel = ["scancel", f"--clusters={queued[2]}"] if queued[2] else ["scancel"]
        subprocess.call([*cancel, queued[1]])
        tell(f"cancelled job {queued[1]}, since the real job was not submitted")
    return status if status >= 0 else 128 - status


def submit_with_dry_run_inside(
    command: list[str], real: Submission, trainings: list[Training], options: Options, stops_on: Sequence[SkipKind]
) -> int:
    """Submit the job with the dry run as the first command of its script."""
    launcher, script = command[: -len(real.words)], real.script or ""
    lines = node.shell_lines(node.request(trainings, options, stops_on))
    tell("the dry run comes at the start of the job, and its report will be in the job's output")
    if "wrap" in real.options:
        become([*launcher, *real.with_options(f"--wrap={lines}{script}")])
    top = header(script)
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode(top + lines + script[len(top) :]))
        file.flush()
        file.seek(0)
        os.set_inheritable(file.fileno(), True)
        named = real.with_options(f"--job-name={real.name}")
        before_script = named[: len(named) - len(real.operands)]
        become([*launcher, *before_script, f"/dev/fd/{file.fileno()}", *real.operands[1:]])

"""The dry run's side on a compute node: `python -m cfglint.cluster.node`, with its request on stdin."""

from __future__ import annotations

import json
import os
import shlex
import sys
from dataclasses import asdict, replace
from typing import Sequence

import msgspec

from ..errors import CfglintError
from ..options import Options
from ..report import render
from ..results import Report, SkipKind
from ..system.printable import printable
from ..system.store import cache_folder
from ..system.streams import guarded, write
from . import checks, dry_runs, faults
from .replay import replayed
from .shell.changes import Changes
from .training import Training

FORMAT_VERSION = 4
COMMAND = [sys.executable, "-m", f"{__package__}.node"]
REPLY = "cfglint-report:"


def request(
    trainings: Sequence[Training], options: Options, stops_on: Sequence[SkipKind], replies: bool = False
) -> str:
    """One line of ASCII. With `replies`, the node sends its report back for `read_reply` and doesn't print it."""
    jobs = [asdict(replace(training, changes=Changes(installs=training.changes.installs))) for training in trainings]
    return json.dumps(
        {
            "version": FORMAT_VERSION,
            "trainings": jobs,
            "options": asdict(options),
            "cache": os.path.abspath(cache_folder()),
            "stops_on": stops_on,
            "replies": replies,
        }
    )


def shell_lines(request: str) -> str:
    """Shell that makes the dry run, and exits if it fails. Nothing in a quoted here-document is expanded."""
    return f"{shlex.join(COMMAND)} <<'CFGLINT' || exit $?\n{request}\nCFGLINT\n"


def reply(report: Report) -> str:
    """One line of ASCII. Fixes are of no use at the other end."""
    findings = [replace(finding, fix=None) for finding in report.findings]
    return f"{REPLY}{json.dumps(asdict(replace(report, findings=findings)))}\n"


def read_reply(output: str) -> Report | None:
    """The report that a node sent back, among whatever Slurm's prologs printed. None if there is none."""
    lines = [line.partition(REPLY)[2] for line in output.splitlines() if REPLY in line]
    return msgspec.convert(json.loads(lines[-1]), Report) if lines else None


def dry_run(planned: Training, options: Options) -> Report:
    training = checks.with_gpus_of_slurm(replayed(planned, is_where_it_runs=True))
    certain = list(faults.of_command(training))
    if not certain and training.python and not options.dry_run_prefix:
        certain += faults.of_interpreter(training, checks.environment_of(training, options))
    return faults.report_of(certain, training.config) if certain else dry_runs.dry_run(training, options)


def main() -> int:
    asked = json.load(sys.stdin)
    if asked["version"] != FORMAT_VERSION:
        raise CfglintError("another version of cfglint queued this dry run; submit the job again")
    os.environ["CFGLINT_CACHE_DIR"] = asked["cache"]
    options = Options(**asked["options"])
    trainings = [Training(**{**job, "changes": Changes(**job["changes"])}) for job in asked["trainings"]]
    report = checks.combine([dry_run(training, options) for training in trainings])
    report.stops_on = tuple(asked["stops_on"])
    if asked["replies"]:
        write(reply(report))
        return 0
    write(render(report, "text") + "".join(f"cfglint: {printable(failure)}\n" for failure in report.failures))
    return report.exit_code


if __name__ == "__main__":
    sys.exit(guarded(main))

"""The dry run's side on a compute node: `python -m cfglint.cluster.node`, with its request on stdin."""

from __future__ import annotations

import base64
import json
import os
import pickle
import shlex
import sys
from dataclasses import asdict, replace
from typing import Sequence

from ..cli.main import guarded
from ..cli.output import write
from ..errors import CfglintError
from ..formats.store import cache_folder
from ..options import Options
from ..report import render
from ..report.terminal import printable
from ..results import Report
from . import checks, passes
from .training import Training

FORMAT_VERSION = 1
COMMAND = [sys.executable, "-m", f"{__package__}.node"]
REPLY = "cfglint-report:"


def request(trainings: Sequence[Training], options: Options, replies: bool = False) -> str:
    """One line of ASCII. With `replies`, the node sends its report back for `read_reply` and doesn't print it."""
    jobs = [asdict(training) for training in trainings]
    return json.dumps(
        {
            "version": FORMAT_VERSION,
            "trainings": jobs,
            "options": asdict(options),
            "cache": os.path.abspath(cache_folder()),
            "replies": replies,
        }
    )


def shell_lines(request: str) -> str:
    """Shell that makes the dry run, and exits if it fails. Nothing in a quoted here-document is expanded."""
    return f"{shlex.join(COMMAND)} <<'CFGLINT' || exit $?\n{request}\nCFGLINT\n"


def read_reply(output: str) -> Report | None:
    """Prologs may print too."""
    lines = [line.partition(REPLY)[2] for line in output.splitlines() if REPLY in line]
    return pickle.loads(base64.b64decode(lines[-1])) if lines else None


def dry_run(training: Training, options: Options) -> Report:
    training.environment.pop("CUDA_VISIBLE_DEVICES", None)  # Slurm has chosen this job's GPU.
    environment, keys = checks.environment_of(training, options), []
    report = checks.check(
        training, environment, options, lambda job: keys.append(passes.key_of(job, training, environment, options))
    )
    if keys:
        passes.record_pass(keys[0], report, options)
    return report


def main() -> int:
    asked = json.load(sys.stdin)
    if asked["version"] != FORMAT_VERSION:
        raise CfglintError("another version of cfglint queued this dry run; submit the job again")
    os.environ["CFGLINT_CACHE_DIR"] = asked["cache"]
    options = replace(Options(**asked["options"]), static=False, slurm_jobs=None)
    report = checks.combine([dry_run(Training(**training), options) for training in asked["trainings"]])
    report.skipped = [skipped for skipped in report.skipped if skipped.why != "--no-static"]
    if asked["replies"]:
        write(f"{REPLY}{base64.b64encode(pickle.dumps(report)).decode()}\n")
        return 0
    write(render(report, "text") + "".join(f"cfglint: {printable(failure)}\n" for failure in report.failures))
    return report.exit_code


if __name__ == "__main__":
    sys.exit(guarded(main))

"""Reads the batches that the cache lacks in a Slurm job array, through submitit."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from typing import Any, Iterator, Sequence

from ..errors import CfglintError
from ..system import in_flight, progress
from ..system.store import ARRAYS, cache_folder
from ..system.workers import Workers
from ..wording import count
from .batches import Batch

ATTEMPTS = 2
# sbatch's own variables, such as SBATCH_TIMELIMIT and SBATCH_PARTITION, outrank these.
PARAMETERS = {"job_name": "cfglint-scan", "time": 60, "use_srun": False, "stderr_to_stdout": True}
QUICKEST_POLL, SLOWEST_POLL = 0.2, 5.0
# How long a shared file system may take to show a result, and how long Slurm's controller may stay silent.
RESULT_SECONDS, OUTAGE_SECONDS = 5.0, 120.0


def read_on_slurm(batches: Sequence[Batch], jobs: int, workers: Workers) -> Iterator[bytes]:
    """Each batch's result. A task that is lost runs once more, and then it is a CfglintError."""
    results = list(workers.start([batch.cached for batch in batches]))
    for _ in range(ATTEMPTS):
        missing = [position for position, result in enumerate(results) if not result]
        if not missing:
            return iter(results)
        shares = [missing[first::jobs] for first in range(min(jobs, len(missing)))]
        outcomes = _run_array([[batches[position] for position in share] for share in shares])
        losses = []
        for share, outcome in zip(shares, outcomes):
            if isinstance(outcome, str):
                losses.append(outcome)
                continue
            for position, result in zip(share, outcome):
                results[position] = result
        if not losses:
            return iter(results)
    raise CfglintError(f"the scan is incomplete: {count(len(losses), 'Slurm task')} failed again on retry; {losses[0]}")


def read_share(batches: Sequence[Batch], landmark: str | None, shares: int) -> list[bytes]:
    """Each batch's result, read on a compute node. If the node can't see the file `landmark`, it raises."""
    if landmark and not os.path.exists(landmark):
        raise CfglintError(f"the node {os.uname().nodename} can't see {landmark}")
    with contextlib.closing(Workers()) as workers, in_flight.shared_among(shares):
        return list(workers.start([batch.result for batch in batches]))


def _run_array(shares: Sequence[Sequence[Batch]]) -> list[list[bytes] | str]:
    """For each share, its results or why there are none."""
    first = shares[0][0]
    landmark = next(filter(os.path.exists, (os.path.join(first.folder, name) for name in first.names)), None)
    with _executor() as executor:
        jobs = _submit(executor, shares, landmark)
        array = jobs[0].job_id.partition("_")[0]
        try:
            print(f"cfglint: scanning in Slurm job {array}, with {count(len(jobs), 'task')}", file=sys.stderr)
            _wait(array, jobs)
        except BaseException:
            subprocess.run(["scancel", array], capture_output=True, start_new_session=True)
            raise
        return [_outcome(job) for job in jobs]


@contextlib.contextmanager
def _executor() -> Iterator[Any]:
    try:
        import submitit
    except ImportError:
        raise CfglintError("--slurm-jobs needs submitit: install cfglint with its `slurm` extra") from None
    for command in ("sbatch", "srun", "squeue", "scancel"):
        if shutil.which(command) is None:
            raise CfglintError(f"--slurm-jobs needs Slurm, but `{command}` is not on PATH")
    try:
        os.makedirs(os.path.join(cache_folder(), ARRAYS), exist_ok=True)
        folder = tempfile.mkdtemp(dir=os.path.join(cache_folder(), ARRAYS))
    except OSError as error:
        needs = "a cache folder that this machine and the compute nodes can write to"
        raise CfglintError(f"--slurm-jobs needs {needs}; {cache_folder()}: {error.strerror}") from None
    try:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=0)
        executor.update_parameters(**PARAMETERS)
        yield executor
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _submit(executor: Any, shares: Sequence[Sequence[Batch]], landmark: str | None) -> list[Any]:
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    try:
        return list(executor.map_array(read_share, shares, [landmark] * len(shares), [len(shares)] * len(shares)))
    except (FailedJobError, FailedSubmissionError, OSError) as error:
        raise CfglintError(f"Slurm refused the scan: {str(error).strip()}") from None


def _wait(array: str, jobs: Sequence[Any]) -> None:
    """Wait until each task has a result or has left the queue. submitit's wait needs accounting, which may be off."""
    pause, last_queued = QUICKEST_POLL, time.monotonic()
    last_answer = last_queued
    with progress.task(f"waiting for Slurm job {array}", len(jobs)) as task:
        while task.done < len(jobs) and last_answer - last_queued < RESULT_SECONDS:
            time.sleep(pause)
            pause = min(SLOWEST_POLL, pause * 1.2)
            queue = subprocess.run(
                ["squeue", "--noheader", "--format=%i", "--jobs", array], capture_output=True, text=True
            )
            if queue.returncode == 0 or "Invalid job id" in queue.stderr:
                last_answer = time.monotonic()
                last_queued = last_answer if queue.stdout.strip() else last_queued
            elif time.monotonic() - last_answer > OUTAGE_SECONDS:
                raise CfglintError(f"lost track of Slurm job {array}: {queue.stderr.strip()}")
            task.done = sum(job.paths.result_pickle.exists() for job in jobs)


def _outcome(job: Any) -> list[bytes] | str:
    from submitit.core.utils import FailedJobError

    if job.paths.result_pickle.exists():
        try:
            return list(job.results()[0])
        except FailedJobError as error:
            return f"task {job.job_id} raised {error}"
    log = (job.stdout() or "").strip().splitlines()
    silent = f"it was cancelled before it began, or its node can't write to {cache_folder()}"
    return f"task {job.job_id} left no result: {log[-1] if log else silent}"

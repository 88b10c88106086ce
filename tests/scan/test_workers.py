import errno
import multiprocessing
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from cfglint.system.cores import default_jobs


def test_results_come_in_order_from_as_many_processes_as_jobs(scan):
    all_three = multiprocessing.get_context("fork").Barrier(3)

    def task(number):
        if number < 3:
            all_three.wait(60)
        return [os.getpid(), np.full(50_000, number)]

    results = list(scan(jobs=3).map(task, range(10)))
    assert [int(array.sum()) for _, array in results] == [50_000 * number for number in range(10)]
    assert len({pid for pid, _ in results} - {os.getpid()}) == 3


def test_a_slow_task_holds_up_no_others(scan):
    last_is_done = multiprocessing.get_context("fork").Event()
    results = scan(jobs=2).map(
        lambda number: last_is_done.set() if number == 9 else number or last_is_done.wait(60), range(10)
    )
    assert list(results) == [True, *range(1, 9), None]


def test_one_job_starts_no_process(scan):
    assert list(scan(jobs=1).map(lambda _: os.getpid(), range(3))) == [os.getpid()] * 3


def test_a_workers_exception_is_raised(scan):
    with pytest.raises(ZeroDivisionError):
        list(scan(jobs=2).map(lambda number: 1 / number, [2, 1, 0]))


def test_a_killed_workers_share_is_still_done(scan):
    parent = os.getpid()

    def square(number):
        if number == 2 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    assert list(scan(jobs=2).map(square, range(6))) == [0, 1, 4, 9, 16, 25]


def test_the_work_is_done_even_if_no_process_can_start(scan, monkeypatch):
    def refuse():
        raise BlockingIOError(errno.EAGAIN, "the user has too many processes")

    monkeypatch.setattr(os, "fork", refuse)
    assert list(scan(jobs=2).map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_workers_end_with_a_killed_parent():
    code = """
import os, time
from cfglint.system.workers import Workers
task = lambda: os.write(1, b".") and time.sleep(0.01) or b""
list(Workers(2).start([task] * 10**6, may_be_quick=False))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(1) == b"."
        parent.kill()
        parent.communicate(timeout=60)  # The pipe closes when its last holder is gone.


VERSION_1 = "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_"


@pytest.mark.parametrize(
    ("affinity", "variables", "files", "expected"),
    [
        (3, {}, {}, 3),
        (128, {}, {}, 8),
        (128, {"SLURM_CPUS_ON_NODE": "32"}, {}, 32),
        (128, {"SLURM_CPUS_ON_NODE": "32", "SLURM_CPUS_PER_TASK": "4"}, {}, 4),
        (2, {"SLURM_CPUS_PER_TASK": "4"}, {}, 2),
        (128, {}, {"sys/fs/cgroup/user/cpu.max": "250000 100000", "sys/fs/cgroup/user/me/cpu.max": "max 100000"}, 3),
        (128, {}, {"sys/fs/cgroup/cpu.max": "10000 100000"}, 1),
        (128, {}, {VERSION_1 + "quota_us": "200000", VERSION_1 + "period_us": "100000"}, 2),
        (128, {}, {VERSION_1 + "quota_us": "-1", VERSION_1 + "period_us": "100000"}, 8),
    ],
)
def test_default_jobs(tmp_path, monkeypatch, affinity, variables, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(affinity), raising=False)
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"):
        monkeypatch.setenv(name, variables.get(name, ""))
    for name, text in {"proc/self/cgroup": "4:memory:/other\n3:cpu,cpuacct:/job\n0::/user/me", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert default_jobs(str(tmp_path)) == expected

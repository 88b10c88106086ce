"""How many cores a run may use."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path
from typing import Iterator

# A login node has dozens of cores, and as many users.
SHARED_CAP = 8


def default_jobs(root: str = "/") -> int:
    """What affinity and cgroups allow: within that, what Slurm allocated, or else a modest share."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(affinity, *_quotas(root), int(allocated) if allocated.isdecimal() else SHARED_CAP))


def _quotas(root: str) -> Iterator[int]:
    """The CPU quota of each cgroup that holds this process, under either version of cgroups."""
    mount = Path(root, "sys/fs/cgroup")
    for line in _text(Path(root, "proc/self/cgroup")).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(path.lstrip("/"))
        for folder in [group, *group.parents]:
            numbers = " ".join(_text(mount / controllers / folder / file) for file in files).split()
            if len(numbers) == 2 and all(map(str.isdecimal, numbers)):  # "max" and -1 mean no quota.
                yield math.ceil(int(numbers[0]) / int(numbers[1]))


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace")
    return ""

"""Runs and times whole processes, for the scripts beside this one."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, Sequence

PROJECTS = ("coco", "masks", "voc", "list")


class Run(NamedTuple):
    """`megabytes` is the peak memory of the largest process, and `cpu_seconds` the processor time of all."""

    seconds: float
    megabytes: int
    status: int
    stdout: bytes
    cpu_seconds: float = 0

    @property
    def report(self) -> Any:
        return json.loads(self.stdout)


def training_python(stack: str = "mm3") -> str:
    return subprocess.check_output(
        [Path(__file__).resolve().parents[1] / "scripts/stacks.sh", stack], text=True
    ).strip()


def program() -> list[str]:
    """`cfglint`, or $CFGLINT."""
    return shlex.split(os.environ.get("CFGLINT", "cfglint"))


def cfglint(python: str, *arguments: str) -> list[str]:
    """The command for the static checks."""
    return [*program(), *arguments, "--python", python, "--no-dry-run", "--format", "json"]


def measure(command: Sequence[str], folder: Path, cache: str = "") -> Run:
    environment = {**os.environ, "CFGLINT_CACHE_DIR": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Both sides run from bytecode, as pip installs them.
    with tempfile.TemporaryFile() as out:
        start = time.monotonic()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        child.returncode = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
        out.seek(0)
        return Run(seconds, usage.ru_maxrss // 1024, child.returncode, out.read(), usage.ru_utime + usage.ru_stime)


def first_and_cached(python: str, folder: Path) -> tuple[Run, Run]:
    """A clean project's first run and its second. The source index, needed once an environment, is built before."""
    command = cfglint(python, "config.py")
    measure([*command, "--no-cache"], folder)  # Brings the data into the system's page cache, for both sides.
    with tempfile.TemporaryDirectory() as cache:
        measure([*command, "--no-data"], folder, cache)
        first, cached = measure(command, folder, cache), measure(command, folder, cache)
    if first.status or first.report["findings"] != cached.report["findings"]:
        raise SystemExit(f"{folder}: exit {first.status}, or the cached run reports something else")
    return first, cached


def median(runs: Sequence[Run]) -> Run:
    return sorted(runs)[len(runs) // 2]

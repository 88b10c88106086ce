import os
import shlex
import sys
from pathlib import Path

import pytest
from launch_outcomes import JobFails, JobUnchecked
from support import stock

from cfglint.cluster import faults
from cfglint.cluster.plan import settle
from cfglint.cluster.possibilities import read_command
from cfglint.options import Options


@pytest.fixture
def write(project):
    """`write(name, text)` makes an executable file in the project."""

    def run(name, text=""):
        file = project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
        return file

    return run


@pytest.fixture
def plan(project, write):
    """`plan(command)` is what `launch` would check, in a project whose `bin/` holds the programs on PATH.

    It raises JobFails or JobUnchecked where reading the command is enough to stop the launch.
    """
    for name in ("a.py", "b.py"):
        write(name, "model = dict()\n")
    write("tools/train.py")
    write("bin/python")
    write("bin/torchrun", f"#!{write('torch/bin/python3.9')}\n")
    write("bin/mim", "#!/usr/bin/env python\n")

    def run(command, configs=(), env=None, **options):
        variables = {"PATH": str(project / "bin"), "HOME": str(project / "home"), **(env or {})}
        reading = read_command(shlex.split(command), variables, str(project), lambda: None)
        trainings, doubts = settle(reading, configs, Options(**options))
        if certain := [*reading.faults, *(fault for each in trainings for fault in faults.of_command(each))]:
            raise JobFails("; ".join(certain))
        doubts += [why for training in trainings for why in training.unsure]
        if doubts or not trainings:
            raise JobUnchecked("; ".join(doubts) or "no training script; name it with --config")
        return trainings

    return run


@pytest.fixture
def mmseg_checkout(project, mm3, monkeypatch):
    """The project has mmseg's own `tools/`, and the training environment is active."""
    (project / "tools").symlink_to(stock(mm3, "mmseg") / "tools")
    monkeypatch.setenv("PATH", f"{Path(mm3).parent}:{os.environ['PATH']}")


@pytest.fixture
def cfglint_program(write):
    """The path of a `cfglint` command."""
    return write("bin/cfglint", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m cfglint "$@"\n')

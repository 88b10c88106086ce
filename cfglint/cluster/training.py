"""One start of a training or test script, as a launch command would make it."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Iterator, Mapping

from . import containers
from .containers import Container
from .interpreters import IS_PYTHON
from .shell.changes import Changes
from .shell.setup import Setup

NAME_IT = "name each config with --config FILE"


@dataclass
class Training:
    """Text here may have gaps (see `shell.gaps`) until `plan.settle` has filled them in.

    Attributes:
        place: the script and line that start it; empty if the command itself does.
        script: the training script's path; empty if the command shows none.
        arguments: those that the script gets; None unless it is a training script that can be read here.
        config: as the script gets it.
        checkpoint: the weights that the script tests, as it gets them; None if it trains.
        overrides: in the form of `--cfg-options`, and in the order in which the script applies them.
        where_present: overrides that apply only to a config that has their top-level key.
        program: the command that brings the interpreter; empty if the user or nothing names one.
        python: None if reading the script doesn't tell.
        hidden_by: why only running the set-up tells what PATH holds.
        module_path: what the interpreter looks in besides its own folders and PYTHONPATH.
        imports: the modules that the script imports at its top.
        environment: the variables that differ from those of the launch; None for one that is removed.
        setup: the lines of bash that set up the environment. Empty where `environment` says it all.
        required: those of them whose failure is the job's.
        prefix: the words that run an interpreter in the job's container.
        mounts: the place here of each path that the job mounts, or copies for itself.
        obstacle: why the dry run can't have the job's environment.
        lacks: the environment or interpreter that the job names and that doesn't exist.
        distributed: whether `--launcher` gives it a process group, or torchrun does where the script has no such flag.
        gpu_id: the GPU that it trains on, of those that it sees.
        passes_rank: its launcher adds `--local-rank` or `--local_rank`; `refused_ranks` are those that it rejects.
        allocation: the options of the Slurm job that it runs in, if the command makes one.
        expected: the folders in which a checkpoint that is absent now may be there when it starts.
        changes: what the job has done to files and packages by then.
        faults: what is certain to stop it.
        why_no_config: why it isn't certain which config it trains.
        doubts: why else it can't be checked as it will run.
        left_out: the arguments that the checks go without, and still hold.
    """

    folder: str
    place: str = ""
    script: str = ""
    arguments: list[str] | None = None
    config: str | None = None
    checkpoint: str | None = None
    overrides: list[str] = field(default_factory=list)
    where_present: list[str] = field(default_factory=list)
    program: str = ""
    python: str | None = None
    hidden_by: str | None = None
    module_path: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    environment: dict[str, str | None] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    prefix: list[str] = field(default_factory=list)
    mounts: dict[str, str] = field(default_factory=dict)
    obstacle: str | None = None
    lacks: str | None = None
    gpus: int | None = None
    distributed: bool | None = None
    gpu_id: int = 0
    passes_rank: bool = False
    refused_ranks: list[str] = field(default_factory=list)
    allocation: dict[str, str] | None = None
    expected: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    faults: list[str] = field(default_factory=list)
    why_no_config: str | None = None
    doubts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def work_dir(self) -> str:
        """Where it writes, as far as the command tells."""
        given = [entry.partition("=")[2] for entry in self.overrides if entry.startswith("work_dir=")]
        return os.path.join(self.folder, re.sub(r'^json:"|"$', "", given[-1]) if given else "work_dirs")

    def placed(self, text: str) -> str:
        return f"{self.place}: {text}" if self.place else text

    def disown_config(self, why: str) -> None:
        self.config, self.why_no_config = None, why

    @property
    def unsure(self) -> list[str]:
        """Every reason why it can't be checked as it will run, with its place."""
        reasons = [f"{self.why_no_config}; {NAME_IT}"] if self.why_no_config else []
        return [self.placed(reason) for reason in (*reasons, *self.doubts)]

    def take_setup(self, setup: Setup, container: Container | None) -> None:
        """Inside a container, `setup` is the part that runs there."""
        self.obstacle = setup.obstacle
        outside = container.outside if container else setup
        if outside.has_commands or (self.hidden_by and not container):
            self.setup, self.required = list(outside.lines), list(outside.required)
        if container and container.words:
            is_python = re.fullmatch(IS_PYTHON, os.path.basename(self.program))
            self.prefix = containers.prefix(container, setup, self.program if is_python else "python")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Have this process, and those it starts, see the job's folder and variables."""
        folder, before = os.getcwd(), {name: os.environ.get(name) for name in self.environment}
        os.chdir(self.folder)
        _update(self.environment)
        try:
            yield
        finally:
            _update(before)
            os.chdir(folder)


def _update(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value

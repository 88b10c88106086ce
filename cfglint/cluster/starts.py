"""Describes each start of a Python script, with all that the shell and the launchers before it have set."""

from __future__ import annotations

import copy
import difflib
import os
import re
from dataclasses import dataclass, replace
from typing import Iterator

from . import interpreters
from .config_files import CHECKPOINTS
from .containers import Container
from .environments import EnvironmentReader
from .interpreters import IS_PYTHON
from .shell.conditions import Questions
from .shell.files import read_script
from .shell.gaps import is_known, shown
from .shell.state import Shell
from .slurm import Submission
from .train_script import is_foreign, is_test, is_training, read_arguments
from .training import Training

OWN_COPY = "/var/spool/slurmd/job/slurm_script"  # Slurm runs a copy of a batch script, from a folder like this.


def absent_script(name: str) -> str:
    if name.startswith(os.path.dirname(OWN_COPY)):
        beside = name[len(os.path.dirname(OWN_COPY)) + 1 :]
        return f"{beside} is not beside $0, which in a batch job is Slurm's own copy; use $SLURM_SUBMIT_DIR"
    return f"the script {name} does not exist"


@dataclass(frozen=True)
class Launchers:
    """What the launchers that were passed on the way say.

    Attributes:
        program: the command that brings the interpreter, such as `python3` or `torchrun`.
        sets_rank: one of them gives each process its RANK.
        passes_rank: it also adds `--local-rank` to the script's arguments.
        is_installed: the script is a package's own, as under `mim`.
    """

    submission: Submission | None = None
    processes: int | None = None
    container: Container | None = None
    program: str = ""
    sets_rank: bool = False
    passes_rank: bool = False
    is_installed: bool = False


class TrainingReader(EnvironmentReader):
    """Collects the trainings of a command.

    Attributes:
        trainings: in the order in which the command comes to them.
        doubts: where a training may be hidden.
        nearest: how the last Python script, or else program, would start; `--config` is checked so if nothing trains.
    """

    def __init__(self, shell: Shell, questions: Questions) -> None:
        super().__init__(shell, questions)
        self.trainings: list[Training] = []
        self.doubts: list[str] = []
        self._launchers = Launchers()
        self.nearest = self._context()

    def doubt(self, why: str) -> None:
        self.doubts.append(self.placed(why))

    def is_meant_to_train(self, script: str) -> bool:
        """Whether a script is the command's own, or has a training's name, misspelt or not."""
        words = re.findall(r"[a-z]+", os.path.basename(script).lower())
        return (
            not self.place
            or any("train" in word for word in words)
            or bool(difflib.get_close_matches("train", words, cutoff=0.8))
        )

    def _script(self, command: list[str], is_module: bool = False) -> None:
        file = self.shell.path(command[0])
        source, training = read_script(file), self._context()
        training.script, training.passes_rank = file, self._launchers.passes_rank
        training.module_path = [
            self.shell.folder if is_module else os.path.dirname(os.path.realpath(file) if source else file)
        ]
        if source is None or "sys.path" in source:  # It may then reach the project's modules in a way of its own.
            training.module_path += [self.shell.folder, os.path.dirname(os.path.dirname(file))]
        read_arguments(training, command, source or "", self._ranks())
        config = self.shell.path(training.config or "")
        is_missing = self.is_missing(file) and not is_module and not self._launchers.is_installed
        is_in_sight = os.path.isdir(shown(self.shell.folder)) or self.shell.folder.startswith("/var/spool/slurmd")
        absence = [absent_script(command[0])] if is_missing and is_in_sight else []
        if source is None and not absence and not self._launchers.is_installed and not is_module:
            training.left_out.append(f"the script {shown(command[0])}")
        if absence and self.is_meant_to_train(file):
            self.trainings.append(replace(training, faults=absence))
        elif is_training(os.path.basename(file), source or "", config) or is_test(source or ""):
            if is_foreign(source or "", config):
                training.disown_config(f"{training.config} doesn't look like an OpenMMLab config")
            elif source and training.config and file.endswith(".py"):
                training.arguments = command[1:]
            self.trainings.append(training)
        elif is_known(command[0]):
            self.nearest = replace(training, gpus=self._launchers.processes, faults=absence, why_no_config=None)
            self.changes.runs_code = True
        else:
            self.trainings.append(replace(training, why_no_config=f"only the job knows the script {shown(command[0])}"))

    def _ranks(self) -> set[str]:
        """The variables, of those that a framework's `--launcher` reads, which the script may find set."""
        names = {"RANK", "SLURM_PROCID"}
        if self._launchers.container:
            return names
        return {name for name in names if self.shell.items(name) or (name == "RANK" and self._launchers.sets_rank)}

    def _interpreter(self) -> str | None:
        program = self._launchers.program
        return interpreters.find(self.shell, program) if program and not self.is_elsewhere else None

    def _context(self) -> Training:
        shell, launchers, now = self.shell, self._launchers, self.shell.environment
        changed = [name for name in sorted({*now, *self._launch}) if now.get(name) != self._launch.get(name)]
        training = Training(
            shell.folder,
            self.place,
            program=launchers.program,
            python=self._interpreter(),
            hidden_by=shell.hidden_by,
            lacks=shell.lacks,
            module_path=[shell.folder],
            environment={name: now.get(name) for name in changed},
            mounts=dict(shell.mounts),
            gpus=launchers.processes,
            allocation=launchers.submission.options if launchers.submission else None,
            expected=list(dict.fromkeys(self._expected())),
            changes=copy.deepcopy(self.changes),
        )
        training.take_setup(shell.setup.caught_up(now, shell.folder), launchers.container)
        if "/" in launchers.program and re.fullmatch(IS_PYTHON, os.path.basename(launchers.program)):
            self._judge_named_interpreter(training)
        return training

    def _expected(self) -> Iterator[str]:
        yield from map(os.path.dirname, self.questions.files)
        yield from (earlier.work_dir for earlier in self.trainings if earlier.checkpoint is None)
        yield from self.changes.filled
        yield from (file for file in self.changes.files if file.endswith(CHECKPOINTS))

    def _judge_named_interpreter(self, training: Training) -> None:
        """One that is named by its path needs no activation, and no set-up can bring it."""
        path = self.shell.path(training.program)
        if training.python and "e" not in self.shell.options:
            training.lacks = None
        elif self.is_missing(path):
            training.lacks = self.placed(f"the interpreter {training.program} does not exist")
        elif not training.python and not self.is_elsewhere and self.changes.may_make(path):
            training.obstacle = f"the job itself makes {shown(training.program)}"

"""Follows a command through its launchers and scripts, down to each training that it starts."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import contextmanager
from dataclasses import replace
from typing import Callable, Iterator, Mapping

from . import containers, mim, resources, torchrun
from .containers import Container
from .environments import CONDA, CONDA_PROGRAMS
from .getopt import Grammar, operands
from .interpreters import IS_PYTHON
from .job_shell import job_shell
from .programs import (
    IS_SHELL,
    KNOWN_WRAPPERS,
    ONLY_MENTIONS,
    RUNS_TEXT,
    SAME_ENVIRONMENT,
    mentions_training,
    start_of_job,
)
from .shell import builtins
from .shell.conditions import Questions
from .shell.files import read_script
from .shell.flow import Status
from .shell.gaps import is_known, shown
from .shell.setup import Setup
from .shell.state import Shell
from .slurm import Submission
from .starts import OWN_COPY, TrainingReader, absent_script

PYTHON = Grammar(["help", "version"], short={"m": "module", "c": "code", "W": "W", "X": "X"}, last=["module", "code"])
SHELL = Grammar(["login", "norc", "noprofile", "posix", "verbose"], short={"o": "option", "O": "option", "l": "login"})
ENV = Grammar(["ignore-environment"], ["chdir", "unset"], {"i": "ignore-environment", "C": "chdir", "u": "unset"})
LOGIN = "source /etc/profile; for f in ~/.{bash_profile,bash_login,profile}; do [ -r $f ] && { . $f; break; }; done"


class CommandReader(TrainingReader):
    """`stdin` gives the launch's own input, which is read only if that is where the batch script is.

    Attributes:
        submissions: in the order in which the command comes to them.
        faults: what is certain to stop a launcher before its training.
        stops: why a script exits with an error before it trains, where it does so on every path.
    """

    def __init__(
        self, environment: Mapping[str, str], folder: str, stdin: Callable[[], str | None], questions: Questions
    ) -> None:
        super().__init__(Shell.inheriting(environment, folder), questions)
        self.submissions: list[Submission] = []
        self.faults: list[str] = []
        self.stops: list[str] = []
        self._stdin = stdin

    def execute(self, command: list[str], stdin: str | None) -> Status:
        if not command:
            return None
        if self.is_set_up(command):
            return self.set_up(command)
        if command[:-1] in (["command", "-v"], ["type"], ["which"], ["hash"]):
            return self.has_command(command[-1])
        with self._process():
            self._start(os.path.basename(command[0]), command, stdin)
        return None

    @contextmanager
    def _process(self) -> Iterator[None]:
        outer = self._launchers, self.is_elsewhere
        with self.inside(self.shell.copy()):
            yield
        self._launchers, self.is_elsewhere = outer

    def _start(self, name: str, command: list[str], stdin: str | None) -> None:
        if re.fullmatch(f"{IS_PYTHON}|torchrun|mim", name):
            self._launchers = replace(self._launchers, program=command[0])
            self._python(command[1:] if name.startswith("python") else ["-m", name, *command[1:]], stdin)
        elif re.fullmatch(IS_SHELL, name):
            self._shell(command, stdin)
        elif name in ("srun", "salloc", "sbatch"):
            self._slurm("sbatch" if name == "sbatch" else "srun", command, stdin)
        elif name == "env":
            self._env(command[1:], stdin)
        elif name in CONDA_PROGRAMS:
            self._conda_run(command, stdin)
        elif name in KNOWN_WRAPPERS or not (name in ONLY_MENTIONS or self._file_as_command(command)):
            self._wrapper(name, command, stdin)

    def _file_as_command(self, command: list[str]) -> bool:
        """Follow a script. Those on PATH are programs like any other, unless their name says what they are."""
        program = command[0]
        text = self._named_script(program) if "/" in program or program.endswith(".sh") else None
        if text and "/" in program and self._lacks_permission(program):
            self.faults.append(self.placed(f"{program} is not executable"))
        is_shell = text and re.match(rf"(?!#!)|#!.*\b{IS_SHELL}\b", text)
        if program.endswith(".py"):
            self._launchers = replace(self._launchers, program=program)
            self._script(command)
        elif program.endswith(".sh") or ("/" in program and is_shell):
            self._script_file(text, command)
        else:
            return False
        return True

    def _lacks_permission(self, script: str) -> bool:
        path = self.shell.path(script)
        is_as_now = not self.changes.sets_modes and not self.changes.rewrites(path) and not self.open_branches
        return is_as_now and self.is_meant_to_train(script) and not os.access(path, os.X_OK)

    def _wrapper(self, name: str, command: list[str], stdin: str | None) -> None:
        """Skip to the first word that starts a job. A wrapper that isn't known may change the interpreter."""
        start = start_of_job(command)
        if not self.nearest.program:
            self.nearest = self._context()
        if name in SAME_ENVIRONMENT:
            self._launchers = replace(self._launchers, processes=None) if "mpi" in name else self._launchers
            self.execute(command[start or 1 :], stdin)
        elif start and name not in RUNS_TEXT:
            self._enter_container(containers.from_command(command[:start], self.shell), f"`{shown(name)}`")
            self.execute(command[start:], stdin)
        elif (not is_known(name) and "agent" not in name) or mentions_training(name, command[1:]):
            self.doubt(f"cfglint can't follow `{shown(command[0])}`")

    def _enter_container(self, container: Container, name: str) -> None:
        shell, is_nested = self.shell, self._launchers.container is not None
        self._launchers, self.is_elsewhere = replace(self._launchers, container=container), True
        shell.mounts = {**shell.mounts, **container.mounts}
        shell.hidden_by, shell.activated = name, None
        shell.folder = shell.path(container.folder)
        for variable, value in container.variables.items():
            shell.export(variable, value)
        shell.setup = Setup(shell.environment, obstacle=container.outside.obstacle)
        if is_nested or not container.words:
            shell.setup = shell.setup.obstructed(f"cfglint doesn't know what {name} does to the interpreter")

    def _env(self, arguments: list[str], stdin: str | None) -> None:
        options, rest = ENV.parse_each(arguments)
        command = operands(rest)
        for name, value in options:
            if name == "chdir":
                self.shell.folder = self.shell.path(value)
            elif name == "ignore-environment":
                self.shell.exported.clear()
            elif name == "unset":
                self.shell.exported.discard(value)
        while command and "=" in command[0]:
            self.shell.export(*command.pop(0).split("=", 1))
        self.execute(command, stdin)

    def _conda_run(self, command: list[str], stdin: str | None) -> None:
        self.note_conda(command[0])
        options, rest = CONDA.parse(command[2:])
        if name := self.environment_named(options):
            activation = shlex.join([command[0], "shell.posix", "activate", name])
            self.activate_conda(name, f'activation=$({activation}) && eval "$activation"')
        self.shell.folder = self.shell.path(options.get("cwd", "."))
        self.execute(operands(rest), stdin)

    def _shell(self, command: list[str], stdin: str | None) -> None:
        options, rest = SHELL.parse(command[1:])
        words, flags = operands(rest), command[: len(command) - len(rest)]
        if "c" in options and words:
            self._shell_script(words[0], self.place or "-c", words[1:] or ["sh"], flags)
        elif words and "s" not in options:
            self._script_file(self._named_script(words[0]), words, flags)
        else:
            self._shell_script(stdin, "the standard input", ["sh", *words], flags)

    def _script_file(self, text: str | None, command: list[str], flags: list[str] | None = None) -> None:
        name, path = command[0], self.shell.path(command[0])
        if text is None and self.changes.rewrites(path):
            self.doubt(f"the job itself writes {shown(name)}")
        elif (
            text is None
            and name != OWN_COPY
            and self.is_missing(path)
            and self.is_meant_to_train(name)
            and not self.open_branches
        ):
            self.faults.append(self.placed(absent_script(name)))
        elif text is not None or not (is_known(path) and os.path.isfile(path)):
            self._shell_script(text, name, command, flags)

    def _shell_script(self, text: str | None, name: str, arguments: list[str], flags: list[str] | None = None) -> None:
        """`flags` are the shell's name and its own options; by default, those of the script's first line."""
        if text is None:
            if name != OWN_COPY:
                self.doubt(f"{shown(name)} can't be read")
            return
        if flags is None:
            flags = re.sub(r"^#! *(?:\S*/env +)?", "", text.partition("\n")[0]).split() if text.startswith("#!") else []
        self.shell = self.shell.child(arguments)
        self.shell.variables["BASH_SOURCE"] = arguments[:1]
        program = self.shell.which(flags[0]) if flags and not self.is_elsewhere else None
        self.shell.is_dash = os.path.basename(os.path.realpath(program or "sh")) == "dash"
        for flag in filter(re.compile(r"-\w+").fullmatch, flags):
            builtins.set_options([flag], self.shell)
        if "--login" in flags or "l" in self.shell.options:
            self.shell.repeat(f"{{ {LOGIN}; }} || true")
        is_certain, trainings = not self.open_branches, len(self.trainings)
        failure = self.read_to_exit(text, name)
        if failure and is_certain and trainings == len(self.trainings) and mentions_training("sh", [text]):
            self.stops.append(self.shell.lacks or f"{shown(name)} stops before it trains: {failure}")

    def _slurm(self, program: str, command: list[str], stdin: str | None) -> None:
        environment, submitted_in = self.shell.environment, self.shell.folder
        submission = Submission.parse(program, command, environment)
        words = submission.operands
        if program == "sbatch" and submission.script is None:
            script = self._named_script(words[0]) if words else stdin if self.place else self._stdin()
            submission = Submission.parse(program, command, environment, script)
        self.submissions.append(submission)
        outer = self._launchers
        is_step = program == "srun" and bool(self.shell.items("SLURM_JOB_ID") or "jobid" in submission.options)
        allocation = outer.submission or (None if is_step else submission)
        self._launchers = replace(outer, submission=allocation, processes=resources.tasks(submission.options))
        self.shell = job_shell(self.shell, submission, self.questions)
        if outer.container is None and (container := containers.from_slurm(submission.options, self.shell)):
            self._enter_container(container, "a container")
        self.nearest = self._context()
        if program == "srun":
            self.execute(words, stdin)
        elif (
            words[:1] != [OWN_COPY]
            and words
            and submission.script is None
            and self.is_missing(self.shell.path(words[0]))
        ):
            self._script_file(None, words)
        else:
            name = words[0] if words else "--wrap" if "wrap" in submission.options else "the batch script"
            self.batch_script = self.shell.path(os.path.join(submitted_in, words[0])) if words else None
            flags = ["/bin/sh"] if "wrap" in submission.options else None
            self._shell_script(submission.script, name, [OWN_COPY, *words[1:]], flags)

    def _named_script(self, name: str) -> str | None:
        """The text of one that is in the current folder, or else on PATH."""
        text = self.changes.read(self.shell.path(name))
        return read_script(self.shell.which(name) or "") if text is None else text

    def _python(self, arguments: list[str], stdin: str | None = None) -> None:
        options, rest = PYTHON.parse(arguments)
        module = options.get("module")
        if module in ("torch.distributed.launch", "torch.distributed.run", "torchrun"):
            self._torchrun(module, rest)
        elif module == "mim":
            self._mim(rest)
        elif module:
            self._script([module.replace(".", "/") + ".py", *rest], is_module=True)
        elif "code" in options or operands(rest)[:1] in ([], ["-"]):
            self.changes.note_code(options.get("code", stdin or ""), self.shell)
        else:
            self._script(operands(rest))

    def _torchrun(self, module: str, arguments: list[str]) -> None:
        options, rest = torchrun.GRAMMAR.parse(arguments)
        for name in torchrun.refused(options):
            self.faults.append(self.placed(f"{module} would stop at `--{name.replace('-', '_')}={options[name]}`"))
        passes_rank = module.endswith("launch") and "use-env" not in options
        processes = torchrun.processes(options)
        self._launchers = replace(self._launchers, processes=processes, sets_rank=True, passes_rank=passes_rank)
        if "no-python" in options:
            self.execute(operands(rest), None)
        else:
            self._python(["-m"] * ("module" in options) + operands(rest))

    def _mim(self, arguments: list[str]) -> None:
        if arguments[:1] in (["train"], ["test"]):
            self._launchers = replace(self._launchers, is_installed=True)
            self.execute(mim.command_of(arguments[0], arguments[1:], self._interpreter(), self.shell) or [], None)

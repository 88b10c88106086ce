"""Runs a job's environment set-up, to learn the variables and the interpreter that it leads to."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from . import interpreters
from .job_shell import passes_environment
from .shell.setup import NOT_REPEATED
from .shell.state import Shell
from .training import Training

SECONDS = 120
NOT_FOUND = 127
OWN_TO_A_SHELL = ("_", "SHLVL", "PWD", "OLDPWD")


@dataclass(frozen=True)
class Outcome:
    """`failures` has the exit status and the last words of each line that failed."""

    environment: dict[str, str]
    failures: dict[str, tuple[int, str]]


def replayed(training: Training, is_where_it_runs: bool) -> Training:
    """The training as its set-up leaves it. On a login node, whose modules may differ, less of that is certain."""
    if training.lacks or training.obstacle:
        return training
    if not training.setup and not training.hidden_by:
        return _with_interpreter(training, training.python)
    start = dict(os.environ)
    if not is_where_it_runs and not passes_environment(training.allocation or {}):
        start = {name: value for name, value in start.items() if training.environment.get(name, "") is not None}
        start["PATH"] = os.defpath
    outcome = run_setup(tuple(training.setup), tuple(start.items()))
    if outcome is None:
        if is_where_it_runs and not training.python:
            return replace(training, obstacle="the job's set-up exits or hangs when it is repeated")
        return training
    changed = _changes(outcome.environment)
    read = {name: value for name, value in training.environment.items() if value is not None}
    training = replace(training, environment={**read, **changed}, lacks=_lack(training, outcome, is_where_it_runs))
    if training.prefix or not training.program:
        return training
    python = interpreters.find(Shell.inheriting(outcome.environment, training.folder), training.program)
    if is_where_it_runs or not training.hidden_by or (training.python and not outcome.failures):
        return _with_interpreter(training, python)
    return training if outcome.failures else replace(training, python=python)


def _with_interpreter(training: Training, python: str | None) -> Training:
    if python is None and training.program and not training.lacks:
        return replace(training, lacks=training.placed(f"the job finds no interpreter for `{training.program}`"))
    return replace(training, python=python, hidden_by=None)


def _changes(environment: dict[str, str]) -> dict[str, str | None]:
    names = sorted({*environment, *os.environ} - set(OWN_TO_A_SHELL))
    names = [name for name in names if not name.startswith(NOT_REPEATED)]
    return {name: environment.get(name) for name in names if environment.get(name) != os.environ.get(name)}


def _lack(training: Training, outcome: Outcome, is_where_it_runs: bool) -> str | None:
    """The first line that the job needs and that failed. A command that only this shell may lack says nothing."""
    for position, (line, (status, said)) in enumerate(outcome.failures.items()):
        is_the_same_on_a_node = position == 0 and "activate" in line
        if line in training.required and status != NOT_FOUND and (is_where_it_runs or is_the_same_on_a_node):
            return f"`{line}` fails: {said}" if said else f"`{line}` fails"
    return None


@lru_cache(maxsize=None)
def run_setup(lines: tuple[str, ...], environment: tuple[tuple[str, str], ...]) -> Outcome | None:
    """None if the shell doesn't come to the end."""
    with tempfile.TemporaryDirectory(prefix="cfglint-") as scratch:
        record = os.path.join(scratch, "record")
        into, env = shlex.quote(record), shutil.which("env", path=os.defpath)
        steps = [f"{{ {line}\n}} >{into}.{number} 2>&1; echo $? >>{into}.status" for number, line in enumerate(lines)]
        script = "\n".join([f": >{into}.status", *(f"{step}; set +eu" for step in steps), f"{env} -0 >{into}"])
        _run_bash(script, dict(environment))
        if not os.path.exists(record):
            return None
        statuses = dict(enumerate(map(int, _text(f"{record}.status").split())))
        said = {number: " ".join(_text(f"{record}.{number}").split())[:300] for number in statuses}
        variables = (entry.partition("=") for entry in _text(record).split("\0") if entry)
        return Outcome(
            {name: value for name, _, value in variables},
            {lines[number]: (status, said[number]) for number, status in statuses.items() if status},
        )


def _run_bash(script: str, environment: dict[str, str]) -> None:
    quiet = subprocess.DEVNULL
    command = [shutil.which("bash") or "/bin/sh", "-c", script]
    process = subprocess.Popen(
        command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _text(file: str) -> str:
    with open(file, "rb") as stream:
        return os.fsdecode(stream.read())

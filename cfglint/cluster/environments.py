"""Follows the commands that set up a job's environment: `source`, `module`, and conda and its relatives."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
from contextlib import suppress

from . import interpreters
from .getopt import Grammar
from .replay import run_setup
from .shell import builtins
from .shell.conditions import Questions
from .shell.files import read_script
from .shell.flow import Status
from .shell.gaps import is_known, shown
from .shell.reader import Reader
from .shell.state import Shell

CONDA_PROGRAMS = ("conda", "mamba", "micromamba")
CONDA = Grammar(
    ["no-capture-output", "live-stream", "stack", "no-stack"], ["name", "prefix"], {"n": "name", "p": "prefix"}
)
# These are sourced as they are. Any other file is read, so that only its set-up is repeated.
LOGIN_FILES = re.compile(
    r"/etc/.*|.*/(?:\.(?:bash|zsh)rc|\.(?:bash_)?profile|init/(?:(?:ba)?sh|profile)|profile\.d/[\w.-]+\.sh)"
)
VENDORS_FILES = re.compile(r".*/(?:setup-env|setvars|set_env|virtualenvwrapper)\.sh")
# Commands that print shell code for `eval`, as in `eval "$(conda shell.bash hook)"`.
PRINTS_A_SET_UP = re.compile(
    r"(?:conda|mamba|micromamba) shell\S* hook|pyenv (?:virtualenv-)?init|(?:modulecmd|lmod) (?:ba)?sh|spack .*--sh"
    r"|pixi shell-hook|brew shellenv"
)
CHANGES_THE_PATH = re.compile(
    r"(?:module|ml) (?!(?:-\S+ )*(?:list|avail|av|show|spider|whatis|help|save|keyword|is-loaded|is-avail)\b)"
    r"|spack (?:load|unload|env activate)|pyenv (?:activate|shell)|workon "
)
EVALUATED = "cfglint:eval"  # What such a command prints on paper: itself, after this word.
MAY_BRING_CONDA = re.compile(r"(?im)^(?:source|(?:module|ml|spack) .*(?:conda|forge|mamba|python|torch))")


class EnvironmentReader(Reader):
    """Collects the set-up in its shell.

    Attributes:
        is_elsewhere: it is inside a container, whose files can't be seen from here.
        batch_script: the file that `sbatch` was given.
    """

    def __init__(self, shell: Shell, questions: Questions) -> None:
        super().__init__(shell, questions)
        self.is_elsewhere = False
        self.batch_script: str | None = None
        self._launch = shell.environment

    def set_by_setup(self, name: str) -> str | None:
        setup = self.shell.setup
        if not setup.has_commands or setup.obstacle or self.is_elsewhere or name in self._launch:
            return None
        outcome = run_setup(setup.lines, tuple(self._launch.items()))
        return outcome.environment.get(name) if outcome else None

    def is_missing(self, path: str) -> bool:
        """Whether it is certain that the job won't find a file."""
        return is_known(path) and not (self.is_elsewhere or os.path.exists(path) or self.changes.may_make(path))

    def output(self, command: list[str], stdin: str | None) -> str | None:
        words = [os.path.basename(command[0]), *command[1:]]
        if PRINTS_A_SET_UP.match(" ".join(words)):
            is_absent = "/" in command[0] and self.is_missing(self.shell.path(command[0]))
            return "" if is_absent else f"{EVALUATED} {shlex.quote(self.spelled(command))}"
        if words[:3] == ["scontrol", "show", "job"] and self.batch_script:  # How a batch script finds its own file.
            return f"   Command={self.batch_script}\n   WorkDir={self.shell.get('SLURM_SUBMIT_DIR')}\n"
        if words == ["conda", "info", "--base"] and not self.shell.hidden_by:
            return next(iter(interpreters.conda_roots(self.shell)), None)
        return super().output(command, stdin)

    def is_set_up(self, command: list[str]) -> bool:
        name = os.path.basename(command[0])
        is_conda = name in CONDA_PROGRAMS and command[1:2] != ["run"]
        return is_conda or name in ("module", "ml", EVALUATED) or bool(CHANGES_THE_PATH.match(" ".join(command)))

    def has_command(self, name: str) -> Status:
        """As `command -v` would say."""
        if self.shell.which(name) or self.shell.items(f"BASH_FUNC_{name}%%") or name in self._functions:
            return True
        is_of_this_machine = not self.shell.queued or name in ("module", *CONDA_PROGRAMS)
        is_certain = is_of_this_machine and not self.shell.hidden_by and not self.shell.setup.has_commands
        return False if is_certain else None

    def set_up(self, command: list[str]) -> Status:
        name = os.path.basename(command[0])
        if name in CONDA_PROGRAMS:
            return self._conda(command)
        if name == EVALUATED:
            self._evaluate("".join(command[1:]))
        elif CHANGES_THE_PATH.match(" ".join([name, *command[1:]])):
            self._hide(self.spelled(command), f"`{name} {shown(command[1])}`", "e" in self.shell.options)
        return True

    def _hide(self, line: str, cause: str, is_required: bool) -> None:
        """Leave a command to the repeated set-up, since only running it tells what it does to PATH."""
        self.shell.repeat(line, is_required and not self.is_tested)
        self.shell.hidden_by, self.shell.activated = cause, None

    def _evaluate(self, line: str) -> None:
        self.shell.repeat(f'eval "$({line})" || true')
        program = line.split()[0].strip("'")
        if os.path.basename(program) not in CONDA_PROGRAMS:
            self.shell.hidden_by = f"`{shown(line)}`"
        else:
            self.note_conda(program)

    def note_conda(self, program: str) -> None:
        if "/" in program:
            interpreters.note_root(self.shell, os.path.dirname(os.path.dirname(self.shell.path(program))))

    def _conda(self, command: list[str]) -> Status:
        if "/" in command[0] and self.is_missing(self.shell.path(command[0])):
            return False
        self.note_conda(command[0])
        options, rest = CONDA.parse(command[2:])
        if command[1:2] == ["activate"]:
            name = self.environment_named(options) or "".join(rest[:1]) or "base"
            return self.activate_conda(name, self.spelled(command)) or not self.is_tested
        if command[1:2] == ["deactivate"] and self.shell.activated:
            builtins.remove_from_path(os.path.join(self.shell.activated, "bin"), self.shell)
            self.shell.activated = None
        if {"create", "clone"} & set(command[1:3]):
            self.changes.makes_environments = True
        return True

    def environment_named(self, options: dict[str, str]) -> str | None:
        return options.get("name") or (self.shell.path(options["prefix"]) if "prefix" in options else None)

    def source(self, file: str, arguments: list[str]) -> None:
        path, line = self.shell.path(file), self.spelled(["source", file, *arguments])
        prefix, text = os.path.dirname(os.path.dirname(path)), self.changes.read(path)
        is_here = is_known(path) and os.path.isfile(path) and not self.is_elsewhere
        if file == "activate" or (path.endswith("/bin/activate") and arguments and is_here):
            self.note_conda(file)
            self.activate_conda("".join(arguments[:1]) or "base", line)
        elif path.endswith("/bin/activate"):
            self._source_activate(prefix, line, arguments)
        elif not is_here and is_known(path) and path.endswith(("rc", "profile")) and not self.is_elsewhere:
            self.shell.repeat(f"{line} || true")
        elif is_here and LOGIN_FILES.fullmatch(path):
            if path.endswith(("/conda.sh", "/mamba.sh")) and not path.startswith("/etc/"):
                interpreters.note_root(self.shell, os.path.dirname(prefix))
            self.shell.repeat(f"{line} || true")
        elif text is None and self.changes.rewrites(path):
            self._obstruct(f"the job itself writes {shown(file)}")
        elif text is None or VENDORS_FILES.fullmatch(path):
            self._hide(line, f"`source {shown(file)}`", False)
        else:
            self._read_sourced(text, file, arguments)

    def _read_sourced(self, text: str, name: str, arguments: list[str]) -> None:
        outer = self.shell.items("BASH_SOURCE")
        self.shell.variables["BASH_SOURCE"] = [name]
        if arguments:
            self.with_arguments(arguments, lambda: self.read(text, name))
        else:
            self.read(text, name)
        self.shell.variables["BASH_SOURCE"] = outer

    def _source_activate(self, prefix: str, line: str, arguments: list[str]) -> None:
        """With `arguments`, the file is conda's, and it isn't here."""
        if not arguments:
            self._activate(prefix, line)
        elif self.is_missing(prefix):
            self._lack(f"the conda installation {prefix} does not exist")
        else:
            self._hide(line, f"`{shown(line)}`", True)
        if is_known(prefix) and os.path.isdir(os.path.join(prefix, "envs")):
            interpreters.note_root(self.shell, prefix)

    def activate_conda(self, name: str, line: str) -> bool:
        """By name or by path. `line` does it for real. False if there is no such environment."""
        prefix = self.shell.path(name) if "/" in name else interpreters.conda_prefix(self.shell, name)
        if prefix:
            return self._activate(prefix, line)
        commands = "\n".join(line for line in self.shell.setup.lines if not line.endswith("|| true"))
        has_other_conda = MAY_BRING_CONDA.search(commands) and not self.shell.get(interpreters.ROOT)
        if self.changes.makes_environments:
            self._obstruct(f"the job itself makes the environment {shown(name)}")
        elif self.is_elsewhere or has_other_conda or not is_known(name) or not interpreters.conda_roots(self.shell):
            self._hide(line, f"the environment {shown(name)}, which isn't found here", True)
        else:
            self._lack(f"the conda environment {name} does not exist")
            return False
        return True

    def _activate(self, prefix: str, line: str) -> bool:
        if self.is_elsewhere or not is_known(prefix):
            self._hide(line, f"the environment {shown(prefix)}", True)
        elif interpreters.has_python(prefix):
            self._enter(prefix)
        elif self.changes.makes_environments or self.changes.may_make(prefix):
            self._obstruct(f"the job itself makes the environment {prefix}")
        else:
            self._lack(f"the environment {prefix} {'has no python' if os.path.isdir(prefix) else 'does not exist'}")
            return False
        return True

    def _enter(self, prefix: str) -> None:
        """Do what activation does, which for conda needs no conda."""
        shell = self.shell
        if os.path.isdir(os.path.join(prefix, "conda-meta")):
            variables = {"CONDA_PREFIX": prefix, "CONDA_DEFAULT_ENV": os.path.basename(prefix), **_variables_of(prefix)}
            scripts = sorted(glob.glob(os.path.join(glob.escape(prefix), "etc/conda/activate.d/*.sh")))
        else:
            variables = {"VIRTUAL_ENV": prefix}
            scripts = glob.glob(os.path.join(glob.escape(prefix), "bin/activate"))
        for name, value in variables.items():
            shell.export(name, value)
        for script in scripts:
            shell.repeat(f"source {shlex.quote(script)} || true")
        builtins.prepend_to_path(os.path.join(prefix, "bin"), shell)
        shell.activated, shell.lacks = prefix, None

    def _lack(self, what: str) -> None:
        self.shell.lacks = self.placed(what)

    def _obstruct(self, why: str) -> None:
        self.shell.hidden_by, self.shell.activated = self.shell.hidden_by or why, None
        self.shell.setup = self.shell.setup.obstructed(why)

    def placed(self, text: str) -> str:
        return f"{self.place}: {text}" if self.place else text


def _variables_of(prefix: str) -> dict[str, str]:
    """Those that `conda env config vars` has set."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        state = json.loads(read_script(os.path.join(prefix, "conda-meta", "state")) or "")
        return {name: str(value) for name, value in state["env_vars"].items() if value != "***unset***"}
    return {}

"""Commands that run another in an environment of their own, and that the dry run can therefore go through too."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field
from typing import Mapping, Sequence

from .shell.gaps import GAP, is_known
from .shell.setup import Setup
from .shell.state import Shell

OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
REPEATABLE = re.compile(
    r"(?:apptainer|singularity) (?:-\S+ )*(?:exec|run)\b|shifter|ch-run|enroot start|(?:uv|poetry|pipenv|pdm) run"
)


@dataclass(frozen=True)
class Container:
    """One that a job enters.

    Attributes:
        words: the command that enters it, up to the program to run. Empty if it can't be repeated.
        outside: the set-up before that command.
        mounts: the host's folder for each that is mounted elsewhere inside.
        folder: where the program starts, if the command says.
        variables: those that the command sets inside.
    """

    words: list[str]
    outside: Setup
    mounts: dict[str, str] = field(default_factory=dict)
    folder: str = "."
    variables: dict[str, str] = field(default_factory=dict)


def _values(words: Sequence[str], option: str) -> list[str]:
    split = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [item for name, value in zip(split, split[1:]) if re.fullmatch(option, name) for item in value.split(",")]


def _mounts(binds: Sequence[str], shell: Shell) -> dict[str, str]:
    pairs = (bind.split(":")[:2] for bind in binds if ":" in bind)
    return {inside: shell.path(host) for host, inside in pairs if shell.path(host) != inside and is_known(inside)}


def _needed(mounts: Mapping[str, str]) -> list[str]:
    """The host's folders that the dry run reads by their own paths."""
    return [folder for folder in (OWN_FOLDER, *mounts.values()) if is_known(folder) and os.path.exists(folder)]


def from_command(words: list[str], shell: Shell) -> Container:
    """`words` come before the program, as in `apptainer exec --nv mm.sif`."""
    outside, name = shell.setup.caught_up(shell.environment, shell.folder), os.path.basename(words[0])
    if not REPEATABLE.match(" ".join([name, *words[1:]])):
        return Container([], outside)
    if name not in ("apptainer", "singularity"):
        return Container(["env", "UV_NO_SYNC=1", *words] if name == "uv" else words, outside)
    variable = f"{name.upper()}_BIND"
    inherited = [bind for bind in shell.get(variable).split(",") if bind]
    mounts = _mounts([*inherited, *shell.get(f"{variable}PATH").split(","), *_values(words, "-B|--bind")], shell)
    return Container(
        ["env", f"{variable}={','.join([*inherited, *_needed(mounts)])}", *words],
        outside,
        mounts,
        "".join(_values(words, "--pwd|--cwd")[-1:]) or ".",
        {name: value for name, _, value in (entry.partition("=") for entry in _values(words, "--env"))},
    )


def from_slurm(options: Mapping[str, str], shell: Shell) -> Container | None:
    """That of Slurm's `--container`, or of the pyxis plugin's options, as a step of the dry run's job."""
    if not options.keys() & {"container", "container-image"}:
        return None
    own = {name: value for name, value in options.items() if re.match(r"(no-)?container(?!-save|-name)", name)}
    binds = [bind for bind in own.get("container-mounts", "").split(",") if bind]
    mounts = _mounts(binds, shell)
    if "container-image" in own:
        own["container-mounts"] = ",".join([*binds, *(f"{folder}:{folder}" for folder in _needed(mounts))])
    words = [f"--{name}={value}" if value else f"--{name}" for name, value in own.items()]
    outside = shell.setup.caught_up(shell.environment, shell.folder)
    return Container(["srun", "--overlap", "--ntasks=1", *words], outside, mounts, own.get("container-workdir", "."))


def prefix(container: Container, inside: Setup, python: str) -> list[str]:
    """Runs `python` in the container after its set-up, in place of whichever interpreter follows these words."""
    lines = [f"{line} </dev/null >&2{' || exit' if line in inside.required else ''}" for line in inside.lines]
    script = "\n".join([*lines, "shift", f'exec {shlex.quote(python)} "$@"'])
    return [*container.words, "bash" if inside.has_commands else "sh", "-c", script, "-"]


def prefix_here(words: Sequence[str]) -> str | None:
    """A prefix as a command line, with the variables of this job in its gaps. None if that leaves one."""
    variable = re.compile(rf"{GAP}\$\{{?(\w+)\}}?{GAP}")
    filled = [variable.sub(lambda gap: os.environ.get(gap[1], gap[0]), word) for word in words]
    return shlex.join(filled) if is_known(*filled) else None

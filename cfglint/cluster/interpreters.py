"""Which interpreter a shell would start, and where conda keeps an environment."""

from __future__ import annotations

import os
import re
from typing import Iterator

from .shell.files import is_inside, read_script
from .shell.gaps import is_known
from .shell.state import Shell

IS_PYTHON = r"python[\d.]*"
ROOT = "_CONDA_ROOT"
USUAL_ROOTS = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda")


def find(shell: Shell, program: str) -> str | None:
    """The interpreter behind a command: itself, or the one that an installed script names at its top or lies beside."""
    file = _file_of(shell, program)
    if file is None or re.fullmatch(IS_PYTHON, os.path.basename(program)):
        return file
    top = "\n".join((read_script(file) or "").splitlines()[:2])
    named = re.search(rf"(?:/[^\s'\"]*/|\b){IS_PYTHON}(?=[\s'\"]|$)", top)
    beside = shell.which(os.path.join(os.path.dirname(file), "python"))
    return _file_of(shell, named[0] if named else beside or "python")


def _file_of(shell: Shell, program: str) -> str | None:
    """Where PATH is hidden, only a path or the environment that the script activated is to be trusted."""
    found = shell.which(program)
    if found is None or not shell.hidden_by or "/" in program:
        return found
    return found if shell.activated and is_inside(found, shell.activated) else None


def has_python(prefix: str) -> bool:
    return is_known(prefix) and os.access(os.path.join(prefix, "bin", "python"), os.X_OK)


def note_root(shell: Shell, root: str) -> None:
    """The script named this installation of conda, which then outranks any other."""
    shell.variables[ROOT] = [root]


def conda_roots(shell: Shell) -> list[str]:
    """The installations of conda that exist, the likeliest first."""
    programs = [shell.get("CONDA_EXE"), shell.which("conda")]
    roots = [shell.get(ROOT), *(os.path.dirname(os.path.dirname(program)) for program in programs if program)]
    roots += [shell.get("MAMBA_ROOT_PREFIX"), *(os.path.join(_home(shell), folder) for folder in USUAL_ROOTS)]
    return [root for root in roots if root and is_known(root) and os.path.isdir(root)]


def conda_prefix(shell: Shell, name: str) -> str | None:
    """The folder of the environment that has this name, if there is one."""
    places = (place for place in _places(shell, name) if is_known(place))
    return next((place for place in places if os.path.isdir(os.path.join(place, "bin"))), None)


def _home(shell: Shell) -> str:
    return shell.get("HOME") or os.path.expanduser("~")


def _places(shell: Shell, name: str) -> Iterator[str]:
    roots = conda_roots(shell)
    if name in ("base", "root"):
        yield from roots
        return
    folders = f"{shell.get('CONDA_ENVS_PATH')}:{shell.get('CONDA_ENVS_DIRS')}".split(":")
    for file in (shell.get("CONDARC"), *(os.path.join(folder, ".condarc") for folder in (_home(shell), *roots))):
        folders += _listed_folders(read_script(file) or "", shell)
    yield from (os.path.join(folder, name) for folder in folders if folder)
    yield from (os.path.join(root, "envs", name) for root in roots)
    listed = (read_script(os.path.join(_home(shell), ".conda", "environments.txt")) or "").splitlines()
    yield from (prefix for prefix in (*listed, shell.get("CONDA_PREFIX")) if os.path.basename(prefix) == name)


def _listed_folders(condarc: str, shell: Shell) -> list[str]:
    """The `envs_dirs` of a .condarc."""
    setting = re.search(r"(?m)^envs_dirs:(.*(?:\n[ \t#-].*)*)", condarc)
    folders = re.findall(r"[~/$][^\s,'\"\]]*", setting[1] if setting else "")
    expanded = (re.sub(r"\$\{?(\w+)\}?", lambda variable: shell.get(variable[1]), folder) for folder in folders)
    return [re.sub(r"^~(?=/)", lambda tilde: _home(shell), folder) for folder in expanded]

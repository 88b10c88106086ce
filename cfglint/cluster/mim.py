"""The command that `mim train` or `mim test` would run."""

from __future__ import annotations

import argparse
import os
from typing import Sequence

from ..errors import CfglintError
from ..source.environment import find_environment
from ..source.releases import FRAMEWORKS
from .shell.gaps import is_known
from .shell.state import Shell

OPTIONS = {
    "-l --launcher": "none",
    "--port": "",
    "-G --gpus": "1",
    "-g --gpus-per-node": "1",
    "-c --cpus-per-task": "2",
    "-p --partition": "",
    "--srun-args": "",
}


def command_of(action: str, arguments: Sequence[str], python: str | None, shell: Shell) -> list[str] | None:
    """`arguments` follow the `action`. `python` is mim's own interpreter, where that is known."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names, default in OPTIONS.items():
        parser.add_argument(*names.split(), nargs="?", default=default, const=default)
    parser.add_argument("-y", "--yes", action="store_true")
    if action == "test":
        parser.add_argument("-C", "--checkpoint", nargs="?")
    given, rest = parser.parse_known_args(_joined(arguments))
    if len(rest) < 2:
        return None
    package, config, *rest = rest
    root = _package_folder(package.lower(), python)
    scripts = (os.path.join(root, folder, f"{action}.py") for folder in (".mim/tools", "tools"))
    script = next(filter(os.path.isfile, scripts), None) if root else None
    launcher, python = given.launcher.lower(), python or "python"
    inputs = [_config(config, root, shell), *filter(None, [vars(given).get("checkpoint")])]
    run = [script or f"{package}/.mim/tools/{action}.py", *inputs, "--launcher", launcher, *rest]
    if launcher == "pytorch":
        return [python, "-m", "torch.distributed.launch", f"--nproc_per_node={given.gpus}", *run]
    if launcher == "slurm":
        tasks = [f"--ntasks={given.gpus}", f"--cpus-per-task={given.cpus_per_task}", *given.srun_args.split()]
        return ["srun", "-p", given.partition, f"--gres=gpu:{given.gpus_per_node}", *tasks, python, *run]
    return [python, *run]


def _joined(arguments: Sequence[str]) -> list[str]:
    """mim lets a value start with a dash, and argparse doesn't."""
    words = iter(arguments)
    return [f"{word}={next(words, '')}" if word == "--srun-args" else word for word in words]


def _package_folder(abbreviation: str, python: str | None) -> str:
    names = [name for name in FRAMEWORKS if abbreviation in name]
    name = names[0] if len(names) == 1 else abbreviation
    try:
        return (python and name.isidentifier() and find_environment(python, []).locate(name)) or ""
    except CfglintError:
        return ""


def _config(config: str, root: str, shell: Shell) -> str:
    """A config that doesn't exist stands for the package's one file of that name."""
    if not root or not is_known(shell.path(config)) or os.path.exists(shell.path(config)):
        return config
    name = os.path.basename(config)
    found = [os.path.join(folder, name) for folder, _, files in os.walk(root, followlinks=True) if name in files]
    return os.path.realpath(found[0]) if len(found) == 1 else config

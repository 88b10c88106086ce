"""What a dry run took from outside the job's description: files, folders and variables. It is part of `protocol`."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field
from typing import Iterable, Mapping, Sequence

from .wire import Message

# On the module path, these say what is installed.
INSTALLERS_RECORDS = ("-info", ".pth", ".egg-link", "sitecustomize.py", "usercustomize.py")
SYSTEM_FOLDERS = ("/etc/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/usr/")


@dataclass(frozen=True)
class Listed(Message):
    """A folder, and the `names_digest` of what it held. It holds the same while it keeps its `stamp`, if it has one.

    With `modules`, it was only searched for those.
    """

    stamp: Sequence[int]
    digest: str
    modules: Sequence[str] | None = None


@dataclass(frozen=True)
class Used(Message):
    """Each thing is as it was when the process first met it. Paths are absolute.

    Attributes:
        files: the stamp of each that it imported, opened, named or asked about.
        absent: the paths at which it found nothing.
        folders: those that it asked about. One that a link led to has its inode, and any other 0.
        listed: the folders that it listed, or searched for a module.
        browsed: those of them that the project's own code listed, and whose files compiled code may then have read.
        probed: those of `absent` and `folders` that the project's own code asked about.
        variables: the names of those that it read, and whether the project's own code did.
        reads_every_variable: the project's own code went through all of them.
        looks_in_new_folder: the project's own code looked for something in a folder that the job itself has made.
        is_whole: False if a file changed meanwhile, or if another process may have read what isn't listed here.
    """

    files: Mapping[str, Sequence[int]] = field(default_factory=dict)
    absent: Sequence[str] = ()
    folders: Mapping[str, int] = field(default_factory=dict)
    listed: Mapping[str, Listed] = field(default_factory=dict)
    browsed: Sequence[str] = ()
    probed: Sequence[str] = ()
    variables: Mapping[str, bool] = field(default_factory=dict)
    reads_every_variable: bool = False
    looks_in_new_folder: bool = False
    is_whole: bool = True


def names_digest(names: Iterable[str], modules: Sequence[str] | None) -> str:
    """Of the names in a folder, or of those that could change what a search for the `modules` finds."""
    if modules is not None:
        wanted = set(modules)
        names = [name for name in names if name.partition(".")[0] in wanted or name.endswith(INSTALLERS_RECORDS)]
    return hashlib.sha256(os.fsencode("/".join(sorted(set(names) - {"__pycache__"})))).hexdigest()[:32]


def is_the_systems(path: str) -> bool:
    """Whether it belongs to the machine, and so may differ between a compute node and the node that submits to it."""
    is_the_jobs = "-packages/" in f"{path}/" or f"{path}/".startswith(os.getcwd() + "/")
    return f"{path}/".startswith(SYSTEM_FOLDERS) and not is_the_jobs

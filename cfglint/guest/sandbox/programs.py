"""Watches the programs that a project's own code starts, whose writes the overlay can't see."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from typing import Any

from .callers import is_called_by_project
from .inputs import Inputs

# The kernel stops their writes, and they neither signal a process, nor submit a job, nor use the network.
ON_FILES_ALONE = re.compile(
    r"(?:cp|mv|rm|ln|mkdir|touch|chmod|tar|zip|unzip|gzip|gunzip|cd|ls|du|df|cat|head|tail|grep|sed|awk|cut|sort|wc|echo"
    r"|true|date|pwd|which|hostname|uname|nproc|free|nvidia-smi|nvcc|gcc|g\+\+|c\+\+|ninja"
    r"|git (?:rev-parse|describe|status|diff|log|branch|show))(?: |$)"
)
# What these say is only logged. Any other program may read files that decide how the job goes.
ONLY_DESCRIBES = re.compile(r"(?:true|date|pwd|hostname|uname|nproc|free|nvidia-smi|git (?:rev-parse|describe))(?: |$)")
BETWEEN_COMMANDS = re.compile(r"(?<![<>])&|[;|\n`]|\$\(")


class Programs:
    """One runs only if it works on files alone and the kernel confines it. Any other is replaced by one that fails.

    Attributes:
        started: the names of those that ran.
        withheld: the names of those that were replaced.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.are_confined = False
        self.started: list[str] = []
        self.withheld: list[str] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._statuses: list[int] = []

    def has_one_failed(self) -> bool:
        return any(self._statuses) or any(process.poll() for process in self._processes)

    def install(self) -> None:
        system, start = os.system, subprocess.Popen.__init__

        @functools.wraps(system)
        def watched_system(command: Any) -> int:
            if not is_called_by_project():
                return system(command)
            self._statuses.append(system(command if self._allows(command) else "false"))
            return self._statuses[-1]

        @functools.wraps(start)
        def watched_start(process: Any, args: Any, *more: Any, **options: Any) -> None:
            if not is_called_by_project():
                start(process, args, *more, **options)
                return
            if not self._allows(args):
                args = ["false"]
                options.pop("executable", None)
            start(process, args, *more, **options)
            self._processes.append(process)

        watched_system.__module__ = "os"
        os.system = watched_system
        subprocess.Popen.__init__ = watched_start  # type: ignore[method-assign,assignment]

    def _allows(self, command: Any) -> bool:
        if isinstance(command, (list, tuple)) and len(command) > 1:
            commands = [[os.fsdecode(word) for word in command]]
        else:
            line = os.fsdecode(command[0] if isinstance(command, (list, tuple)) else command)
            commands = [part.split() for part in BETWEEN_COMMANDS.split(line) if part.strip()]
        spelt = [" ".join([os.path.basename(name), *arguments]) for name, *arguments in commands]
        others = [one for one in spelt if not ON_FILES_ALONE.match(one)]
        is_allowed = self.are_confined and not others
        (self.started if is_allowed else self.withheld).extend(one.partition(" ")[0] for one in (others or spelt)[:1])
        if is_allowed and not all(map(ONLY_DESCRIBES.match, spelt)):
            self._inputs.lose_sight()
        return is_allowed

"""Watches the programs that a project's own code starts, whose writes the overlay can't see."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import traceback
from typing import Any

from ..stack import GUEST, origin

FRAMEWORKS = ("mmengine.", "mmcv.", "torch.")  # They ask the compiler for its version, and may be editable installs.


class Programs:
    """Until the kernel confines them, each is replaced by one that fails.

    Attributes:
        started: the names of those that ran.
        withheld: the names of those that were replaced.
    """

    def __init__(self) -> None:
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
            if not _is_called_by_project():
                return system(command)
            self._statuses.append(system(command if self._allows(command) else "false"))
            return self._statuses[-1]

        @functools.wraps(start)
        def watched_start(process: Any, args: Any, *more: Any, **options: Any) -> None:
            if not _is_called_by_project():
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
        words = command if isinstance(command, (list, tuple)) else os.fsdecode(command).split()
        name = os.path.basename(os.fsdecode(words[0])) if words else ""
        (self.started if self.are_confined else self.withheld).append(name)
        return self.are_confined


def _is_called_by_project() -> bool:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(GUEST) and origin(file) != "python":
            return origin(file) == "project" and not frame.f_globals.get("__name__", "").startswith(FRAMEWORKS)
    return False

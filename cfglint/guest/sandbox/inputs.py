"""Records the code that a process imports and the files that it opens, each as it was at that moment."""

from __future__ import annotations

import hashlib
import os
import posix
import stat
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader
from typing import Any

from ..stack import INSTALLED, STANDARD_LIBRARY

# What is here belongs to the machine, so it differs between a compute node and the node that submits to it.
OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/", "/lib", "/usr/lib", "/usr/share/", STANDARD_LIBRARY)


def stamp(path: str) -> str:
    """Text that changes when the file does, or when the names in the folder do. Empty if it isn't there."""
    try:
        status = posix.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return hashlib.sha256(os.fsencode("/".join(sorted(posix.listdir(path))))).hexdigest()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Inputs:
    def __init__(self, scratch: str) -> None:
        self._scratch = (os.path.join(scratch, ""), os.path.join(os.path.realpath(scratch), ""))
        self._stamps: dict[str, str] = {}

    def saw_file(self, path: str) -> None:
        path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        is_the_machines = path.startswith(OF_THE_MACHINE) and not INSTALLED.match(path)
        if path not in self._stamps and not is_the_machines and not (path + "/").startswith(self._scratch):
            self._stamps[path] = stamp(path)

    def saw_folder(self, path: str) -> None:
        """Libraries list the module path to find packages, and a job's logs land there."""
        if os.path.abspath(path) not in map(os.path.abspath, sys.path):
            self.saw_file(path)

    def watch_imports(self) -> None:
        """At the loaders, since a module that is loaded from a file need never be in `sys.modules`."""

        def watched(execute: Any) -> Any:
            def execute_watched(loader: Any, module: Any) -> None:
                self.saw_file(loader.path)
                execute(loader, module)

            return execute_watched

        for loader in (SourceFileLoader, SourcelessFileLoader, ExtensionFileLoader):
            loader.exec_module = watched(loader.exec_module)  # type: ignore[method-assign]

    def stamps(self) -> dict[str, str]:
        """With what compiled code has open or mapped, such as a shared library or a database, where Linux shows it."""
        if os.path.isdir("/proc/self/fd"):
            with open("/proc/self/maps", "rb") as maps:
                held = [os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps]
            descriptors = [name for name in posix.listdir("/proc/self/fd") if int(name) > 2]
            held += [os.path.realpath(f"/proc/self/fd/{name}") for name in descriptors]
            for path in set(held):
                if os.path.isabs(path) and os.path.isfile(path):
                    self.saw_file(path)
        return dict(self._stamps)

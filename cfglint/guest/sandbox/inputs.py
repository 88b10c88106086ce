"""Keeps the record of what a process and its forks take from outside, each thing as it was when first met."""

from __future__ import annotations

import contextlib
import json
import os
import posix
import stat
import sys
import time
from collections import defaultdict
from typing import Any

from ..stamps import SETTLING_NS, stamp_of
from ..used import Listed, Used, names_digest
from .callers import is_called_by_project

# These change from moment to moment. Data may be staged in /dev/shm, or mounted under /run/media.
LIVE, NOT_LIVE = ("/proc/", "/sys/", "/dev/", "/run/"), ("/dev/shm/", "/run/media/")


def _status(path: str) -> os.stat_result | None:
    try:
        return posix.stat(path)
    except OSError:
        return None


class Inputs:
    """It looks at real files through `posix`, since the functions of `os` are the ones that lead here."""

    def __init__(self, scratch: str) -> None:
        self._scratch = (os.path.join(scratch, ""), os.path.join(os.path.realpath(scratch), ""))
        self._started, self._process = time.time_ns(), os.getpid()
        self._tables: dict[str, dict[str, Any]] = defaultdict(dict)
        # A forked process, such as a loader's worker, tells of what it uses through this file.
        self._journal = os.path.join(scratch, "inputs")

    def _note(self, table: str, key: str, value: object = True) -> None:
        if key not in self._tables[table]:
            self._tables[table][key] = value
            if os.getpid() != self._process:
                with open(self._journal, "ab", buffering=0) as journal:
                    journal.write(json.dumps([table, key, value]).encode() + b"\n")

    def _outside(self, path: str) -> str | None:
        """The absolute path, unless it is the dry run's own or the system's live state."""
        path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        is_live = (path + "/").startswith(LIVE) and not path.startswith(NOT_LIVE)
        return None if is_live or "\0" in path or (path + "/").startswith(self._scratch) else path

    def lose_sight(self) -> None:
        """Something may be used that this record won't have."""
        self._note("flags", "is_partial")

    def saw_file(self, path: str) -> None:
        """The process is about to read what is there, if anything is."""
        self.asked_about(path)
        place = self._outside(path)
        if place:
            self._note("opened", place)

    def asked_about(self, path: str, known: os.stat_result | None = None) -> None:
        """`known` is the status that the process got, which saves asking again."""
        place = self._outside(path)
        if place is None:
            if path.startswith(self._scratch) and not _status(path) and is_called_by_project():
                self._note("flags", "looks_in_new_folder")
            return
        if place in self._tables["files"]:
            return
        is_link = known is not None and stat.S_ISLNK(known.st_mode)
        status = known if known and not is_link else _status(place)
        if status and stat.S_ISREG(status.st_mode):
            self._note("files", place, self._settled_stamp(status))
            return
        if status is None:
            self._note("absent", place)
        elif stat.S_ISDIR(status.st_mode):
            self._note("links" if is_link else "folders", place, stamp_of(status)[-1] if is_link else 0)
        if is_called_by_project():
            self._note("probed", place)

    def passed_through(self, path: str, known: os.stat_result | None) -> None:
        """As `asked_about`, for `lstat`. `realpath` calls that on the same few folders thousands of times."""
        if path not in self._tables["folders"] or not (known and stat.S_ISDIR(known.st_mode)):
            self.asked_about(path, known)

    def _settled_stamp(self, status: os.stat_result) -> list[int]:
        """For a file that changed just before this process began, it waits until a further change would show."""
        wait_ns = status.st_ctime_ns + SETTLING_NS - time.time_ns()
        if status.st_ctime_ns > self._started:
            self.lose_sight()
        elif wait_ns > 0:
            time.sleep(wait_ns / 1e9)
        return stamp_of(status)

    def saw_named(self, path: str) -> None:
        """The config or the project's code holds these words. If they name a file, compiled code may read it."""
        place = self._outside(path)
        status = _status(place) if place else None
        if place and status and stat.S_ISREG(status.st_mode):
            self.asked_about(place, status)
            self._note("named", place)

    def saw_folder(self, path: str) -> None:
        """Libraries list the module path only to find packages, and a job's logs land there."""
        place, is_own = self._outside(path), is_called_by_project()
        if place is None:
            if is_own and path.startswith(self._scratch):
                self._note("flags", "looks_in_new_folder")
            return
        self._list(place)
        if is_own:
            self._note("browsed", place)
        if is_own or os.path.abspath(place) not in map(os.path.abspath, sys.path):
            self._note("listed_whole", place)

    def saw_search(self, folder: str, module: str) -> None:
        place = self._outside(folder)
        if place:
            self._list(place)
            self._note("searched", f"{place}\0{module}")

    def _list(self, folder: str) -> None:
        if folder in self._tables["listed"]:
            return
        try:
            status = posix.stat(folder)
            has_settled = time.time_ns() - status.st_ctime_ns > SETTLING_NS
            self._note("listed", folder, [stamp_of(status) if has_settled else [], posix.listdir(folder)])
        except OSError:
            self.asked_about(folder)

    def saw_variable(self, name: str, is_own: bool) -> None:
        self._note("own_variables" if is_own else "variables", name)

    def saw_every_variable(self) -> None:
        self._note("flags", "reads_every_variable")

    def opened(self) -> list[str]:
        return [path for path in list(self._tables["opened"]) if path in self._tables["files"]]

    def read_so_far(self) -> Used:
        """Without the files that were only asked about, or what only a library looked for."""
        used = self.used()
        read, probed = {*self._tables["opened"], *self._tables["named"]}, set(used.probed)
        return Used(
            files={path: stamp for path, stamp in used.files.items() if path in read},
            absent=[path for path in used.absent if path in probed],
            listed=used.listed,
            variables={name: True for name, is_own in used.variables.items() if is_own},
        )

    def used(self) -> Used:
        self._catch_up()
        tables = defaultdict(dict, {name: dict(table) for name, table in list(self._tables.items())})
        modules = defaultdict(list)
        for search in tables["searched"]:
            folder, module = search.split("\0", 1)
            modules[folder].append(module)
        listed = {}
        for folder, (stamp, names) in tables["listed"].items():
            wanted = None if folder in tables["listed_whole"] else modules[folder]
            listed[folder] = Listed(stamp, names_digest(names, wanted), wanted)
        return Used(
            files=tables["files"],
            absent=list(tables["absent"]),
            folders={**tables["folders"], **tables["links"]},
            listed=listed,
            browsed=[folder for folder in tables["browsed"] if folder in listed],
            probed=list(tables["probed"]),
            variables={**dict.fromkeys(tables["variables"], False), **tables["own_variables"]},
            reads_every_variable="reads_every_variable" in tables["flags"],
            looks_in_new_folder="looks_in_new_folder" in tables["flags"],
            is_whole="is_partial" not in tables["flags"],
        )

    def _catch_up(self) -> None:
        """With the forks, the module path, and what compiled code has open or mapped, where Linux shows it."""
        with contextlib.suppress(FileNotFoundError), open(self._journal, "rb") as journal:
            for line in journal:
                self._note(*json.loads(line))
        for entry in sys.path:
            self.asked_about(str(entry))
        held: set[str] = set()
        with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
            held.update(os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps)
            descriptors = [name for name in posix.listdir("/proc/self/fd") if int(name) > 2]
            held.update(os.path.realpath(f"/proc/self/fd/{name}") for name in descriptors)
        for path in held:
            status = _status(path) if os.path.isabs(path) and not path.startswith("/dev/") else None
            if status and stat.S_ISREG(status.st_mode):
                self.saw_file(path)

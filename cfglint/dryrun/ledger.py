"""Tells whether the files and folders that a dry run used are still as it found them."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from itertools import compress
from typing import Callable, Mapping, Sequence

import numpy as np

from ..guest.used import Listed, Used, names_digest
from ..guest.wire import Message
from ..system import in_flight
from ..system.stamps import Survey

CHANGE_TIME, INODE = 2, 3


@dataclass(frozen=True)
class Ledger(Message):
    """
    Attributes:
        files, absent, folders, listed: as in `Used`. `digest` is that of the stamps of `files`.
        to_make: the folders that the job makes if they aren't there.
        blocked: those of `absent` and `to_make` at which no folder could be made.
    """

    files: Sequence[str]
    digest: str
    absent: Sequence[str]
    folders: Mapping[str, int]
    listed: Mapping[str, Listed]
    to_make: Sequence[str]
    blocked: Sequence[str]

    def holds(self) -> bool:
        if _blocked([*self.absent, *self.to_make]) != list(self.blocked):
            return False
        return self._has_same_folders() and Survey("", self.files).digest.hex() == self.digest

    def _has_same_folders(self) -> bool:
        if (Survey("", self.absent).lengths >= 0).any():
            return False
        inodes = Survey("", [os.path.join(folder, "") for folder in self.folders]).stamps[:, INODE].tolist()
        if not all(inode and then in (0, inode) for inode, then in zip(inodes, self.folders.values())):
            return False
        stamps = Survey("", list(self.listed)).stamps.tolist()
        touched = [folder for (folder, then), stamp in zip(self.listed.items(), stamps) if then.stamp != stamp]
        return all(
            names_digest(names, self.listed[folder].modules) == self.listed[folder].digest
            for folder, names in zip(touched, in_flight.each(_names_in, touched))
        )


def ledger_of(used: Used, since_ns: int = 0, to_make: Sequence[str] = ()) -> Ledger | None:
    """None if something has changed already. `since_ns` is when the dry run began."""
    browsed = zip(used.browsed, in_flight.each(_names_in, used.browsed))
    entries = (os.path.join(folder, name) for folder, names in browsed for name in names if name != "__pycache__")
    files = list(dict.fromkeys([*used.files, *entries]))
    survey, seen = Survey("", files), np.array(list(used.files.values()), np.int64).reshape(-1, 4)
    if (survey.stamps[: len(seen)] != seen).any() or (survey.stamps[len(seen) :, CHANGE_TIME] > since_ns).any():
        return None
    blocked = _blocked([*used.absent, *to_make])
    ledger = Ledger(files, survey.digest.hex(), used.absent, used.folders, used.listed, to_make, blocked)
    return ledger if ledger._has_same_folders() else None


def has_changed(folder: str, names: Sequence[str], since_ns: int) -> bool:
    return bool((Survey(folder, names).stamps[:, CHANGE_TIME] > since_ns).any())


def _blocked(paths: Sequence[str]) -> list[str]:
    """Those that hold a file, or a link to nothing, which `stat` takes for an empty place."""
    return list(compress(paths, in_flight.each(lambda path: os.path.lexists(path) and not os.path.isdir(path), paths)))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return [os.curdir]  # No listing has this name.


def renamed(used: Used, rename: Callable[[str], str | None]) -> Used:
    """With each path as `rename` gives it, and without those for which it gives None."""
    return replace(
        used,
        files={new: stamp for path, stamp in used.files.items() if (new := rename(path))},
        absent=list(filter(None, map(rename, used.absent))),
        folders={new: inode for path, inode in used.folders.items() if (new := rename(path))},
        listed={new: listed for path, listed in used.listed.items() if (new := rename(path))},
        browsed=list(filter(None, map(rename, used.browsed))),
    )

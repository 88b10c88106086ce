"""A copy-on-write view of the file system: the job sees its own changes, and they are all in the scratch folder."""

from __future__ import annotations

import errno
import os
import posix
import re
import shutil
import stat
from typing import NamedTuple

LARGEST_COPY_BYTES = 256 << 20
MOST_LINKS = 40
OWN_OUTPUT = re.compile(r"/proc/\d+/fd/[12]")


class Refused(PermissionError):
    """A change that can't be made on a copy."""


class Route(NamedTuple):
    """Where a path leads, and whether anything on the way there has changed."""

    place: str
    meets_change: bool


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _status(path: str) -> os.stat_result | None:
    try:
        return posix.lstat(path)
    except OSError:
        return None


class Overlay:
    """A changed path, and all below it, lives at the same path under `shadow`. If it isn't there, it was removed.

    Methods take places, as `locate` gives them, and return the path to hand to the system. They look at real files
    through `posix`, since the functions of `os` are the ones that lead here.

    Attributes:
        touched: the files whose mode, owner or times the job tried to set, and the pipes that it wrote to, all in vain.
    """

    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.realpath(scratch)
        self._shadow = os.path.join(self._scratch, "shadow")
        # Forked processes learn of each other's changes through this file.
        self._journal = os.open(os.path.join(scratch, "journal"), os.O_RDWR | os.O_CREAT | os.O_APPEND)
        self._journal_read = 0
        self._changed: set[str] = set()
        self._folders: dict[str, Route] = {}
        self.touched: set[str] = set()

    def changed(self) -> list[str]:
        self._catch_up()
        return sorted(self._changed)

    def _catch_up(self) -> None:
        start = self._journal_read
        unread = os.fstat(self._journal).st_size - start
        if unread:
            places = os.fsdecode(os.pread(self._journal, unread, start)).split("\0")[:-1]
            self._changed.update(places)
            self._folders = {}
            self._journal_read = start + unread

    def is_free(self, place: str) -> bool:
        return (place + "/").startswith((self._scratch + "/", "/proc/"))

    def _is_changed(self, place: str) -> bool:
        while place != "/" and place not in self._changed:
            place = os.path.dirname(place)
        return place != "/"

    def _is_real(self, place: str) -> bool:
        return not self.is_free(place) and not self._is_changed(place)

    def actual(self, place: str) -> str:
        return self._shadow + place if not self.is_free(place) and self._is_changed(place) else place

    def _absolute(self, path: str) -> str:
        if os.path.isabs(path):
            return path
        folder = os.getcwd()
        return os.path.join(folder[len(self._shadow) :] if folder.startswith(self._shadow + "/") else folder, path)

    def locate(self, path: str, follow: bool = True) -> str:
        """The absolute path with no link in it, as the job sees the files. `follow` is for a link at its end."""
        self._catch_up()
        route = self._route(self._absolute(path), follow)
        self._folders = {}  # What is located is about to change.
        return route.place

    def redirected(self, path: str, follow: bool = True) -> str | None:
        """Where to read a path that leads through a change. None for any other."""
        self._catch_up()
        route = self._route(self._absolute(path), follow) if self._changed else None
        return self.actual(route.place) if route and route.meets_change else None

    def _route(self, path: str, follow: bool, links: int = 0) -> Route:
        folder, name = os.path.split(path.rstrip("/"))
        if not name:
            return Route("/", False)
        parent = self._folders.get(folder) or self._folders.setdefault(folder, self._route(folder, True, links))
        place = os.path.normpath(os.path.join(parent.place, name))
        route = Route(place, parent.meets_change or place in self._changed)
        actual = self.actual(place) if route.meets_change else place
        status = _status(actual) if follow else None
        if status is None or not stat.S_ISLNK(status.st_mode):
            return route
        target = posix.readlink(actual)
        if place.startswith("/proc/") and target.endswith(("]", " (deleted)")):  # An open pipe, or a nameless file.
            return route
        if links > MOST_LINKS:
            raise failure(errno.ELOOP, path)
        onward = self._route(os.path.join(parent.place, target), True, links + 1)
        return Route(onward.place, route.meets_change or onward.meets_change)

    def names_in(self, folder: str) -> list[str] | None:
        """None if nothing that is directly in the folder has changed."""
        if not self._is_real(folder):
            return None if self.is_free(folder) else posix.listdir(self.actual(folder))
        changed = {os.path.basename(place) for place in list(self._changed) if os.path.dirname(place) == folder}
        if not changed:
            return None
        present = [name for name in changed if _status(self.actual(os.path.join(folder, name)))]
        return [name for name in posix.listdir(folder) if name not in changed] + present

    def to_write(self, place: str, flags: int) -> str:
        """For opening a file with these flags of `os.open`."""
        if OWN_OUTPUT.fullmatch(place):  # As /dev/stdout is. Landlock would refuse the file behind it.
            return os.devnull
        if not self._is_real(place):
            return self.actual(place)
        status = _status(place)
        if status is None:
            return self._claim(place) if flags & os.O_CREAT else self._shadow + place
        if flags & os.O_EXCL and flags & os.O_CREAT:
            raise failure(errno.EEXIST, place)
        if stat.S_ISFIFO(status.st_mode):  # Whatever reads it might act on what it hears.
            self.touched.add(place)
            return os.devnull
        if not stat.S_ISREG(status.st_mode):
            return place
        replaces = flags & os.O_TRUNC and flags & os.O_CREAT
        return self._claim(place, keeps_content=not replaces)

    def to_create(self, place: str) -> str:
        """For making a folder, a link or the like."""
        if not self._is_real(place):
            return self.actual(place)
        if _status(place):
            raise failure(errno.EEXIST, place)
        return self._claim(place)

    def to_describe(self, place: str) -> str | None:
        """For setting a mode, an owner or times. None if there is nothing to do."""
        if not self._is_real(place):
            return self.actual(place)
        posix.lstat(place)
        self.touched.add(place)
        return None

    def remove_file(self, place: str) -> None:
        if not self._is_real(place):
            posix.unlink(self.actual(place))
        elif stat.S_ISDIR(posix.lstat(place).st_mode):
            raise failure(errno.EISDIR, place)
        else:
            self._claim(place)

    def remove_folder(self, place: str) -> None:
        if not self._is_real(place):
            posix.rmdir(self.actual(place))
            return
        if not stat.S_ISDIR(posix.lstat(place).st_mode):
            raise failure(errno.ENOTDIR, place)
        names = self.names_in(place)
        if posix.listdir(place) if names is None else names:
            raise failure(errno.ENOTEMPTY, place)
        shutil.rmtree(self._shadow + place, ignore_errors=True)
        self._claim(place)

    def move(self, source: str, target: str) -> None:
        is_folder = stat.S_ISDIR(posix.lstat(self.actual(source)).st_mode)
        if self._is_real(source) and is_folder:
            raise Refused(errno.EACCES, "the dry run doesn't move a folder", source)
        moved = self._claim(source, keeps_content=True) if self._is_real(source) else self.actual(source)
        if self._is_real(target) and _status(target):
            remove = self.remove_folder if is_folder else self.remove_file
            remove(target)
        posix.replace(moved, self._claim(target) if self._is_real(target) else self.actual(target))

    def copy(self, source: str, destination: str) -> None:
        """`source` is a path for the system, and `destination` is in the scratch folder."""
        status = posix.lstat(source)
        if stat.S_ISLNK(status.st_mode):
            posix.symlink(posix.readlink(source), destination)
            return
        if status.st_size > LARGEST_COPY_BYTES or not stat.S_ISREG(status.st_mode):
            raise Refused(errno.EACCES, "the dry run changes only copies, and can't copy this file", source)
        shutil.copy2(source, destination)

    def _claim(self, place: str, keeps_content: bool = False) -> str:
        """Makes a real place a changed one, with its content or with nothing. A missing folder is left to fail."""
        shadow, folder = self._shadow + place, _status(os.path.dirname(place))
        if folder is None or not stat.S_ISDIR(folder.st_mode):
            return shadow
        os.makedirs(os.path.dirname(shadow), exist_ok=True)
        if keeps_content:
            self.copy(place, shadow)
        os.write(self._journal, os.fsencode(place) + b"\0")
        self._catch_up()
        return shadow

"""The cache folder: bytes by key. A cache that is corrupt, full or read-only is the same as an empty one."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time

from ..errors import CfglintError
from ..guest.stamps import SETTLING_NS as SETTLING_NS
from .optional import zlib

# cfglint deletes only inside these subfolders. The number is the version of an entry's layout.
ENTRIES, ARRAYS = "entries-1", f"job-arrays-of-{os.getuid()}"
DRAFT = "draft-"
DEFAULT_LIMIT_MB = 2000
# A draft this old was abandoned, and an entry this old is marked as used again when it is read.
STALE_SECONDS = 3600
LONGEST_QUEUE_SECONDS = 7 * 24 * 3600


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.environ.get("CFGLINT_CACHE_DIR") or os.path.join(base, "cfglint"))


def cache_limit() -> int:
    """In bytes."""
    megabytes = os.environ.get("CFGLINT_CACHE_LIMIT_MB") or str(DEFAULT_LIMIT_MB)
    if not megabytes.isdecimal():
        raise CfglintError(f"CFGLINT_CACHE_LIMIT_MB must be a whole number of megabytes, not {megabytes!r}")
    return int(megabytes) * 1_000_000


def remove_abandoned_arrays() -> None:
    """A run that is killed outright leaves its job array's folder behind."""
    with contextlib.suppress(OSError), os.scandir(os.path.join(cache_folder(), ARRAYS)) as folders:
        for folder in folders:
            if time.time() - folder.stat().st_mtime > LONGEST_QUEUE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _checksum(key: str, content: bytes) -> bytes:
    return int(zlib.crc32(content, zlib.crc32(key.encode()))).to_bytes(4, "big")


class Store:
    """A key is a file name, which starts with the kind of entry and a dash."""

    def __init__(self, enabled: bool = True) -> None:
        self.folder = os.path.join(cache_folder(), ENTRIES) if enabled else None
        self.limit = cache_limit()
        self._opened = time.time()

    @staticmethod
    def has_settled(status: os.stat_result) -> bool:
        """Whether any later change to the file is sure to change its times."""
        return time.time_ns() - status.st_ctime_ns > SETTLING_NS

    def get(self, key: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            with open(os.path.join(self.folder, key), "rb", buffering=0) as file:
                checksum, content = file.read(4), file.read()
                if self._opened - os.fstat(file.fileno()).st_mtime > STALE_SECONDS:
                    with contextlib.suppress(OSError):
                        os.utime(file.fileno())
        except OSError:
            return None
        return content if checksum == _checksum(key, content) else None

    def put(self, key: str, content: bytes) -> None:
        if self.folder is None or len(content) > self.limit:
            return
        with contextlib.suppress(OSError):
            os.makedirs(self.folder, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self.folder, prefix=DRAFT)
            try:
                with open(descriptor, "wb") as file:
                    file.writelines([_checksum(key, content), content])
                os.replace(draft, os.path.join(self.folder, key))
            except BaseException:
                os.unlink(draft)
                raise

    def entries(self) -> list[tuple[str, os.stat_result]]:
        """Each entry's file and status, the most recently used first."""
        if self.folder is None:
            return []
        found = []
        with contextlib.suppress(OSError):
            for name in os.listdir(self.folder):
                file = os.path.join(self.folder, name)
                with contextlib.suppress(OSError):
                    found.append((file, os.lstat(file)))
        return sorted(found, key=lambda entry: entry[1].st_mtime, reverse=True)

    def trim(self) -> None:
        """If any process has written since this store was opened, drop the oldest entries that exceed the limit."""
        with contextlib.suppress(OSError):
            if self.folder is None or os.stat(self.folder).st_mtime < self._opened - SETTLING_NS / 1e9:
                return
        remove_abandoned_arrays()
        room = self.limit
        for file, status in self.entries():
            room -= status.st_size
            is_abandoned = os.path.basename(file).startswith(DRAFT) and self._opened - status.st_mtime > STALE_SECONDS
            if room < 0 or is_abandoned:
                with contextlib.suppress(OSError):
                    os.unlink(file)

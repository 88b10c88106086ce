"""Lends copies of `sample_configs/`. Making and deleting one would take a fifth as long as a check does."""

import os
import shutil
from contextlib import contextmanager

from support import REPOSITORY

ORIGINAL = REPOSITORY / "sample_configs"
PATHS = [path for path in [ORIGINAL, *sorted(ORIGINAL.rglob("*"))] if "__pycache__" not in path.parts]
CONTENTS = {str(path.relative_to(ORIGINAL)): path.read_bytes() if path.is_file() else None for path in PATHS}
LONG_AGO = 1_000_000_000


def write_samples(copy):
    for name, content in CONTENTS.items():
        if content is None:
            os.mkdir(copy / name)
        else:
            with open(f"{copy}/{name}", "wb", buffering=0) as file:
                file.write(content)


def stamps(copy):
    """None if a file is gone. A new file shows in its folder's times."""
    try:
        statuses = [os.lstat(f"{copy}/{name}") for name in CONTENTS]
    except OSError:
        return None
    return [(s.st_ino, s.st_mode, s.st_nlink, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses]


class SampleCopies:
    """Keeps each copy that comes back untouched in the folder `spares`, for the next test."""

    def __init__(self, spares):
        self._spares, self._count = spares, 0

    @contextmanager
    def lent_to(self, folder):
        copy = folder / ORIGINAL.name
        folder.mkdir(exist_ok=True)
        if self._count:
            self._count -= 1
            os.rename(self._spares / str(self._count), copy)
        else:
            write_samples(copy)
        for name in CONTENTS:  # Any write now changes this time, and the cache takes each file for a new one.
            os.utime(f"{copy}/{name}", (LONG_AGO, LONG_AGO))
        before = stamps(copy)
        yield
        if stamps(copy) == before:
            os.rename(copy, self._spares / str(self._count))
            self._count += 1
        else:  # Once it has reached the disk, it takes far longer to delete.
            shutil.rmtree(copy, ignore_errors=True)

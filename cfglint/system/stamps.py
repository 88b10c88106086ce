"""Tells whether files, or the code that reads them, have changed.

A stamp is a file's size, its two times in nanoseconds and its inode. No program can set the change time back.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import stat
import sys
import time
from functools import lru_cache
from typing import Callable, Iterator, List, Optional, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

from ..guest.stamps import stamp_of
from . import in_flight, store
from .names import part, zero_ended
from .optional import kernel

COLUMNS = 8
MIXERS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x369DEA0F31A53F85], np.int64)
Rows = Tuple["NDArray[np.int64]", List[Optional[bytes]]]


class Survey:
    """The stamps of files under a folder, taken many at a time where the disk is slow.

    With `headers`, the kernel also reads each plain image's width, height and channels, and its fingerprint; else
    they are 0. With `most_bytes`, `contents` has the bytes of each ordinary file up to that size, and None for others.
    """

    def __init__(self, folder: str, names: Sequence[str], headers: bool = False, most_bytes: int = 0) -> None:
        started = time.time_ns()
        with _opened(folder) as descriptor:

            def rows(start: int, stop: int) -> Rows:
                own = part(names, start, stop)
                return _by_kernel(descriptor, own, headers, most_bytes) or _by_python(folder, own, most_bytes)

            parts = in_flight.in_parts(rows, len(names))
        table = np.concatenate([np.empty((0, COLUMNS), np.int64), *(table for table, _ in parts)])
        self.contents = [content for _, contents in parts for content in contents]
        self.stamps: NDArray[np.int64] = table[:, :4]
        self.lengths, self.headers, self.fingerprints = table[:, 0], table[:, 4:7], table[:, 7]
        self.digest = hashlib.sha256(self.stamps.tobytes()).digest()
        self.has_settled = bool((started - table[:, 2] > store.SETTLING_NS).all())

    @property
    def is_missing(self) -> NDArray[np.bool_]:
        return np.asarray(self.lengths == -errno.ENOENT)

    @property
    def identities(self) -> NDArray[np.int64]:
        """Each stamp as one number, which all the paths and links to one file share."""
        return self.stamps @ MIXERS


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[int | None]:
    try:
        descriptor = os.open(folder or ".", os.O_RDONLY | os.O_DIRECTORY)
    except (OSError, ValueError):
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _by_kernel(folder: int | None, names: Sequence[str], headers: bool, most_bytes: int) -> Rows | None:
    if kernel is None or folder is None:
        return None
    try:
        rows, contents = kernel.survey(folder, os.fsencode(zero_ended(names)), headers, most_bytes)
        return np.frombuffer(rows, np.int64).reshape(len(names), COLUMNS), contents
    except ValueError:  # No file can have one of the names.
        return None


def _by_python(folder: str, names: Sequence[str], most_bytes: int) -> Rows:
    stamps, contents = [], []
    for name in names:
        file, content = os.path.join(folder, name), None
        try:
            status = os.stat(file)
        except (OSError, ValueError) as error:
            stamps.append([-getattr(error, "errno", errno.ENOENT), 0, 0, 0])
        else:
            stamps.append(stamp_of(status))
            if most_bytes and stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes:
                with contextlib.suppress(OSError), open(file, "rb", buffering=0) as stream:
                    content = stream.read()
        if most_bytes:
            contents.append(content)
    table = np.zeros((len(names), COLUMNS), np.int64)
    table[:, :4] = stamps
    return table, contents


def cache_key(kind: str, path: str, *parts: object) -> str:
    """A path may lead to other files from another folder, and another user may be allowed to read other files."""
    try:
        place = os.path.realpath(path)
    except ValueError:
        place = os.getcwd()
    text = json.dumps([path, place, os.getuid(), *parts], sort_keys=True)
    return f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:40]}"


def code_identity(function: Callable[..., object]) -> str | None:
    """Changes with a function's source, that beside it, and cfglint's readers. None for what has no lasting name."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    file, name = getattr(module, "__file__", None), getattr(function, "__qualname__", "")
    if not file or getattr(module, name, None) is not function:
        return None
    is_own = function.__module__.startswith(("cfglint.readers.", "cfglint.scan."))
    beside = "" if is_own else code_in(os.path.dirname(os.path.abspath(file)))
    return f"{function.__module__}.{name} {beside} {_own_code()}"


@lru_cache(maxsize=None)
def _own_code() -> str:
    import msgspec
    import PIL

    from .. import __version__

    versions = [__version__, sys.version, PIL.__version__, np.__version__, msgspec.__version__]
    package = os.path.dirname(os.path.dirname(__file__))
    return f"{versions} {[code_in(os.path.join(package, room)) for room in ('model', 'readers', 'scan', 'system')]}"


def code_in(folder: str) -> str:
    """A digest of the modules in a folder and in the packages under it."""
    digest = hashlib.sha256()
    with contextlib.suppress(OSError):
        for file in sorted(os.path.join(folder, name) for name in os.listdir(folder)):
            if os.path.isfile(os.path.join(file, "__init__.py")) and not os.path.islink(file):
                digest.update(code_in(file).encode())
            elif file.endswith((".py", ".so")) and os.path.isfile(file):
                with contextlib.suppress(OSError), open(file, "rb") as code:
                    digest.update(code.read())
    return digest.hexdigest()

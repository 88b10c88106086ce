"""Writes a file of the user's: all of the new content or none of it, and nothing else about the file changes."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import tempfile
from pathlib import Path

DRAFT_PREFIX = ".cfglint-"
# The file can be written, and yet no other can take its place: its folder is read-only, it is a mount point, or only
# root could give a new file its owner or attributes.
IRREPLACEABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV, errno.EINVAL, errno.ENOTSUP)


def write_whole(file: str, content: bytes) -> None:
    """Keeps the file's owner, mode, extended attributes, and its links of both kinds. Raises OSError."""
    real = os.path.realpath(file)
    if not os.path.lexists(real):
        _replace(real, content)
        return
    os.close(os.open(real, os.O_WRONLY))  # A rename would pass over the file's own permissions.
    if os.stat(real).st_nlink == 1:
        try:
            _replace(real, content)
            return
        except OSError as error:
            if error.errno not in IRREPLACEABLE:
                raise
    _overwrite(real, content)


def _replace(file: str, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=os.path.dirname(file), prefix=DRAFT_PREFIX) as folder:
        draft = os.path.join(folder, "draft")
        _put(draft, content, "xb")
        if os.path.exists(file):
            _copy_identity(file, draft)
        os.replace(draft, file)


def _copy_identity(file: str, draft: str) -> None:
    """Unlike `shutil.copystat`, this raises when it can't copy an attribute, and leaves the time of change alone."""
    status, attributes, inherited = os.stat(file), _attributes(file), _attributes(draft)
    os.chown(draft, status.st_uid, status.st_gid)
    for name in inherited.keys() - attributes.keys():
        os.removexattr(draft, name)
    for name, value in attributes.items() - inherited.items():
        os.setxattr(draft, name, value)
    os.chmod(draft, stat.S_IMODE(status.st_mode))


def _attributes(file: str) -> dict[str, bytes]:
    """The extended attributes, which hold any access control list. Python has them only on Linux."""
    if not hasattr(os, "listxattr"):
        return {}
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


def _overwrite(file: str, content: bytes) -> None:
    """Writes in place. A copy of the old content outlives a crash, and a failure that can't be undone."""
    old, (folder, name) = Path(file).read_bytes(), os.path.split(file)
    descriptor, copy = tempfile.mkstemp(f"-{name[-100:]}", DRAFT_PREFIX, folder if os.access(folder, os.W_OK) else None)
    os.close(descriptor)
    is_intact = True
    try:
        _put(copy, old, "wb")
        is_intact = False
        try:
            _put(file, content, "r+b")
        except BaseException:
            with contextlib.suppress(OSError):
                _put(file, old, "r+b")
                is_intact = True
            raise
        is_intact = True
    except OSError as error:
        if is_intact:
            raise
        raise OSError(error.errno, f"{error.strerror}; what it held is in {copy}") from None
    finally:
        if is_intact:
            os.unlink(copy)


def _put(file: str, content: bytes, mode: str) -> None:
    with open(file, mode) as stream:
        stream.write(content)
        stream.truncate()
        os.fsync(stream.fileno())

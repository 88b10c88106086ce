"""Writes to stdout, stderr and files, and turns every way that cfglint can fail into a message."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import IO, Callable

from ..errors import CfglintError
from .printable import printable
from .writing import write_whole

OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")


def write(text: str, file: str | None = None, stream: IO[str] | None = None) -> None:
    """To `file` if one is named, else to `stream` or stdout. A reader that has gone is no error."""
    if file:
        _write_file(file, text.encode(errors="backslashreplace"))
        return
    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        if text:
            stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python would try the rest again as it exits.
        if not isinstance(error, BrokenPipeError):
            name = "error" if stream is sys.stderr else "output"
            raise CfglintError(f"can't write to standard {name}: {error.strerror}") from None


def _write_file(file: str, content: bytes) -> None:
    try:
        if is_stream(file):
            with contextlib.suppress(BrokenPipeError), open(file, "ab") as stream:
                stream.write(content)
        else:
            write_whole(file, content)
    except OSError as error:
        raise CfglintError(f"can't write {file}: {error.strerror}") from None


def is_stream(file: str) -> bool:
    """Whether it is a device, a pipe or a descriptor of this process, which is written to and never replaced."""
    return bool(OPEN_STREAM.fullmatch(file)) or (os.path.exists(file) and not os.path.isfile(file))


def tell(message: str) -> None:
    """One line on stderr. If that fails there is nowhere left to say so, and the exit status still holds."""
    with contextlib.suppress(CfglintError):
        write(f"cfglint: {printable(message)}\n", stream=sys.stderr)


def guarded(work: Callable[[], int]) -> int:
    try:
        try:
            return work()
        finally:
            write("")  # What argparse or a plugin has printed may still be in the buffer.
    except CfglintError as error:
        tell(str(error))
    except MemoryError:
        tell("ran out of memory, which says nothing about the job; raise the limit, or lower --jobs")
    except Exception:
        import traceback

        with contextlib.suppress(OSError):
            traceback.print_exc()
        tell("this is a bug in cfglint, and says nothing about the job")
    return 2

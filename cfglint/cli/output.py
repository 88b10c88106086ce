"""Delivers a command's output."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from typing import IO

from ..errors import CfglintError
from ..inputs import refuse_inputs, refuse_unless_report, words_in
from ..report import render
from ..report.terminal import printable, wants_colour
from ..results import Report
from ..writing import write_whole

OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")
PATH_ARGUMENTS = ("paths", "path", "config", "configs", "log", "command", "settings", "baseline", "plugins", "python")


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
        if _is_stream(file):
            with contextlib.suppress(BrokenPipeError), open(file, "ab") as stream:
                stream.write(content)
        else:
            write_whole(file, content)
    except OSError as error:
        raise CfglintError(f"can't write {file}: {error.strerror}") from None


def _is_stream(file: str) -> bool:
    """Whether it is a device, a pipe or a descriptor of this process, which is written to and never replaced."""
    return bool(OPEN_STREAM.fullmatch(file)) or (os.path.exists(file) and not os.path.isfile(file))


def tell(message: str) -> None:
    """One line on stderr. If that fails there is nowhere left to say so, and the exit status still holds."""
    with contextlib.suppress(CfglintError):
        write(f"cfglint: {printable(message)}\n", stream=sys.stderr)


def replaced_file(parsed: argparse.Namespace) -> str | None:
    """The file that `--output` will replace, if any. Raises if the command line shows that it must be kept."""
    output: str | None = getattr(parsed, "output", None)
    if not output or _is_stream(output):
        return None
    named = [getattr(parsed, name, None) for name in PATH_ARGUMENTS]
    refuse_inputs(output, ["/dev/stdin", *words_in(named)])
    refuse_unless_report(output)
    return os.path.abspath(output)


def deliver(report: Report, parsed: argparse.Namespace, stream: IO[str] | None = None) -> int:
    """Write the report as the output flags ask, and return its exit status."""
    replaced_file(parsed)
    colour = parsed.color == "always" if parsed.output else wants_colour(stream or sys.stdout, parsed.color)
    write(render(report, parsed.format, colour), parsed.output, stream)
    for failure in report.failures:
        tell(failure)
    return report.exit_code

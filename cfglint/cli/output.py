"""Delivers a command's output."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from typing import IO

from ..inputs import refuse_inputs, refuse_unless_report, words_in
from ..report import render
from ..report.terminal import wants_colour
from ..results import Report
from ..system.streams import is_stream, tell, write

PATH_ARGUMENTS = ("paths", "path", "config", "configs", "log", "command", "settings", "baseline", "plugins", "python")


def replaced_file(parsed: argparse.Namespace) -> str | None:
    """The file that `--output` will replace, if any. Raises if the command line shows that it must be kept."""
    output: str | None = getattr(parsed, "output", None)
    if not output or is_stream(output):
        return None
    named = [getattr(parsed, name, None) for name in PATH_ARGUMENTS]
    refuse_inputs(output, ["/dev/stdin", *words_in(named)])
    refuse_unless_report(output)
    return os.path.abspath(output)


def explain_no_dry_run(report: Report, why: str) -> None:
    """For a command that turns the dry run off itself, so that the report names no flag that wasn't given."""
    report.skipped = [replace(gap, why=why) if gap.why == "--no-dry-run" else gap for gap in report.skipped]


def deliver(report: Report, parsed: argparse.Namespace, stream: IO[str] | None = None) -> int:
    """Write the report as the output flags ask, and return its exit status."""
    replaced_file(parsed)
    colour = parsed.color == "always" if parsed.output else wants_colour(stream or sys.stdout, parsed.color)
    write(render(report, parsed.format, colour), parsed.output, stream)
    for failure in report.failures:
        tell(failure)
    return report.exit_code

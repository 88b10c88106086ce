"""`cfglint explain LOG`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..errors import CfglintError
from ..explain import explain
from ..results import Report, Skipped
from ..system.text import searchable
from . import arguments as flags
from .main import COMMANDS
from .output import deliver


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="cfglint explain", description=COMMANDS["explain"], allow_abbrev=False)
    parser.add_argument("log", metavar="LOG", help="a log file, or - for standard input")
    flags.add_output_flags(parser)
    parsed = parser.parse_args(arguments)
    name = "<stdin>" if parsed.log == "-" else parsed.log
    report = Report(explain(_read(parsed.log), name))
    if not report.findings:
        report.skipped.append(Skipped(None, name, "it holds no crash that cfglint recognises", "unavailable"))
    return deliver(report, parsed)


def _read(log: str) -> str:
    try:
        content = sys.stdin.buffer.read() if log == "-" else Path(log).read_bytes()
    except OSError as error:
        raise CfglintError(f"can't read {log}: {error.strerror}") from None
    return searchable(content)

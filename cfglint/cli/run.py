"""`cfglint run [--steps N] [--timeout SECONDS] -- python SCRIPT ...`"""

from __future__ import annotations

import argparse

from ..dryrun.script import run_script
from ..engine import dry_run_rules as pages
from ..options import Options
from . import arguments as flags
from .main import COMMANDS
from .output import deliver


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cfglint run",
        usage="cfglint run [OPTIONS] -- python SCRIPT ...",
        description=COMMANDS["run"],
        allow_abbrev=False,
    )
    parser.add_argument("--steps", type=int, default=1, metavar="N", help="stop after N optimiser steps (default: 1)")
    parser.add_argument(
        "--timeout",
        "--dry-run-timeout",
        type=float,
        default=Options.dry_run_timeout,
        metavar="SECONDS",
        help="give up when no optimiser step comes for this long (default: %(default)g)",
    )
    flags.add_output_flags(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parsed = parser.parse_args(arguments)
    command = parsed.command[1:] if parsed.command[:1] == ["--"] else parsed.command
    if not command:
        parser.error("give the command after --, as in: cfglint run -- python train.py")
    if parsed.steps < 1:
        parser.error(f"--steps must be above 0, not {parsed.steps}")
    if not parsed.timeout > 0:
        parser.error(f"--timeout must be above 0, not {parsed.timeout:g}")
    report = run_script(command, parsed.steps, parsed.timeout)
    report.rule_pages = {rule.name: rule.page for rule in pages.RULES}
    return deliver(report, parsed)

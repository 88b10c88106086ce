"""`cfglint CONFIG_OR_FOLDER...`"""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from typing import Sequence

from .. import __version__
from ..config.discovery import search
from ..errors import CfglintError
from ..linter import Linter
from ..options import Options
from ..report import FORMATS
from ..results import Finding, Report
from ..system.printable import printable
from ..system.streams import write
from ..wording import near_match
from . import arguments as flags
from .main import COMMANDS
from .output import deliver, explain_no_dry_run
from .spinner import showing_progress


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *given: object, **named: object) -> None:
        from ..readers.masks.png import decoder

        write(f"cfglint {__version__} (mask decoder: {decoder()})\n")
        parser.exit()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cfglint",
        usage="cfglint [OPTIONS] CONFIG_OR_FOLDER...\n       cfglint COMMAND ...",
        description="Check a training config, its annotations and its heads, then try a batch.",
        epilog="commands:\n" + "".join(f"  {name:10}{purpose}\n" for name, purpose in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("paths", nargs="*", metavar="CONFIG_OR_FOLDER")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and the mask decoder")
    add_flags(parser)
    parsed = parser.parse_intermixed_args(arguments)
    _refuse_mistyped_command(parsed.paths)
    return check(parsed, flags.options_from(parsed, parsed.paths))


def add_flags(parser: argparse.ArgumentParser, formats: Sequence[str] = tuple(FORMATS)) -> None:
    parser.add_argument("--only-configs", action="store_true", help="pass over named files that are no configs")
    parser.add_argument("--write-baseline", action="store_true", help="accept today's findings into --baseline")
    flags.add_job_flags(parser)
    flags.add_check_flags(parser)
    flags.add_rule_flags(parser)
    _add_fix_flags(parser)
    flags.add_output_flags(parser, formats)
    flags.add_setup_flags(parser)


def check(parsed: argparse.Namespace, options: Options) -> int:
    """Makes any fixes, checks the configs and delivers the report. Returns the exit status."""
    found = search(parsed.paths, parsed.only_configs)
    if parsed.fix or parsed.diff:
        _fix(found.configs, parsed, options)
    if parsed.diff:
        options = replace(options, static=True, dry_run=False)
    report, observed = _checked(found.configs, parsed, options)
    if observed and _fix([finding.config for finding in observed if finding.config], parsed, options, observed):
        report, _ = _checked(found.configs, parsed, options)
    if parsed.diff:
        explain_no_dry_run(report, "--diff")
    report.skipped += found.skipped
    return deliver(report, parsed, sys.stderr if parsed.diff else None)


def _checked(configs: list[str], parsed: argparse.Namespace, options: Options) -> tuple[Report, list[Finding]]:
    """The report, and the findings of its dry runs that are yet to get the fix that was asked for."""
    with showing_progress(), Linter(options) as linter:
        report = linter.check(configs, named=parsed.paths)
    if not parsed.fix:
        return report, []
    from ..fixing.fixer import observed_fixes

    observed = observed_fixes(linter, report.findings)
    return report, [finding for finding in observed if finding.fix and (finding.fix.safe or parsed.unsafe_fixes)]


def _refuse_mistyped_command(paths: list[str]) -> None:
    word = paths[0] if paths and paths[0].isalpha() and not os.path.exists(paths[0]) else None
    command = word and (word if word in COMMANDS else near_match(word, COMMANDS))
    if command:
        raise CfglintError(f"there is no file or folder {word}; did you mean `cfglint {command}`?")


def _add_fix_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="make the safe fixes in each config that is named, then check it")
    add("--diff", action="store_true", help="print what --fix would change, and write nothing")
    add("--unsafe-fixes", action="store_true", help="include the fixes that choose for you")


def _fix(configs: list[str], parsed: argparse.Namespace, options: Options, observed: Sequence[Finding] = ()) -> bool:
    """Returns whether there was anything to edit."""
    from ..fixing.files import fix_files

    static = replace(options, static=True, dry_run=False)
    named = [path for path in dict.fromkeys(parsed.paths) if path in configs or os.path.isdir(path)]
    with showing_progress(), Linter(replace(static, write_baseline=False, plans=False)) as linter:
        diff, notes = fix_files(linter, named, parsed.unsafe_fixes, write=not parsed.diff, observed=observed)
    write("".join(f"{printable(note)}\n" for note in notes), stream=sys.stderr)
    if parsed.diff:
        write("".join(f"{printable(line)}\n" for line in diff.splitlines()) if sys.stdout.isatty() else diff)
    return bool(diff)

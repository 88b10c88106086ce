"""`cfglint plan CONFIG`"""

from __future__ import annotations

import argparse
from dataclasses import replace

from . import arguments as flags
from .check import add_flags, check
from .main import COMMANDS


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cfglint plan", usage="cfglint plan [OPTIONS] CONFIG...", description=COMMANDS["plan"], allow_abbrev=False
    )
    parser.add_argument("paths", nargs="+", metavar="CONFIG")
    add_flags(parser, ["text", "json", "html"])
    parsed = parser.parse_intermixed_args(arguments)
    return check(parsed, replace(flags.options_from(parsed, parsed.paths), plans=True))

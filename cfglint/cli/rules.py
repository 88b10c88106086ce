"""`cfglint rules [NAME]`"""

from __future__ import annotations

import argparse
import sys

from ..engine.plugins import load_plugins
from ..engine.selection import matching
from ..report.terminal import wants_colour
from ..system.streams import write
from . import arguments as flags
from .main import COMMANDS


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="cfglint rules", description=COMMANDS["rules"])
    parser.add_argument("name", nargs="?", metavar="NAME")
    flags.add_setup_flags(parser)
    parsed = parser.parse_args(arguments)
    rules = load_plugins(flags.options_from(parsed, []).plugins).rules
    if parsed.name is None:
        column = max(map(len, rules)) + 2
        write("".join(f"{name:{column}}{rules[name].summary}\n" for name in sorted(rules)))
        return 0
    pages = "\n".join(f"# {name}\n\n{rules[name].page}\n" for name in sorted(matching([parsed.name], rules)))
    if wants_colour(sys.stdout):
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(pages))
    else:
        write(pages)
    return 0

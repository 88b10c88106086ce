"""`cfglint template NAME`"""

from __future__ import annotations

import argparse
from pathlib import Path

from ..system.streams import write

FOLDER = Path(__file__).parents[1] / "cluster" / "templates"
NAMES = ("cfglint_hook.py", "cli_filter.lua")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cfglint template", description="Print the mmengine hook, or the filter for Slurm's sbatch."
    )
    parser.add_argument("name", choices=NAMES)
    write((FOLDER / parser.parse_args(arguments).name).read_text(encoding="utf-8"))
    return 0

"""Compares two sizes of each project. Exits 1 if processor time or memory grows faster than the data.

The sizes take turns, and each figure is the median of its rounds. Start-up is the same at every size, and would hide a
steep curve, so it is measured on the smallest project that make_data.py writes, and is taken off.
"""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from measure import cfglint, measure, program, training_python

# Measurements of one command differ by about this much.
NOISE = 1.1
# The rest stays on, so that the noise in start-up can't be taken for growth of the little that the small size adds.
SHARE_OF_START_UP_TAKEN_OFF = 0.8
LEAST_RATIO = 2


class Cost(NamedTuple):
    first_seconds: float
    cached_seconds: float
    megabytes: float


def command_for(folder: Path, python: str) -> list[str]:
    if (folder / "config.py").exists():
        return cfglint(python, "config.py")
    return [*program(), *json.loads((folder / "arguments.json").read_text()), "--format", "json"]


def cost_of(folder: Path, python: str, source_index: Path) -> Cost:
    """A first run and a second, from a cache that holds only the index of the frameworks' source."""
    command = command_for(folder, python)
    with tempfile.TemporaryDirectory() as scratch:
        cache = str(shutil.copytree(source_index, Path(scratch, "cache")))
        first, cached = measure(command, folder, cache), measure(command, folder, cache)
    if first.status or first.report["findings"] != cached.report["findings"]:
        raise SystemExit(f"{folder}: exit {first.status}, or the cached run reports something else")
    return Cost(first.cpu_seconds, cached.cpu_seconds, first.megabytes)


def median_costs(folders: Sequence[Path], python: str, rounds: int) -> list[Cost]:
    with tempfile.TemporaryDirectory() as source_index:
        if (folders[0] / "config.py").exists():
            measure(cfglint(python, "config.py", "--no-data"), folders[0], source_index)
        turns = [[cost_of(folder, python, Path(source_index)) for folder in folders] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*turns)]


def growth(start_up: float, small: float, large: float) -> float:
    fixed = SHARE_OF_START_UP_TAKEN_OFF * min(start_up, small)
    return (large - fixed) / (small - fixed)


def steep_figures(name: str, small: Path, large: Path, python: str, rounds: int) -> list[str]:
    """Print one project's growth, and return the figures that grow faster than its data."""
    few, many = (json.loads((size / name / "counts.json").read_text())[0] for size in (small, large))
    if many < LEAST_RATIO * few:
        raise SystemExit(f"{large / name} must have at least {LEAST_RATIO} times the images of {small / name}")
    with tempfile.TemporaryDirectory() as least:
        maker = [sys.executable, str(Path(__file__).with_name("make_data.py"))]
        subprocess.run([*maker, least, "--scale", "0", "--only", name], check=True)
        costs = median_costs([Path(size, name) for size in (least, small, large)], python, rounds)
    print(f"{name}: data {many / few:.1f}x")
    steep = []
    for (kind, unit), figures in zip([("first run", "s"), ("cached", "s"), ("memory", "MB")], zip(*costs)):
        times = growth(*figures)
        print(f"  {kind}: {times:.1f}x; " + "start-up {:.2f}, small {:.2f}, large {:.2f} ".format(*figures) + unit)
        if times > NOISE * many / few:
            steep.append(f"{name} {kind} {times:.1f}x")
    return steep


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path, help="an output of make_data.py")
    parser.add_argument("large", type=Path, help="another, at a larger scale")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the projects (default: all that both have)")
    parser.add_argument("--rounds", type=int, default=3, help="take the median of this many (default: 3)")
    options = parser.parse_args()
    in_small, in_large = (
        {file.parent.name for file in size.glob("*/counts.json")} for size in (options.small, options.large)
    )
    names = options.only or sorted(in_small & in_large)
    if not names or not set(names) <= in_small & in_large:
        parser.error(f"the projects that both folders have are: {', '.join(sorted(in_small & in_large)) or 'none'}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    python, steep = training_python(), []
    for name in names:
        steep += steep_figures(name, options.small, options.large, python, options.rounds)
        sys.stdout.flush()
    print(f"faster than the data: {'; '.join(steep)}" if steep else "everything grows linearly")
    return bool(steep)


if __name__ == "__main__":
    sys.exit(main())

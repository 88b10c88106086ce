"""Times cfglint beside what people use today, whole process against whole process.

Exits 1 if a ratio misses its target.
"""

from __future__ import annotations

import argparse
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Callable

from measure import training_python
from races import Ratio, Track, loaders, own, slow_disk, zoo

RACES: dict[str, Callable[[Track], list[Ratio]]] = {
    **{name: partial(loaders.race, rival) for name, rival in loaders.RIVALS.items()},
    **{name: partial(slow_disk.race, project) for name, project in slow_disk.PROJECTS.items()},
    "classes": own.race_classes,
    "second-check": own.race_second_check,
    "stock": loaders.race_stock,
    "dry-run": zoo.race,
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the output of make_data.py")
    parser.add_argument("--only", nargs="+", choices=RACES, default=RACES, help="the races (default: all)")
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many runs (default: 1)")
    parser.add_argument(
        "--hotcoco", metavar="PYTHON", default=sys.executable, help="an interpreter that has hotcoco (default: this)"
    )
    parser.add_argument("--release", metavar="COMMAND", type=shlex.split, help="for dry-run: the cfglint of f64ec3f")
    parser.add_argument("--models", type=int, default=16, help="for dry-run: how many to draw (default: 16)")
    parser.add_argument("--seed", type=int, default=1, help="for dry-run: decides which (default: 1)")
    options = vars(parser.parse_args())
    names, missed = options.pop("only"), []
    if "dry-run" in names and not options["release"]:
        parser.error("the race dry-run needs --release; or name others with --only")
    track = Track(python=training_python(), **options)
    for name in names:
        print(name, flush=True)
        for ratio in RACES[name](track):
            print(f"  {ratio}", flush=True)
            missed += [] if ratio.is_met else [f"{name}, {ratio}"]
    print("\n".join(missed) or "every target met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

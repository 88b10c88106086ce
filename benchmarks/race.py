"""Times cfglint beside what people use today, whole process against whole process.

Exits 1 if a ratio misses its target.
"""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Callable

from measure import training_python
from races import Ratio, Track, loaders, own, slow_disk

RACES: dict[str, Callable[[Track], list[Ratio]]] = {
    **{name: partial(loaders.race, rival) for name, rival in loaders.RIVALS.items()},
    **{name: partial(slow_disk.race, project) for name, project in slow_disk.PROJECTS.items()},
    "classes": own.race_classes,
    "second-check": own.race_second_check,
    "stock": loaders.race_stock,
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the output of make_data.py")
    parser.add_argument("--only", nargs="+", choices=RACES, default=RACES, help="the races (default: all)")
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many runs (default: 1)")
    parser.add_argument(
        "--hotcoco", metavar="PYTHON", default=sys.executable, help="an interpreter that has hotcoco (default: this)"
    )
    options = parser.parse_args()
    track, missed = Track(options.data, options.rounds, training_python(), options.hotcoco), []
    for name in options.only:
        print(name, flush=True)
        for ratio in RACES[name](track):
            print(f"  {ratio}", flush=True)
            missed += [] if ratio.is_met else [f"{name}, {ratio}"]
    print("\n".join(missed) or "every target met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

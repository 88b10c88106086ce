"""Times cfglint's static checks beside what people use today, whole process against whole process.

Exits 1 if a ratio misses its target. The race `stock` is over mmdet's own configs, and needs no data.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence

from measure import PROJECTS, Run, cfglint, first_and_cached, measure, median, training_python

BUILD_DATASET = """
from mmengine import Config
from mmengine.registry import DATASETS, init_default_scope
config = Config.fromfile("config.py")
init_default_scope(config.default_scope)
DATASETS.build(config.train_dataloader.dataset)
"""
UNIQUE_VALUES = """
import glob, cv2, numpy
for path in glob.glob("data/labels/*.png"):
    numpy.unique(cv2.imread(path, cv2.IMREAD_UNCHANGED), return_counts=True)
"""
LOAD_COCO = 'from {} import COCO; COCO("data/train.json")'
LOAD_CONFIGS = """
import contextlib, sys
from mmengine import Config
for file in sys.argv[1:]:
    with contextlib.suppress(Exception):
        Config.fromfile(file, import_custom_modules=False)
"""
RACES = {  # The baseline's name, its code, and how many times better cfglint must be.
    "coco": ("pycocotools load", LOAD_COCO.format("pycocotools.coco"), {"first": 5, "cached": 15, "memory": 8}),
    "masks": ("cv2.imread + numpy.unique", UNIQUE_VALUES, {"first": 20, "cached": 50}),
    "voc": ("mmdet dataset build", BUILD_DATASET, {"first": 3}),
    "list": ("mmpretrain dataset build", BUILD_DATASET, {"first": 3}),
}
STOCK_CEILING = 1.5


def rival(name: str, runs: Sequence[Run]) -> Run:
    run = median(runs)
    if run.status:
        raise SystemExit(f"{name} failed, with exit {run.status}")
    print(f"  {name}: {run.seconds:.2f} s, {run.megabytes} MB")
    return run


def race(name: str, python: str, options: argparse.Namespace) -> list[str]:
    """Print one race and return the targets that it missed. The sides take turns, as a machine's speed drifts."""
    (baseline, code, targets), folder = RACES[name], options.data / name
    turns = [(*first_and_cached(python, folder), measure([python, "-c", code], folder)) for _ in range(options.rounds)]
    firsts, repeats, baselines = zip(*turns)
    first, cached = median(firsts), median(repeats)
    print(f"  cfglint: {first.seconds:.2f} s, {first.megabytes} MB; cached {cached.seconds:.2f} s")
    theirs = rival(baseline, baselines)
    if name == "coco" and options.hotcoco:
        command = [options.hotcoco, "-c", LOAD_COCO.format("hotcoco")]
        rival("hotcoco load", [measure(command, folder) for _ in range(options.rounds)])
    print("  first run, by round: " + ", ".join(f"{other.seconds / ours.seconds:.1f}x" for ours, _, other in turns))
    ratios = {
        "first": theirs.seconds / first.seconds,
        "cached": theirs.seconds / cached.seconds,
        "memory": theirs.megabytes / first.megabytes,
    }
    print(f"  against {baseline}: " + ", ".join(f"{kind} {ratio:.1f}x" for kind, ratio in ratios.items()))
    return [f"{name} {kind} {ratios[kind]:.1f}x < {goal}x" for kind, goal in targets.items() if ratios[kind] < goal]


def race_stock(python: str, rounds: int) -> list[str]:
    """Both sides get the configs that cfglint finds in the tree, and cfglint starts with an empty cache."""
    where = "import importlib.util as u; print(u.find_spec('mmdet').submodule_search_locations[0])"
    folder, runs = Path(subprocess.check_output([python, "-c", where], text=True).strip(), ".mim"), []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(measure(cfglint(python, "configs", "--no-data"), folder, cache))
    ours = median(runs)
    files = sorted({entry["config"] for part in ("findings", "skipped") for entry in ours.report[part]})
    print(f"  cfglint, {len(files)} configs: {ours.seconds:.2f} s, {ours.megabytes} MB")
    theirs = rival("mmengine load", [measure([python, "-c", LOAD_CONFIGS, *files], folder) for _ in range(rounds)])
    ratio = ours.seconds / theirs.seconds
    print(f"  {ratio:.2f} times mmengine's time")
    return [f"stock {ratio:.2f}x > {STOCK_CEILING}x"] if ratio > STOCK_CEILING else []


def main() -> bool:
    races = [*PROJECTS, "stock"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the output of make_data.py")
    parser.add_argument("--only", nargs="+", choices=races, default=races, help="the races (default: all)")
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many runs (default: 1)")
    parser.add_argument("--hotcoco", metavar="PYTHON", help="an interpreter that has hotcoco, to time that too")
    options = parser.parse_args()
    python, missed = training_python(), []
    for name in options.only:
        print(name, flush=True)
        missed += race_stock(python, options.rounds) if name == "stock" else race(name, python, options)
    print("; ".join(missed) or "every target met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

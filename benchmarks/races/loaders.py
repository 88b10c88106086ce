"""The static checks, beside what people use today to load the same data."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import cfglint, first_and_cached, measure

from . import Ratio, Track, typical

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
STOCK_CEILING = 1.5


class Rival(NamedTuple):
    """`targets` says how many times better cfglint must be."""

    project: str
    name: str
    code: str
    targets: dict[str, float]


RIVALS = {
    "coco": Rival("coco", "pycocotools", LOAD_COCO.format("pycocotools.coco"), {"first": 5, "cached": 15, "memory": 8}),
    "hotcoco": Rival("coco", "hotcoco", LOAD_COCO.format("hotcoco"), {"first": 1, "memory": 3}),
    "masks": Rival("masks", "cv2.imread and numpy.unique", UNIQUE_VALUES, {"first": 20, "cached": 50}),
    "voc": Rival("voc", "mmdet", BUILD_DATASET, {"first": 3}),
    "list": Rival("list", "mmpretrain", BUILD_DATASET, {"first": 3, "first, in the worst round": 3}),
}


def race(rival: Rival, track: Track) -> list[Ratio]:
    """The sides take turns, as a machine's speed drifts."""
    folder = track.data / rival.project
    command = [track.hotcoco if rival.name == "hotcoco" else track.python, "-c", rival.code]
    turns = [(*first_and_cached(track.python, folder), measure(command, folder)) for _ in range(track.rounds)]
    first, cached, theirs = map(typical, ["first run", "cached", rival.name], zip(*turns))
    by_round = [other.seconds / ours.seconds for ours, _, other in turns]
    print("  first run, by round: " + ", ".join(f"{ratio:.2f}x" for ratio in by_round))
    ratios = {
        "first": theirs.seconds / first.seconds,
        "first, in the worst round": min(by_round),
        "cached": theirs.seconds / cached.seconds,
        "memory": theirs.megabytes / first.megabytes,
    }
    return [Ratio(kind, ratios[kind], at_least=target) for kind, target in rival.targets.items()]


def race_stock(track: Track) -> list[Ratio]:
    """Both sides get the configs that cfglint finds in mmdet's tree, and cfglint starts with an empty cache."""
    where = "import importlib.util as u; print(u.find_spec('mmdet').submodule_search_locations[0])"
    folder, turns = Path(subprocess.check_output([track.python, "-c", where], text=True).strip(), ".mim"), []
    for _ in range(track.rounds):
        with tempfile.TemporaryDirectory() as cache:
            run = measure(cfglint(track.python, "configs", "--no-data"), folder, cache)
        files = sorted({entry["config"] for part in ("findings", "skipped") for entry in run.report[part]})
        turns.append((run, measure([track.python, "-c", LOAD_CONFIGS, *files], folder)))
    ours = typical(f"{len(files)} configs", [run for run, _ in turns], statuses=(0, 1))
    theirs = typical("mmengine", [run for _, run in turns])
    return [Ratio("time", ours.seconds / theirs.seconds, at_most=STOCK_CEILING)]

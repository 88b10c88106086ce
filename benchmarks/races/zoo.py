"""The whole default command on stock models, on one thread, beside the release."""

from __future__ import annotations

import json
import random
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from measure import measure, program, training_python

from . import Ratio, Track
from .zoo_data import make_zoo_data

PACKAGES = {  # The stack, the package, and what the name of a config for the generated data has in it.
    "mmdet3": ("mm3", "mmdet", "coco.py"),
    "mmseg1": ("mm3", "mmseg", "cityscapes"),
    "mmyolo": ("mm3", "mmyolo", "coco.py"),
    "mmdet2": ("mm2", "mmdet", "coco.py"),
    "mmseg0": ("mm2", "mmseg", "cityscapes"),
}
OF_OTHER_DATA = re.compile("panoptic|openimages|lvis|semi|o365|obj365|dota|keypoint|pose")
FIND_PACKAGE = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]).origin)"
PRINT_CLASSES = "import json, mmdet.datasets as d; print(json.dumps(d.CocoDataset.METAINFO['classes']))"
SLOW_FAMILIES = ("mmseg1/unet", "mmdet3/hrnet", "mmdet3/ddod")
SHARE_OF_MEDIAN, SHARE_OF_WORST = 1 / 2, 1 / 4


class Model(NamedTuple):
    """`family` is a package and a folder of its configs, as `mmdet3/ddod`."""

    family: str
    config: Path
    python: str


class Pair(NamedTuple):
    """Each side's seconds; None where its dry run didn't pass."""

    model: Model
    ours: float | None
    theirs: float | None


def stock_models(seed: int) -> list[Model]:
    """One config from each family."""
    rng, models = random.Random(seed), []
    for name, (stack, package, mark) in PACKAGES.items():
        python = training_python(stack)
        origin = subprocess.check_output([python, "-c", FIND_PACKAGE, package], text=True).strip()
        for folder in sorted((Path(origin).parent / ".mim/configs").iterdir()):
            configs = [path for path in sorted(folder.glob("*.py")) if mark in path.name]
            configs = [path for path in configs if not OF_OTHER_DATA.search(path.name)]
            if configs and folder.name not in ("_base_", "common"):
                models.append(Model(f"{name}/{folder.name}", rng.choice(configs), python))
    return models


def seconds_to_pass(cfglint: Sequence[str], model: Model, home: Path, cache: Path) -> float | None:
    """A static check fills the cache first. No dry run of this config is in it, so none is remembered."""
    command = ["env", "OMP_NUM_THREADS=1", *cfglint, str(model.config), "--python", model.python, "--format", "json"]
    measure([*command, "--no-dry-run"], home, str(cache))
    run = measure([*command, "--device", "cpu"], home, str(cache))
    has_passed = not run.status and [dry_run["status"] for dry_run in run.report["dry_runs"]] == ["passed"]
    return run.seconds if has_passed else None


def race(track: Track) -> list[Ratio]:
    """The sides take turns. The median is of the drawn models, and the worst of those and the ones known to be slow."""
    models = stock_models(track.seed)
    drawn = random.Random(track.seed).sample(models, min(track.models, len(models)))
    slow = [model for model in models if model.family in SLOW_FAMILIES and model not in drawn]
    pairs = []
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "project")
        make_zoo_data(home, json.loads(subprocess.check_output([track.python, "-c", PRINT_CLASSES])))
        for model in [*drawn, *slow]:
            ours = seconds_to_pass(program(), model, home, Path(folder, "ours"))
            theirs = seconds_to_pass(track.release, model, home, Path(folder, "theirs"))
            pairs.append(Pair(model, ours, theirs))
            print(f"  {model.family} {model.config.name}: {_shown(ours)}, against {_shown(theirs)}", flush=True)
    if lost := [pair.model.config.name for pair in pairs if pair.theirs and not pair.ours]:
        raise SystemExit(f"these pass only in the release: {', '.join(lost)}")
    return [
        Ratio("median", _share("median", statistics.median, pairs[: len(drawn)]), at_most=SHARE_OF_MEDIAN),
        Ratio("worst", _share("worst", max, pairs), at_most=SHARE_OF_WORST),
    ]


def _shown(seconds: float | None) -> str:
    return "no pass" if seconds is None else f"{seconds:.1f} s"


def _share(name: str, pick: Callable[[Sequence[float]], float], pairs: Sequence[Pair]) -> float:
    both = [(pair.ours, pair.theirs) for pair in pairs if pair.ours and pair.theirs]
    if not both:
        raise SystemExit("no model passed on both sides")
    ours, theirs = map(pick, zip(*both))
    print(f"  {name} of the {len(both)} that pass on both sides: {ours:.1f} s, against {theirs:.1f} s")
    return ours / theirs

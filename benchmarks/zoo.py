"""Times the whole default command on stock models, on one thread, beside another cfglint.

Exits 1 unless this one takes half the other's median and a quarter of its worst, and passes every model that it does.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from measure import measure, program, training_python
from zoo_data import make_zoo_data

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


def draw(names: Sequence[str], seed: int, count: int | None) -> list[Model]:
    """One config from each of `count` families. A name is a package or a family."""
    rng, models = random.Random(seed), []
    for name, (stack, package, mark) in PACKAGES.items():
        python = training_python(stack)
        origin = subprocess.check_output([python, "-c", FIND_PACKAGE, package], text=True).strip()
        for folder in sorted((Path(origin).parent / ".mim/configs").iterdir()):
            configs = [path for path in sorted(folder.glob("*.py")) if mark in path.name]
            configs = [path for path in configs if not OF_OTHER_DATA.search(path.name)]
            if configs and folder.name not in ("_base_", "common"):
                models.append(Model(f"{name}/{folder.name}", rng.choice(configs), python))
    unknown = set(names) - {*PACKAGES, *(model.family for model in models)}
    if unknown:
        raise SystemExit(f"no such package or family: {', '.join(sorted(unknown))}")
    named = [one for one in models if not names or one.family in names or one.family.partition("/")[0] in names]
    return rng.sample(named, min(count or len(named), len(named)))


def seconds_to_pass(cfglint: Sequence[str], model: Model, home: Path, cache: Path) -> float | None:
    """A static check fills the cache first. No dry run of this config is in it, so none is remembered."""
    command = ["env", "OMP_NUM_THREADS=1", *cfglint, str(model.config), "--python", model.python, "--format", "json"]
    measure([*command, "--no-dry-run"], home, str(cache))
    run = measure([*command, "--device", "cpu"], home, str(cache))
    has_passed = not run.status and [dry_run["status"] for dry_run in run.report["dry_runs"]] == ["passed"]
    return run.seconds if has_passed else None


def race_zoo(against: Sequence[str], names: Sequence[str] = (), seed: int = 0, count: int | None = None) -> list[Pair]:
    """Prints each pair as it comes. The sides take turns, as a machine's speed drifts."""
    models, pairs = draw(names, seed, count), []
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "project")
        make_zoo_data(home, json.loads(subprocess.check_output([training_python(), "-c", PRINT_CLASSES])))
        for model in models:
            ours = seconds_to_pass(program(), model, home, Path(folder, "ours"))
            theirs = seconds_to_pass(against, model, home, Path(folder, "theirs"))
            pairs.append(Pair(model, ours, theirs))
            print(f"  {model.family} {model.config.name}: {_shown(ours)}, against {_shown(theirs)}", flush=True)
    return pairs


def _shown(seconds: float | None) -> str:
    return "no pass" if seconds is None else f"{seconds:.1f} s"


def missed_targets(pairs: Sequence[Pair]) -> list[str]:
    """Prints the median and the worst of the models that pass on both sides."""
    missed = [f"{pair.model.config.name} no longer passes" for pair in pairs if pair.theirs and not pair.ours]
    both = [(pair.ours, pair.theirs) for pair in pairs if pair.ours and pair.theirs]
    if not both:
        return [*missed, "no model passed on both sides"]
    for name, pick, share in (("median", statistics.median, SHARE_OF_MEDIAN), ("worst", max, SHARE_OF_WORST)):
        ours, theirs = map(pick, zip(*both))
        line = f"{name} of {len(both)}: {ours:.1f} s against {theirs:.1f} s, or {ours / theirs:.2f} (target {share})"
        print(f"  {line}")
        missed += [line] if ours > share * theirs else []
    return missed


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"families, as mmdet3/ddod, or {', '.join(PACKAGES)} (default: all)")
    parser.add_argument("--against", metavar="COMMAND", type=shlex.split, required=True, help="the other cfglint")
    parser.add_argument("--seed", type=int, default=0, help="decides the families and their configs (default: 0)")
    parser.add_argument("--count", type=int, help="draw this many families (default: all)")
    options = parser.parse_args()
    missed = missed_targets(race_zoo(options.against, options.names, options.seed, options.count))
    print("\n".join(missed) or "every target met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

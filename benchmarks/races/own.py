"""cfglint beside itself: with ten times the classes, and on a job that it has checked before."""

from __future__ import annotations

import tempfile
from pathlib import Path

from make_data import make
from measure import cfglint, first_and_cached, measure

from . import Ratio, Track, typical

REPOSITORY = Path(__file__).resolve().parents[2]
FEWER = 10
SECOND_CHECK_CEILING = 3


def race_classes(track: Track) -> list[Ratio]:
    with tempfile.TemporaryDirectory() as small:
        make("classes", Path(small), 1 / FEWER)
        folders = [Path(small), track.data / "classes"]
        turns = [[first_and_cached(track.python, folder)[0] for folder in folders] for _ in range(track.rounds)]
    few, many = map(typical, ["a tenth of the classes", "all the classes"], zip(*turns))
    return [Ratio("time", many.seconds / few.seconds, at_most=FEWER)]


def race_second_check(track: Track) -> list[Ratio]:
    """The whole default command on the sample Cascade R-CNN, twice, beside its static checks from the cache."""
    static = cfglint(track.python, "sample_configs/cascade_rcnn.py")
    whole = [word for word in static if word != "--no-dry-run"]
    turns = []
    for _ in range(track.rounds):
        with tempfile.TemporaryDirectory() as cache:
            measure(static, REPOSITORY, cache)
            turns.append([measure(command, REPOSITORY, cache) for command in (whole, whole, static)])
    first, second, alone = map(typical, ["first check", "second check", "static checks"], zip(*turns))
    if not first.report["verdict"] == second.report["verdict"] == "passed":
        raise SystemExit("the sample didn't pass")
    return [Ratio("second check", second.seconds / alone.seconds, at_most=SECOND_CHECK_CEILING)]

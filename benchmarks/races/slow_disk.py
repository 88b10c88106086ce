"""The static checks on a disk where each file takes 1 ms, beside one reader that only opens each file."""

from __future__ import annotations

import os
import struct
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Iterator, NamedTuple

from measure import Run, cfglint, measure

from . import Ratio, Track, typical

PROJECTS = {"slow-coco": "coco", "slow-masks": "tiles", "slow-voc": "voc", "slow-list": "list"}
SLOWED = (".jpg", ".JPEG", ".png", ".xml")
SPEED_UP, MOST_IN_FLIGHT = 20, 128
# One reader takes minutes over a whole project, and the same time for each file.
FILES_TIMED = 2000
ONE_READER = """
import os, sys, time
start = time.monotonic()
for file in sys.argv[1:]:
    os.close(os.open(file, os.O_RDONLY))
print(time.monotonic() - start)
"""
COUNTS = struct.Struct("3q")


class Visit(NamedTuple):
    run: Run
    trips: int
    most_in_flight: int


class SlowDisk:
    """Runs commands with slow_disk.c preloaded. `scratch` is a folder for its files."""

    def __init__(self, scratch: Path) -> None:
        self._library, self._counts = scratch / "slow_disk.so", scratch / "counts"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", self._library, "-ldl"], check=True)

    def visit(self, command: list[str], folder: Path, cache: str = "") -> Visit:
        self._counts.write_bytes(bytes(COUNTS.size))
        run = measure(
            ["env", f"LD_PRELOAD={self._library}", f"SLOW_DISK_COUNTS={self._counts}", *command], folder, cache
        )
        trips, _, most_in_flight = COUNTS.unpack(self._counts.read_bytes())
        return Visit(run, trips, most_in_flight)

    def first_and_cached(self, python: str, folder: Path) -> tuple[Visit, Visit]:
        """Each must report what a run on the quick disk does."""
        command = cfglint(python, "config.py")
        expected = measure([*command, "--no-cache"], folder).report
        with tempfile.TemporaryDirectory() as cache:
            measure([*command, "--no-data"], folder, cache)
            first, cached = self.visit(command, folder, cache), self.visit(command, folder, cache)
        if not first.run.report == cached.run.report == expected:
            raise SystemExit(f"{folder}: the slow disk changes the report")
        return first, cached


def slowed_files(folder: Path) -> Iterator[str]:
    """Not as a list, since a child's peak memory starts at this process's."""
    return (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names if name.endswith(SLOWED))


def race(project: str, track: Track) -> list[Ratio]:
    folder = (track.data / project).resolve()
    files = sum(1 for _ in slowed_files(folder))
    sample, turns, alone = list(islice(slowed_files(folder), FILES_TIMED)), [], []
    with tempfile.TemporaryDirectory() as scratch:
        disk = SlowDisk(Path(scratch))
        for _ in range(track.rounds):
            turns.append(disk.first_and_cached(track.python, folder))
            seconds = float(disk.visit([sys.executable, "-c", ONE_READER, *sample], folder).run.stdout)
            alone.append(seconds * files / len(sample))
    one_reader = sorted(alone)[len(alone) // 2]
    print(f"  one reader of {files:,} files: {one_reader:.1f} s")
    ratios = []
    for name, visits in zip(["first run", "cached"], zip(*turns)):
        run = typical(name, [visit.run for visit in visits])
        print(f"    {max(visit.trips for visit in visits) / files:.2f} round trips a file")
        ratios.append(Ratio(name, one_reader / run.seconds, at_least=SPEED_UP))
    most_in_flight = max(visit.most_in_flight for turn in turns for visit in turn)
    return [*ratios, Ratio("operations in flight, against the cap", most_in_flight / MOST_IN_FLIGHT, at_most=1)]

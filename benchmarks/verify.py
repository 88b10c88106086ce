"""Checks that speed hides nothing: the counts are those generated, and one bad last record is always found.

The record is spoilt in place, keeping its file's size and modification time, and is put back afterwards.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator

from measure import PROJECTS, cfglint, measure, training_python
from PIL import Image

SETTLING_SECONDS = 2.1  # cfglint caches no file that is younger.
TAIL = 1 << 16
# The generated images are blank, and the boxes are drawn from a few thousand.
TRUE_OF_THE_DATA = "image-blank,box-repeated"


def _last_replaced(pattern: bytes, byte: bytes, text: bytes) -> bytes:
    start, end = list(re.finditer(pattern, text))[-1].span(1)
    return text[:start] + byte * (end - start) + text[end:]


def spoilt(name: str, data: Path) -> tuple[Path, bytes]:
    """The file that holds a project's last record, and a new end for it."""
    if name == "masks":
        file, encoded = max((data / "labels").iterdir()), io.BytesIO()
        with Image.open(file) as mask:
            blank = Image.new("L", mask.size)
        blank.putpixel((blank.width - 1, blank.height - 1), 19)
        blank.save(encoded, "PNG")
        return file, encoded.getvalue().ljust(file.stat().st_size, b"\0")
    file, pattern, byte = {
        "coco": (data / "train.json", rb'"(bbox)"', b"x"),
        "voc": (max(data.glob("VOC2007/Annotations/*"), default=data), rb"<ymax>(\d+)<", b"x"),
        "list": (data / "train.txt", rb" (\d)\d\d\n", b"-"),
    }[name]
    with open(file, "rb") as stream:
        stream.seek(max(0, file.stat().st_size - TAIL))
        return file, _last_replaced(pattern, byte, stream.read())


def swap_end(file: Path, end: bytes) -> bytes:
    before = file.stat()
    with open(file, "r+b") as stream:
        original = os.pread(stream.fileno(), len(end), before.st_size - len(end))
        os.pwrite(stream.fileno(), end, before.st_size - len(end))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    return original


@contextlib.contextmanager
def spoiling(name: str, folder: Path) -> Iterator[None]:
    file, end = spoilt(name, folder / "data")
    original = swap_end(file, end)
    try:
        yield
    finally:
        swap_end(file, original)


def kill_mid_scan(command: list[str], folder: Path, cache: str) -> None:
    """Kill a run as soon as it has cached some of the data."""
    environment = {**os.environ, "CFGLINT_CACHE_DIR": cache}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None and not any(Path(cache).glob("*/files-*")):
            time.sleep(0.002)
        run.kill()


def trials(command: list[str], folder: Path, crowd: int) -> Iterator[tuple[str, Any]]:
    """The report of a run under each hardship."""
    with tempfile.TemporaryDirectory() as cache:
        kill_mid_scan(command, folder, cache)
        yield "after a kill", measure(command, folder, cache).report
        yield "cached", measure(command, folder, cache).report
        for entry in Path(cache).glob("*/*"):
            os.truncate(entry, entry.stat().st_size // 2)
        yield "with a truncated cache", measure(command, folder, cache).report
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(crowd) as pool:
        for run in pool.map(lambda _: measure(command, folder, cache), range(crowd)):
            yield f"as one of {crowd} at once", run.report


def verify(name: str, folder: Path, python: str, crowd: int = 8) -> str:
    """The finding on the bad record. Raises AssertionError if any run is wrong."""
    command = cfglint(python, "config.py", "--ignore", TRUE_OF_THE_DATA)
    with tempfile.TemporaryDirectory() as cache:
        clean = measure(command, folder, cache).report
        (split,) = clean["checked"][0]["splits"]
        assert clean["findings"] == [], clean["findings"]
        assert [split["images"] + split["left_out"], split["annotations"]] == json.loads(
            (folder / "counts.json").read_text()
        ), split
        with spoiling(name, folder):
            found = measure(command, folder, cache).report
            assert [finding["severity"] for finding in found["findings"]] == ["error"], found["findings"]
            first = measure([*command, "--no-cache"], folder).report
            assert first == found, f"a first run reports {first['findings']}"
            time.sleep(SETTLING_SECONDS)
            for hardship, report in trials(command, folder, crowd):
                assert report == found, f"a run {hardship} reports {report['findings']}"
    return str(found["findings"][0]["message"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the output of make_data.py")
    parser.add_argument("--only", nargs="+", choices=PROJECTS, default=PROJECTS, help="the projects (default: all)")
    options = parser.parse_args()
    for project in options.only:
        print(f"{project}: {verify(project, options.data / project, training_python())}", flush=True)

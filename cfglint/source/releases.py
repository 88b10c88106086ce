"""The packages that the catalogue lists, and the era of each of their major versions."""

from __future__ import annotations

import json
import os
from pathlib import Path

CATALOGUE = os.path.join(os.path.dirname(__file__), "catalogue")
ERAS_FILE = Path(CATALOGUE, "eras.json")
# The major version of each package in each era: 2019, mmcv 1.x, and mmengine.
MAJORS: dict[int, dict[str, int]] = {int(era): majors for era, majors in json.loads(ERAS_FILE.read_bytes()).items()}
LIBRARIES = ("mmengine", "mmcv")
# In the file's order, newest era first. Where several have a type, advice names the first.
PACKAGES = dict.fromkeys(name for era in sorted(MAJORS, reverse=True) for name in MAJORS[era])
FRAMEWORKS = tuple(name for name in PACKAGES if name not in LIBRARIES)


def era_of(package: str, version: str | None) -> int | None:
    """The era that a release of a package belongs to; None if the package or the version is unknown."""
    major = (version or "").partition(".")[0]
    if not major.isdigit():
        return None
    eras = [era for era, majors in MAJORS.items() if package in majors]
    return max((era for era in eras if MAJORS[era][package] <= int(major)), default=min(eras, default=None))


def fingerprints_file(package: str) -> str:
    return os.path.join(CATALOGUE, f"{package}.fingerprints")

"""Rebuilds the catalogue from unpacked releases: `python scripts/make_catalogue.py [--era N] PACKAGE_FOLDER...`

The folders are those in the site-packages of `scripts/stacks.sh`, and `mmdet/` in the source release of mmdet 0.6.2.
A package or major version that is new to the catalogue needs `--era`.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import sys
from pathlib import Path

import msgspec

from cfglint.source.outline import PackageOutline
from cfglint.source.packages import catalogue_file, outline_package
from cfglint.source.releases import ERAS_FILE, MAJORS, era_of
from cfglint.system.store import Store


def add(folder: Path, era: int | None) -> None:
    source = (folder / "version.py").read_text()
    stated = re.search(r"""^(?:short_version|__version__) = ['"]((\d+)\.[^'"]+)""", source, re.MULTILINE)
    if not stated:
        sys.exit(f"{folder} states no version")
    if era:
        MAJORS[era][folder.name] = int(stated[2])
        ERAS_FILE.write_text(json.dumps(MAJORS, indent=2) + "\n")
    era = era_of(folder.name, stated[1])
    if not era:
        sys.exit(f"{folder.name} is new to the catalogue; give its --era")
    outline = PackageOutline(stated[1], outline_package(str(folder), folder.name, Store(enabled=False)))
    file = Path(catalogue_file(folder.name, MAJORS[era][folder.name]))
    file.write_bytes(gzip.compress(msgspec.json.encode(outline), mtime=0))
    print(f"{file.name}: {folder.name} {stated[1]}, {len(outline.modules)} modules")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--era", type=int, choices=sorted(MAJORS), help="3 for mmengine, 2 for mmcv 1.x, 1 for 2019")
    parser.add_argument("folders", nargs="+", type=Path)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        add(folder, arguments.era)

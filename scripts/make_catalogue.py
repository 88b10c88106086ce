"""Rebuilds the catalogue from unpacked releases: `python scripts/make_catalogue.py PACKAGE_FOLDER...`

The folders are those in the site-packages of `scripts/stacks.sh`, and `mmdet/` in the source release of mmdet 0.6.2.
"""

from __future__ import annotations

import gzip
import re
import sys
from pathlib import Path

import msgspec

from cfglint.source.index import MAJORS, era_of
from cfglint.source.outline import PackageOutline
from cfglint.source.packages import catalogue_file, outline_package
from cfglint.system.store import Store


def add(folder: Path) -> None:
    stated = re.search(
        r"^(?:short_version|__version__) = '([\d.]+)'", (folder / "version.py").read_text(), re.MULTILINE
    )
    assert stated, f"{folder} states no version"
    era = era_of(folder.name, stated[1])
    assert era, f"cfglint doesn't know {folder.name}"
    outline = PackageOutline(stated[1], outline_package(str(folder), folder.name, Store(enabled=False)))
    file = Path(catalogue_file(folder.name, MAJORS[era][folder.name]))
    file.write_bytes(gzip.compress(msgspec.json.encode(outline), mtime=0))
    print(f"{file.name}: {folder.name} {stated[1]}, {len(outline.modules)} modules")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        add(Path(argument))

"""Adds releases to the catalogue: `python scripts/make_catalogue.py [--era N] RELEASE...`

A package's folder gives its fingerprints, and the outline that stands in for its major version. Those folders are the
ones in the site-packages of `scripts/stacks.sh`, and `mmdet/` in the source release of mmdet 0.6.2. A package or major
version that is new to the catalogue needs `--era`.

A wheel or source archive, as from `scripts/download_releases.py`, gives only fingerprints. They are added to those
that the catalogue has, so delete a package's `.fingerprints` file to start afresh.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import sys
import tarfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import Iterable, Iterator

import msgspec

from cfglint.source.fingerprints import fingerprint, fingerprints_of, released
from cfglint.source.outline import PackageOutline
from cfglint.source.packages import NOT_CODE, catalogue_file, outline_package, package_files
from cfglint.source.releases import ERAS_FILE, MAJORS, PACKAGES, era_of, fingerprints_file
from cfglint.system.store import Store


def add_folder(folder: Path, era: int | None) -> None:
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
    add_fingerprints(folder.name, [Path(file).read_bytes() for _, file in package_files(str(folder), folder.name)])
    outline = PackageOutline(stated[1], outline_package(str(folder), folder.name, Store(enabled=False)).modules)
    file = Path(catalogue_file(folder.name, MAJORS[era][folder.name]))
    file.write_bytes(gzip.compress(msgspec.json.encode(outline), mtime=0))
    print(f"{file.name}: {folder.name} {stated[1]}, {len(outline.modules)} modules")


def add_archive(archive: Path) -> None:
    sources: dict[str, list[bytes]] = {}
    for path, source in python_files(archive):
        is_code = all(part.isidentifier() and part not in NOT_CODE for part in path.parent.parts)
        if path.parts[0] in PACKAGES and is_code:
            sources.setdefault(path.parts[0], []).append(source)
    if not sources:
        print(f"{archive.name} holds no package of the catalogue", file=sys.stderr)
    for package, files in sources.items():
        add_fingerprints(package, files)


def python_files(archive: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each one's path from the project's root, and its content. Nothing is unpacked onto the disk."""
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            yield from ((PurePosixPath(name), wheel.read(name)) for name in wheel.namelist() if name.endswith(".py"))
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and member.name.endswith(".py"):
                yield PurePosixPath(member.name.partition("/")[2]), tar.extractfile(member).read()


def add_fingerprints(package: str, sources: Iterable[bytes]) -> None:
    known = set(released(package))
    for source in sources:
        if fingerprint(source) not in known:
            known |= fingerprints_of(source)
    Path(fingerprints_file(package)).write_bytes(b"".join(sorted(known)))
    released.cache_clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--era", type=int, choices=sorted(MAJORS), help="3 for mmengine, 2 for mmcv 1.x, 1 for 2019")
    parser.add_argument("releases", nargs="+", type=Path)
    arguments = parser.parse_args()
    for release in arguments.releases:
        if release.is_dir():
            add_folder(release, arguments.era)
        else:
            add_archive(release)

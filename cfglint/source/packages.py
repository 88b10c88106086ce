"""Outlines whole packages: an installed one through a cache, or a released one from the catalogue."""

from __future__ import annotations

import gzip
import hashlib
import os
from contextlib import closing
from functools import lru_cache, partial
from typing import Dict, Iterator, Tuple

import msgspec

from ..system.store import Store
from ..system.workers import Workers
from .outline import OUTLINE_VERSION, ModuleOutline, PackageOutline
from .releases import CATALOGUE, PACKAGES, fingerprints_file

NOT_CODE = ("configs", "__pycache__")
_Cached = Dict[str, Tuple[Tuple[int, int, int], ModuleOutline]]


def package_files(folder: str, package: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each module's dotted name and file."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        stem, extension = os.path.splitext(entry.name)
        if extension == ".py" and stem.isidentifier() and entry.is_file():
            yield package if stem == "__init__" else f"{package}.{stem}", entry
        elif entry.name.isidentifier() and entry.name not in NOT_CODE and entry.is_dir():
            yield from package_files(entry.path, f"{package}.{entry.name}")


def outline_package(
    folder: str, package: str, store: Store, jobs: int | None = 1, major: int | None = None
) -> dict[str, ModuleOutline]:
    """Only the files that changed since the last call are parsed, and not those that equal the catalogue's `major`."""
    known = fingerprints_file(package)
    identity = (OUTLINE_VERSION, os.path.realpath(folder), os.path.exists(known) and os.path.getsize(known))
    key = "source-" + hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]
    try:
        cached = msgspec.msgpack.decode(store.get(key) or b"", type=_Cached)
    except msgspec.DecodeError:
        cached = {}
    stamps, changed = {}, {}
    for module, entry in package_files(folder, package):
        status = entry.stat()
        stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        stamps[module] = stamp if store.has_settled(status) else (0, 0, 0)
        if module not in cached or cached[module][0] != stamp:
            changed[module] = entry.path
    if changed:
        released = None if major is None else from_catalogue(package, major)
        for module, outline in _outline_files(changed, released.modules if released else {}, jobs).items():
            cached[module] = (stamps[module], outline)
        store.put(key, msgspec.msgpack.encode({module: cached[module] for module in stamps}))
    return {module: cached[module][1] for module in stamps}


def _outline_files(
    files: dict[str, str], released: dict[str, ModuleOutline], jobs: int | None
) -> dict[str, ModuleOutline]:
    digests = {module: _digest(file) for module, file in files.items()}
    same = {module: outline for module, outline in released.items() if outline.digest == digests.get(module)}
    others = [module for module in files if module not in same]
    with closing(Workers(jobs)) as workers:
        results = workers.start([partial(_encoded, files[module], module, digests[module]) for module in others])
        parsed = [msgspec.msgpack.decode(result, type=ModuleOutline) for result in results]
    return {**same, **dict(zip(others, parsed))}


def _digest(file: str) -> str:
    try:
        with open(file, "rb") as stream:
            return hashlib.sha256(b"%d:%b" % (OUTLINE_VERSION, stream.read())).hexdigest()[:16]
    except OSError:
        return "unreadable"


def _encoded(file: str, module: str, digest: str) -> bytes:
    from .fingerprints import differences
    from .indexer import outline_file

    outline, package = outline_file(file, module), module.partition(".")[0]
    outline.digest = digest
    if package in PACKAGES and not outline.error:
        with open(file, "rb") as stream:
            outline.added, outline.changed = differences(stream.read(), package)
    return msgspec.msgpack.encode(outline)


def catalogue_file(package: str, major: int) -> str:
    return os.path.join(CATALOGUE, f"{package}-{major}.json.gz")


@lru_cache(maxsize=None)
def from_catalogue(package: str, major: int) -> PackageOutline | None:
    try:
        with gzip.open(catalogue_file(package, major)) as file:
            return msgspec.json.decode(file.read(), type=PackageOutline)
    except FileNotFoundError:
        return None

"""Outlines whole packages: an installed one through a cache, or a released one from the catalogue."""

from __future__ import annotations

import gzip
import hashlib
import os
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Dict, Iterator, Tuple

import msgspec

from ..system.store import Store
from ..system.workers import Workers
from .outline import OUTLINE_VERSION, ModuleOutline, PackageOutline
from .releases import CATALOGUE, PACKAGES, fingerprints_file

NOT_CODE = ("configs", "__pycache__")
_Stamps = Dict[str, Tuple[int, int, int]]
_Cached = Tuple[_Stamps, Dict[str, ModuleOutline]]


@dataclass(frozen=True, eq=False)
class Package:
    """A package's modules. `folder` is None when the catalogue stands in for it.

    Every index gets the same object while its files are unchanged, so what is worked out from it can be kept.
    """

    name: str
    version: str | None
    folder: str | None
    modules: dict[str, ModuleOutline]


def package_files(folder: str, package: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each module's dotted name and file."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        stem, _, extension = entry.name.partition(".")
        if extension == "py" and stem.isidentifier() and entry.is_file():
            yield package if stem == "__init__" else f"{package}.{stem}", entry
        elif entry.name.isidentifier() and entry.name not in NOT_CODE and entry.is_dir():
            yield from package_files(entry.path, f"{package}.{entry.name}")


def outline_package(
    folder: str, name: str, store: Store, jobs: int | None = 1, major: int | None = None, version: str | None = None
) -> Package:
    """Only the files that changed since the last call are parsed, and not those that equal the catalogue's `major`."""
    known = fingerprints_file(name)
    identity = (OUTLINE_VERSION, os.path.realpath(folder), os.path.exists(known) and os.path.getsize(known))
    key = "source-" + hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]
    stored_stamps, stored = _decoded(store.get(key) or b"", name, version, folder)
    stamps, changed = {}, {}
    for module, entry in package_files(folder, name):
        status = entry.stat()
        stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        stamps[module] = stamp if store.has_settled(status) else (0, 0, 0)
        if stored_stamps.get(module) != stamp:
            changed[module] = entry.path
    if not changed and len(stamps) == len(stored_stamps):
        return stored
    released = None if major is None or not changed else from_catalogue(name, major)
    outlines = {**stored.modules, **_outline_files(changed, released.modules if released else {}, jobs)}
    modules = {module: outlines[module] for module in stamps}
    store.put(key, msgspec.msgpack.encode((stamps, modules)))
    return Package(name, version, folder, modules)


@lru_cache(maxsize=len(PACKAGES))
def _decoded(entry: bytes, name: str, version: str | None, folder: str) -> tuple[_Stamps, Package]:
    try:
        stamps, modules = msgspec.msgpack.decode(entry, type=_Cached)
    except msgspec.DecodeError:
        stamps, modules = {}, {}
    return stamps, Package(name, version, folder, modules)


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
def from_catalogue(package: str, major: int) -> Package | None:
    try:
        with gzip.open(catalogue_file(package, major)) as file:
            stored = msgspec.json.decode(file.read(), type=PackageOutline)
    except FileNotFoundError:
        return None
    return Package(package, stored.version, None, stored.modules)

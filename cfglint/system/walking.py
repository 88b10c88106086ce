"""`os.walk` for folders that may hold a link for every image, each of which takes a round trip on a slow disk."""

from __future__ import annotations

import os
from typing import Callable, Iterator

from . import in_flight


def walk(top: str, onerror: Callable[[OSError], object] | None = None) -> Iterator[tuple[str, list[str], list[str]]]:
    try:
        with os.scandir(top) as listing:
            entries = list(listing)
    except OSError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    files: list[str] = []
    for entry, is_folder in zip(entries, in_flight.each(_is_folder, entries)):
        (folders if is_folder else files).append(entry.name)
    yield top, folders, files
    for name in folders:
        if not os.path.islink(os.path.join(top, name)):
            yield from walk(os.path.join(top, name), onerror)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False

"""Lists the files under a folder as the frameworks do."""

from __future__ import annotations

import os
from typing import Iterator

from .defects import Defects


def files_under(folder: str, wanted: tuple[str, ...], defects: Defects, prefix: str = "") -> list[str]:
    """The visible files at any depth, each after `prefix`. Hidden and linked folders are entered, but no loop of them.

    `wanted` has the endings of the files that the dataset takes, by which a link to nothing is judged.
    """

    def scan(place: str, start: str, ancestors: frozenset[str]) -> Iterator[str]:
        with os.scandir(place) as listing:
            entries = list(listing)
        for entry in entries:
            if is_visible_file(entry):
                yield start + entry.name
            elif not entry.is_dir():
                dead.append(entry)
            elif (real := os.path.realpath(entry.path)) not in ancestors:
                yield from scan(entry.path, f"{start}{entry.name}/", ancestors | {real})

    dead: list[os.DirEntry[str]] = []
    files = sorted(scan(folder, prefix, frozenset([os.path.realpath(folder)])))
    for entry in sorted(dead, key=lambda entry: entry.path):
        note_if_dead(entry, wanted, defects)
    return files


def visible_files(folder: str, endings: tuple[str, ...]) -> list[str]:
    """The paths of the files with these endings, in any case and at any depth, that are in no hidden folder."""
    names = (name for name in files_under(folder, endings, Defects()) if name.lower().endswith(endings))
    return [os.path.join(folder, name) for name in names if "/." not in f"/{name}"]


def is_visible_file(entry: os.DirEntry[str]) -> bool:
    return not entry.name.startswith(".") and entry.is_file()


def note_if_dead(entry: os.DirEntry[str], wanted: tuple[str, ...], defects: Defects) -> None:
    """A scan passes over a link to nothing. One without an extension most likely led to a folder."""
    if entry.name.startswith(".") or not entry.is_symlink() or os.path.exists(entry.path):
        return
    example = f"{entry.path} -> {os.readlink(entry.path)}"
    if entry.name.endswith(wanted) or entry.name.lower().endswith(wanted):
        defects.add("dead-link", entry.path, example)
    elif "." not in entry.name:
        defects.add("dead-folder-link", entry.path, example)

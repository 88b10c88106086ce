"""Lists the files under folders as the frameworks do. Each folder, and each link, may take a round trip."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Sequence

from ..system import in_flight
from .defects import Defects

# How many folders' entries are held at once.
FOLDERS_AT_ONCE = 128


class DeadLink(NamedTuple):
    path: str
    target: str

    def note(self, wanted: tuple[str, ...], defects: Defects) -> None:
        """A scan passes over a link to nothing. One without an extension most likely led to a folder."""
        name, example = os.path.basename(self.path), f"{self.path} -> {self.target}"
        if name.endswith(wanted) or name.lower().endswith(wanted):
            defects.add("dead-link", self.path, example)
        elif "." not in name:
            defects.add("dead-folder-link", self.path, example)


@dataclass
class Tree:
    """What is under one folder, at any depth."""

    names: list[str] = field(default_factory=list)
    dead: list[DeadLink] = field(default_factory=list)

    def files(self, wanted: tuple[str, ...], defects: Defects) -> list[str]:
        """`wanted` has the endings of the files that the dataset takes, by which a link to nothing is judged."""
        for link in sorted(self.dead):
            link.note(wanted, defects)
        return sorted(self.names)


class _Place(NamedTuple):
    """A folder to list. `start` goes before its files' names, and `above` has the real paths that led to it."""

    tree: Tree
    path: str
    start: str
    above: frozenset[str]


def files_under(folder: str, wanted: tuple[str, ...], defects: Defects) -> list[str]:
    return trees([(folder, "")])[0].files(wanted, defects)


def visible_files(folder: str, endings: tuple[str, ...]) -> list[str]:
    """The paths of the files with these endings, in any case and at any depth, that are in no hidden folder."""
    names = (name for name in files_under(folder, endings, Defects()) if name.lower().endswith(endings))
    return [os.path.join(folder, name) for name in names if "/." not in f"/{name}"]


def trees(folders: Sequence[tuple[str, str]]) -> list[Tree]:
    """Each folder's visible files, after its prefix. Hidden and linked folders are entered, but no loop of them."""
    waiting = [_Place(Tree(), folder, prefix, frozenset()) for folder, prefix in folders]
    found = [place.tree for place in waiting]
    while waiting:
        places, waiting[-FOLDERS_AT_ONCE:] = waiting[-FOLDERS_AT_ONCE:], []
        listings = in_flight.each(_listing, places)
        kinds = iter(in_flight.each(kind_of, [entry for _, entries in listings for entry in entries]))
        for place, (above, entries) in zip(places, listings):
            for entry, kind in zip(entries, kinds):
                if kind == "file":
                    place.tree.names.append(place.start + entry.name)
                elif kind == "folder":
                    waiting.append(_Place(place.tree, entry.path, f"{place.start}{entry.name}/", above))
                elif isinstance(kind, DeadLink):
                    place.tree.dead.append(kind)
    return found


def _listing(place: _Place) -> tuple[frozenset[str], list[os.DirEntry[str]]]:
    real = os.path.realpath(place.path)
    if real in place.above:
        return place.above, []
    with os.scandir(place.path) as entries:
        return place.above | {real}, list(entries)


def kind_of(entry: os.DirEntry[str]) -> Literal["file", "folder"] | DeadLink | None:
    """None for what a scan passes over with good reason: a hidden file, a pipe or a device."""
    is_visible = not entry.name.startswith(".")
    if is_visible and entry.is_file():
        return "file"
    if entry.is_dir():
        return "folder"
    if is_visible and entry.is_symlink() and not os.path.exists(entry.path):
        return DeadLink(entry.path, os.readlink(entry.path))
    return None

"""Searches all of a project's modules for the types that they register, whether or not anything imports them."""

from __future__ import annotations

import os
from itertools import islice
from typing import Collection, Iterator, Sequence

from ..system.text import read_source
from .indexer import outline_file

NOT_SEARCHED = ("work_dirs", "__pycache__", "site-packages", "node_modules", "tests", "build")
# A project may keep millions of images beside its code.
ENTRIES_OF_A_FOLDER = 500
MOST_FOLDERS = 2000
LEVELS_WITHOUT_CODE = 3


def registered_under(roots: Sequence[str], but_for: Collection[str | None]) -> dict[str, str]:
    """The file that registers each name, in these folders and in all below them `but_for` some."""
    registering = (file for file in _python_files(roots, but_for) if "register_module" in read_source(file))
    return {name: file for file in registering for _, name, _ in outline_file(file, "project").registrations}


def _python_files(roots: Sequence[str], but_for: Collection[str | None]) -> Iterator[str]:
    """The shallowest first. The search turns back where several levels of folders hold no code."""
    folders = [(root, 0) for root in dict.fromkeys(roots)]
    for folder, bare_levels in islice(folders, MOST_FOLDERS):
        if folder in but_for:
            continue
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, ENTRIES_OF_A_FOLDER))
        except OSError:
            continue
        files = [entry.path for entry in entries if entry.name.endswith(".py") and entry.is_file()]
        yield from files
        levels = 0 if files else bare_levels + 1
        if levels < LEVELS_WITHOUT_CODE:
            named = [entry for entry in entries if entry.name not in NOT_SEARCHED and not entry.name.startswith(".")]
            folders += [(entry.path, levels) for entry in named if entry.is_dir(follow_symlinks=False)]

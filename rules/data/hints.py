"""Guesses why a path leads nowhere."""

from __future__ import annotations

import os

from cfglint.plugin import near_match

LARGEST_FOLDER_COMPARED = 2000


def first_missing(path: str) -> str:
    """The shortest leading part of a path that doesn't exist."""
    path = path.rstrip("/") or path
    parent = os.path.dirname(path)
    return first_missing(parent) if parent and parent != path and not os.path.exists(parent) else path


def lookalike(path: str) -> str | None:
    """An existing path that differs from a missing one in the part where it breaks off."""
    missing = first_missing(path)
    folder, name = os.path.split(missing)
    try:
        entries = os.listdir(folder or ".")
    except (OSError, ValueError):
        return None
    stem = _stem(name)
    meant = next(
        (entry for entry in sorted(entries) if entry != name and stem in (_stem(entry), entry.casefold())), None
    )
    if meant is None and len(entries) < LARGEST_FOLDER_COMPARED and not any(map(str.isdigit, name)):
        meant = near_match(name, entries)
    found = meant and os.path.join(folder, meant) + path[len(missing) :]
    return found if found and os.path.exists(found) else None


def _stem(name: str) -> str:
    return os.path.splitext(name.strip())[0].casefold()


def advice_for(path: str, config: str, can_map: bool = True) -> str:
    """`can_map` is False for a command that has no --path-map."""
    similar = lookalike(path)
    if similar:
        return f"{similar} exists; is that the one?"
    if os.path.islink(first_missing(path)):
        return f"{first_missing(path)} is a link to nothing"
    if "\\" in path:
        return "a backslash doesn't separate folders here; use /"
    if path.startswith("~"):
        return "the loader doesn't expand ~; write the path out"
    parts = os.path.normpath(path).split(os.sep)
    for size in range(1, len(parts)):
        for start in range(len(parts) - 2 * size + 1):
            if parts[start : start + size] == parts[start + size : start + 2 * size]:
                repeated = os.sep.join(parts[start : start + size])
                return f"the path holds {repeated} twice: the dataset already puts its root and prefix in front"
    beside = os.path.dirname(config)
    if beside and os.path.exists(os.path.join(beside, path)):
        return f"paths start at the current folder, not the config's: run from {beside}"
    missing = first_missing(path)
    if missing == path.rstrip("/") or not can_map:
        return "correct the path, or restore the file"
    return f"there is no folder {missing}; if the job copies its data there first, pass --path-map {missing}=SOURCE"

"""Looks at the files that a script names."""

from __future__ import annotations

import os

from .gaps import is_known

LARGEST_SCRIPT = 1 << 20


def read_script(file: str) -> str | None:
    """A regular file's text, or None if there is no such file or it is a binary."""
    if not is_known(file) or not os.path.isfile(file):
        return None
    try:
        with open(file, "rb") as stream:
            content = stream.read(LARGEST_SCRIPT)
    except OSError:
        return None
    return None if b"\0" in content else os.fsdecode(content)


def is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))

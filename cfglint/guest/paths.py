"""What the static checks and the dry run must both make of a path."""

from __future__ import annotations

import os
import re
from typing import Mapping


def is_url(path: str) -> bool:
    return bool(re.match(r"(?:[\w-]+:)?[a-zA-Z][\w+.-]*://", path))


def map_path(path: str, path_map: Mapping[str, str]) -> str:
    for staged in sorted(path_map, key=len, reverse=True):
        root = staged.rstrip("/")
        if path == root or path.startswith(root + "/"):
            return path_map[staged].rstrip("/") + path[len(root) :]
    return path


def framework_script(package_folder: str) -> str | None:
    """The `tools/train.py` that was installed with a framework, or that is in its checkout; None if it has none."""
    roots = (os.path.join(package_folder, ".mim"), os.path.dirname(package_folder))
    scripts = (os.path.join(root, "tools", "train.py") for root in roots if not root.endswith("-packages"))
    return next(filter(os.path.isfile, scripts), None)

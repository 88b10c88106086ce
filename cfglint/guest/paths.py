"""What the static checks and the dry run must both make of a path."""

from __future__ import annotations

import os
import re
from typing import Mapping

# Stands for the checkpoint of a test that a job will make, or that only the job knows. Random weights are tested.
AWAITED = "(a checkpoint that isn't there yet)"


def is_url(path: str) -> bool:
    return bool(re.match(r"(?:[\w-]+:)?[a-zA-Z][\w+.-]*://", path))


def map_path(path: str, path_map: Mapping[str, str]) -> str:
    for staged in sorted(path_map, key=len, reverse=True):
        root = staged.rstrip("/")
        if path == root or path.startswith(root + "/"):
            return path_map[staged].rstrip("/") + path[len(root) :]
    return path


def framework_script(package_folder: str, name: str) -> str | None:
    """The script of `tools/` that was installed with a framework, or that is in its checkout; None if it has none."""
    roots = (os.path.join(package_folder, ".mim"), os.path.dirname(package_folder))
    scripts = (os.path.join(root, "tools", name) for root in roots if not root.endswith("-packages"))
    return next(filter(os.path.isfile, scripts), None)

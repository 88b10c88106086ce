"""Tells whether it is the project's own code that has called one of the sandbox's functions."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Container

from ..stack import GUEST, origin

SANDBOX = os.path.dirname(os.path.abspath(__file__))
FRAMEWORKS = ("mmengine.", "mmcv.", "torch.")  # They ask the compiler for its version, and may be editable installs.


def is_called_by_project(through: Container[str] | None = None) -> bool:
    """The call may come through the standard library, or only through these modules of it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        is_on_the_way = origin(file) == "python" and (through is None or module in through)
        if not file.startswith(SANDBOX) and not is_on_the_way:
            return origin(file) == "project" and not file.startswith(GUEST) and not module.startswith(FRAMEWORKS)
    return False

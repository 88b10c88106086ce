"""Runs a plugin's code. It can't write into the report, and whatever it raises is exit 2 under its name."""

from __future__ import annotations

import sys
from contextlib import contextmanager, redirect_stdout
from typing import Iterator

from ..errors import CfglintError, Terminated


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (CfglintError, Terminated, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise CfglintError(f"{culprit}: {type(error).__name__}: {error} ({frame.filename}:{frame.lineno})") from error

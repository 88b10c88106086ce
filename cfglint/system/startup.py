"""Process-wide tuning, which is right for the command line and never for a program that imports cfglint."""

from __future__ import annotations

import atexit
import gc
import os
from importlib import import_module

_owns_process = False


def take_process() -> None:
    """Syntax trees and decoded records are millions of objects without cycles, so collect garbage rarely."""
    global _owns_process
    _owns_process = True
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)


def import_numpy() -> None:
    """Without OpenBLAS's thread for each core, which is slow to start, and fatal under a login node's process limit."""
    if _owns_process and "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        try:
            import_module("numpy")
        finally:
            del os.environ["OPENBLAS_NUM_THREADS"]  # A launched job must not inherit it.

"""The fast paths that an install may lack."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def first_module(*names: str) -> Any:
    """The first of these that can be imported, or None."""
    for name in names:
        try:
            return import_module(name)
        except ImportError:
            continue
    return None


kernel = first_module("cfglint.system._kernels")
zlib = first_module("zlib_ng.zlib_ng", "zlib")

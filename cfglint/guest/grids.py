"""Turns an array into a message, and back."""

from __future__ import annotations

import base64
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .shown import Grid

if TYPE_CHECKING:
    from numpy.typing import NDArray


def packed(array: NDArray[Any]) -> Grid:
    return Grid(list(array.shape), array.dtype.str, base64.b64encode(zlib.compress(array.tobytes(), 1)).decode())


def unpacked(grid: Grid) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(base64.b64decode(grid.data)), grid.dtype).reshape(grid.shape)

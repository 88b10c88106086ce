"""Turns JSON values that may hold arrays into bytes and back, for the cache and for workers. No code is ever loaded."""

from __future__ import annotations

import json
import math
from typing import Any, Sequence

import numpy as np

ARRAY = "\0array"


def pack(value: object) -> bytes:
    """One line of JSON, then the arrays. As in JSON, tuples come back as lists, and keys as strings."""
    arrays: list[Any] = []

    def plain(item: object) -> object:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray) or item.dtype.hasobject or item.dtype.names:
            raise TypeError(f"what a reader returns must be JSON or plain arrays, not {item!r:.80}")
        arrays.append(np.ascontiguousarray(item).reshape(-1).view(np.uint8))
        return {ARRAY: [item.dtype.str, item.shape]}

    text = json.dumps(value, default=plain, separators=(",", ":"), check_circular=False)
    return b"".join([b"A" if arrays else b"J", text.encode(), b"\n", *arrays])


def joined(texts: Sequence[str]) -> Any:
    """A long list of strings in a form that packs several times as fast, for `split` to undo."""
    text = "\0".join(texts)
    is_plain = text.count("\0") == len(texts) - 1
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8) if is_plain else texts


def split(texts: Any) -> list[str]:
    return texts if isinstance(texts, list) else str(texts.data, "utf-8", "surrogatepass").split("\0")


def unpack(packed: bytes) -> Any:
    at = packed.index(b"\n") + 1

    def restored(item: dict[str, Any]) -> object:
        nonlocal at
        if ARRAY not in item:
            return item
        dtype, shape = item[ARRAY]
        array = np.frombuffer(packed, dtype, math.prod(shape), at)
        at += array.nbytes
        return array.reshape(shape).copy()

    return json.loads(str(memoryview(packed)[1:at], "ascii"), object_hook=restored if packed[:1] == b"A" else None)

"""Turns values that may hold arrays into MessagePack and back, for the cache and for workers. It loads no code."""

from __future__ import annotations

from typing import Any, List, Tuple

import numpy as np
from msgspec import msgpack

ARRAY = 1


def pack(value: object) -> bytes:
    return msgpack.encode(value, enc_hook=_from_numpy)


def unpack(packed: bytes | memoryview, kind: Any = Any) -> Any:
    """The value as a `kind`. Where that is `Any`, tuples come back as lists and dataclasses as dicts."""
    return msgpack.decode(packed, type=kind, ext_hook=_to_array)


def _from_numpy(item: object) -> object:
    if isinstance(item, np.generic):
        return item.item()
    if not isinstance(item, np.ndarray) or item.dtype.hasobject:
        raise TypeError(f"what a reader returns must be plain values or arrays, not {item!r:.80}")
    return msgpack.Ext(ARRAY, msgpack.encode((item.dtype.str, item.shape, np.ascontiguousarray(item).data)))


def _to_array(code: int, packed: memoryview) -> object:
    dtype, shape, content = msgpack.decode(packed, type=Tuple[str, List[int], bytes])
    return np.frombuffer(content, dtype).reshape(shape)

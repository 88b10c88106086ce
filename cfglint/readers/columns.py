"""Turns one field of many JSON records into an array: at once where all is well, else value by value."""

from __future__ import annotations

import json
from array import array
from collections import defaultdict
from itertools import chain, count
from typing import Any, Sequence

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from ..model.facts import Value

SHOWN_LENGTH = 60
NO_ID = -(2**63)
LOWEST_PLAIN_ID = NO_ID + 2**32
LARGEST_TABLE = 1 << 22


class Keys:
    """Numbers values in the order they come."""

    def __init__(self) -> None:
        self.index: dict[Any, int] = defaultdict(count().__next__)

    def of(self, values: Sequence[Any]) -> NDArray[np.int32]:
        """Each value's number. One that is absent, a list or an object gets that of UNSET."""
        try:
            return np.fromiter(map(self.index.__getitem__, values), np.int32, len(values))
        except TypeError:
            return self.of([value if is_id(value) else UNSET for value in values])


class IdCodes:
    """Gives ids 64-bit codes that are equal where Python finds the ids equal: 1 is 1.0, and isn't "1".

    A whole number is its own code. NO_ID stands for what can't be an id, and any other id counts up from there.
    """

    def __init__(self) -> None:
        self._odd: dict[Any, int] = {}

    @property
    def odd_ids(self) -> list[Any]:
        return list(self._odd)

    def encode(self, ids: Sequence[Any]) -> NDArray[np.int64]:
        try:
            return np.array(array("q", ids), np.int64)
        except (TypeError, OverflowError):
            return np.array(list(map(self._code, ids)), np.int64)

    def _code(self, value: Any) -> int:
        is_whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
        if is_whole and LOWEST_PLAIN_ID <= value < 2**63:
            return int(value)
        return self._odd.setdefault(value, NO_ID + 1 + len(self._odd)) if is_id(value) else NO_ID

    def decode(self, codes: NDArray[np.int64]) -> list[Any]:
        odd = dict(zip(count(NO_ID), [UNSET, *self._odd]))
        return [odd.get(code, code) for code in codes.tolist()]

    def adopt(self, codes: NDArray[np.int64], odd_ids: list[Any]) -> None:
        """Change, in place, the codes that another instance with these `odd_ids` gave."""
        if not odd_ids:
            return
        is_odd = (codes > NO_ID) & (codes <= NO_ID + len(odd_ids))
        codes[is_odd] = self.encode(odd_ids)[codes[is_odd] - (NO_ID + 1)]


def places_in(known: NDArray[np.int64], codes: NDArray[np.int64]) -> NDArray[np.int32]:
    """Where each code is among the known ones, which differ; -1 if it isn't."""
    if not len(known):
        return np.full(len(codes), -1, np.int32)
    lowest, highest = int(known.min()), int(known.max())
    if highest - lowest < LARGEST_TABLE:
        table = np.full(highest - lowest + 3, -1, np.int32)  # Each end stands for all that lies beyond it.
        table[known - lowest + 1] = np.arange(len(known))
        return table.take(codes - lowest + 1, mode="clip")
    order = np.argsort(known).astype(np.int32)
    places = order[np.searchsorted(known[order], codes).clip(max=len(known) - 1)]
    found: NDArray[np.int32] = np.where(known[places] == codes, places, np.int32(-1))
    return found


def is_id(value: Any) -> bool:
    return value is not UNSET and not isinstance(value, (list, dict))


def is_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**1000)


def as_value(value: Any) -> Value:
    """An id as facts hold it. The rare one that is neither whole nor text, such as null, is spelled out."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value) if abs(value) < 2**63 else str(int(value))
    return printable(value) if isinstance(value, str) else shown(None if value is UNSET else value)


def printable(text: str) -> str:
    """The text with any lone surrogate escaped. JSON can spell one, and no output can hold it."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def positions(found: NDArray[np.bool_]) -> list[int]:
    result: list[int] = np.flatnonzero(found).tolist()
    return result


def numbers(values: Sequence[Any]) -> tuple[NDArray[np.float64], list[int]]:
    """The numbers, and the positions of anything else, for which NaN stands."""
    try:
        return np.array(array("d", values)), []
    except (TypeError, OverflowError):
        others = [position for position, value in enumerate(values) if not is_number(value)]
        return np.array([value if is_number(value) else np.nan for value in values], np.float64), others


def quadruples(values: Sequence[Any]) -> tuple[NDArray[np.float64], list[int]]:
    """As `numbers`, for lists of four."""
    if set(map(type, values)) - {list} or set(map(len, values)) - {4}:
        values = [value if isinstance(value, list) and len(value) == 4 else [None] * 4 for value in values]
    flat, others = numbers(list(chain.from_iterable(values)))
    return flat.reshape(-1, 4), sorted({position // 4 for position in others})


def truths(values: Sequence[Any]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, values), bool, len(values))


def shown(value: Any) -> str:
    """A value as JSON spells it, cut short."""
    text = printable(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= SHOWN_LENGTH else text[:SHOWN_LENGTH] + "..."


def described(field: str, value: Any) -> str:
    """What a record has for a field: 'no "area"' or '"area": "12"'."""
    return f'no "{field}"' if value is UNSET else f'"{field}": {shown(value)}'

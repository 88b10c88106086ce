"""Holds a million file names in one block of bytes, since making a string of each costs more than reading the list."""

from __future__ import annotations

from typing import Iterator, Sequence, overload

import numpy as np
from numpy.typing import NDArray


class Names(Sequence[str]):
    """`text` is UTF-8 with a zero after each name. `bounds` has where each starts, and then where the last ends."""

    def __init__(self, text: bytearray, bounds: NDArray[np.int64]) -> None:
        self._text, self._bounds = text, bounds

    def __len__(self) -> int:
        return len(self._bounds) - 1

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        rows = range(len(self))[at]
        if isinstance(rows, int):
            return self._text[self._bounds[rows] : self._bounds[rows + 1] - 1].decode()
        return [self[row] for row in rows]

    def __reduce__(self) -> tuple[object, ...]:
        """A part that goes to a Slurm task takes only its own text along."""
        return Names, (self._text[self._bounds[0] : self._bounds[-1]], self._bounds - self._bounds[0])

    def __iter__(self) -> Iterator[str]:
        return iter(zero_ended(self).split("\0")[:-1])


def part(names: Sequence[str], start: int, stop: int) -> Sequence[str]:
    """`names[start:stop]`, still in one block if the names are."""
    if isinstance(names, Names):
        return Names(names._text, names._bounds[start : stop + 1])
    return names[start:stop]


def zero_ended(names: Sequence[str]) -> str:
    """The names in one string, each followed by a zero."""
    if isinstance(names, Names):
        return names._text[names._bounds[0] : names._bounds[-1]].decode()
    return "\0".join([*names, ""])

"""Tells which of very many names are misspellings of very many others, with the slow comparison for few pairs."""

from __future__ import annotations

from bisect import bisect
from collections import Counter, defaultdict
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import near_match

NEIGHBOURS = 2
BITS = 64
LETTERS_KEPT = 256
# `near_match` needs this share of the letters of both names to be common to them.
LEAST_SHARED = 0.75


def _folded(name: str) -> str:
    return name.strip().casefold()


class NearNames:
    """`name in NearNames(known)` is whether `near_match(name, known)` finds one."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = list(known)
        self._lengths = np.array([len(_folded(name)) for name in self._known], np.int32)
        self._places_of = lru_cache(LETTERS_KEPT)(self._find_places)
        self._in_order = {step: sorted((_folded(name)[::step], name) for name in self._known) for step in (1, -1)}

    def __contains__(self, name: str) -> bool:
        candidates = chain(self._neighbours(_folded(name)), self._with_its_letters(_folded(name)))
        return any(near_match(name, [candidate]) is not None for candidate in candidates)

    def _neighbours(self, folded: str) -> Iterator[str]:
        """Those that start or end most like it. A slip leaves one end alone, so the search seldom goes further."""
        for step, ordered in self._in_order.items():
            at = bisect(ordered, (folded[::step],))
            yield from (name for _, name in ordered[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS])

    def _with_its_letters(self, folded: str) -> Iterator[str]:
        """All that have enough of its letters in its order.

        This is the bit-parallel longest common subsequence, of all the known names at once: that grows by one whenever
        the sum overflows. Letters past the last bit are taken to be shared.
        """
        shared = np.maximum(self._lengths - BITS, 0)
        unmatched: NDArray[Any] = np.full(len(self._known), 2**BITS - 1, np.uint64)
        for letter in folded:
            matched = unmatched & self._places_of(letter)
            total = unmatched + matched
            shared += total < unmatched
            unmatched = total | (unmatched - matched)
        is_possible = 2 * shared >= LEAST_SHARED * (self._lengths + len(folded))
        yield from (self._known[at] for at in np.flatnonzero(is_possible).tolist())

    def _find_places(self, letter: str) -> NDArray[np.uint64]:
        """For each known name, a bit for each place at which it has the letter."""
        places = np.zeros(len(self._known), np.uint64)
        holders = self._holders.get(letter, Counter())
        places[list(holders)] = np.array(list(holders.values()), np.uint64)
        return places

    @cached_property
    def _holders(self) -> dict[str, Counter[int]]:
        holders: dict[str, Counter[int]] = defaultdict(Counter)
        for at, name in enumerate(self._known):
            for place, letter in enumerate(_folded(name)[:BITS]):
                holders[letter][at] += 1 << place
        return holders

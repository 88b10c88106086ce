"""Tells which of very many names are misspellings of very many others, without comparing every pair."""

from __future__ import annotations

from bisect import bisect
from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain
from typing import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import near_match

NEIGHBOURS = 2
# `near_match` needs this share of the letters of both names to be common to them.
LEAST_SHARED = 0.75


def _folded(name: str) -> str:
    return name.strip().casefold()


class NearNames:
    """`name in NearNames(known)` is whether `near_match(name, known)` finds one."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = list(known)
        self._lengths = np.array([len(_folded(name)) for name in self._known])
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
        """All that have enough of its letters, in any order."""
        shared = np.zeros(len(self._known), np.int32)
        for letter in _numbered(folded):
            if letter in self._holders:
                shared[self._holders[letter]] += 1
        is_possible = 2 * shared >= LEAST_SHARED * (self._lengths + len(folded))
        yield from (self._known[at] for at in np.flatnonzero(is_possible).tolist())

    @cached_property
    def _holders(self) -> dict[tuple[str, int], NDArray[np.intp]]:
        holders = defaultdict(list)
        for at, name in enumerate(self._known):
            for letter in _numbered(_folded(name)):
                holders[letter].append(at)
        return {letter: np.array(own, np.intp) for letter, own in holders.items()}


def _numbered(name: str) -> Iterator[tuple[str, int]]:
    """Its letters, with a first "a" told from a second."""
    return ((letter, number) for letter, total in Counter(name).items() for number in range(total))

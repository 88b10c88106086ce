"""Adds up the runs of many compressed RLEs at once.

A number is written five bits to a letter, lowest first, from "0" upwards. A letter's sixth bit says that another
follows, and the last letter's fifth bit is the sign. From the fourth on, a number is the difference between its run and
the run two places before.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np
from numpy.typing import NDArray

NO_RLE = -1
DIGIT_BITS = 5
SIGN, CONTINUES, ALPHABET = 16, 32, 64
MOST_LETTERS = 7
# Arrays of this length stay in the processor's cache, and are allocated without a call to the system.
LETTERS_AT_ONCE = 15_000


def pixel_totals(texts: Sequence[str]) -> NDArray[np.int64]:
    """How many pixels each text's runs cover; NO_RLE if it is no compressed RLE."""
    step = max(LETTERS_AT_ONCE * len(texts) // (sum(map(len, texts)) + 1), 1)
    return np.concatenate([_totals(texts[start : start + step]) for start in range(0, len(texts), step)])


def _totals(texts: Sequence[str]) -> NDArray[np.int64]:
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    lengths = np.fromiter(map(len, encoded), np.intp, len(encoded))
    ends = np.cumsum(lengths)
    letters = np.frombuffer(b"".join(encoded), np.uint8) - np.uint8(ord("0"))
    is_last = letters < CONTINUES
    text_ends = ends[lengths > 0] - 1
    strays = np.concatenate([np.flatnonzero(letters >= ALPHABET), text_ends[~is_last[text_ends]]])
    is_last[text_ends] = True
    lasts = np.flatnonzero(is_last)
    totals = _sums_of_runs(_numbers(letters, lasts), np.searchsorted(lasts, ends))
    totals[np.searchsorted(ends, strays, "right")] = NO_RLE
    return np.maximum(totals, NO_RLE)


def _numbers(letters: NDArray[np.uint8], lasts: NDArray[np.intp]) -> NDArray[np.int64]:
    """The numbers that end at these letters. Each is read backwards, and most have only one letter."""
    digits = letters & (CONTINUES - 1)
    numbers = ((digits[lasts] ^ SIGN).view(np.int8) - SIGN).astype(np.int64)
    widths = np.diff(lasts, prepend=-1)
    longer = np.flatnonzero(widths > 1)
    for back in range(1, MOST_LETTERS):
        if not len(longer):
            break
        numbers[longer] = numbers[longer] << DIGIT_BITS | digits[lasts[longer] - back]
        longer = longer[widths[longer] > back + 1]
    return numbers


def _sums_of_runs(numbers: NDArray[np.int64], ends: NDArray[np.intp]) -> NDArray[np.int64]:
    """The sum of each text's runs, where its numbers stop at its entry in `ends`."""
    # A number counts in its own run and in every second one after it. A text's first counts only once.
    sizes = np.diff(ends, prepend=0)
    starts = (ends - sizes)[sizes > 0]
    times = (np.repeat(ends + 1, sizes) - np.arange(len(numbers))) >> 1
    times[starts] = 1
    totals = np.zeros(len(ends), np.int64)
    totals[sizes > 0] = np.add.reduceat(numbers * times, starts)
    return totals

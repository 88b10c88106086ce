"""Phrases that many messages share."""

from __future__ import annotations

import difflib
import os
from typing import Iterable, Sequence

LEAST_LIKENESS = 0.75


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`count(1200, "class")` is "1,200 classes"."""
    if number == 1:
        return f"1 {noun}"
    if plural is None:
        if noun.endswith("y") and noun[-2] not in "aeiou":
            plural = noun[:-1] + "ies"
        else:
            plural = noun + ("es" if noun.endswith(("s", "x", "ch")) and not noun.endswith("epoch") else "s")
    return f"{number:,} {plural}"


def listing(items: Sequence[object], total: int | None = None, limit: int = 3) -> str:
    """The first few items, then how many of `total` are left: "a, b, c and 7 more"."""
    shown = [str(item) for item in items[:limit]]
    rest = (len(items) if total is None else total) - len(shown)
    if rest > 0:
        shown.append(f"{rest:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def quoted(names: Iterable[object], limit: int = 3) -> str:
    """A `listing` of names as Python writes them, so that stray spaces show."""
    return listing([repr(name) for name in names], limit=limit)


def near_match(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` most likely misspells."""
    folded = {candidate.strip().casefold(): candidate for candidate in candidates if candidate != name}
    matcher, ceilings = difflib.SequenceMatcher(b=name.strip().casefold()), []
    for candidate in folded:
        matcher.set_seq1(candidate)
        if matcher.real_quick_ratio() >= LEAST_LIKENESS and (ceiling := matcher.quick_ratio()) >= LEAST_LIKENESS:
            ceilings.append((ceiling, candidate))
    # Thousands of numbered names are all alike, so the slow measure is taken only of those that can still win.
    best = (0.0, "")
    for ceiling, candidate in sorted(ceilings, reverse=True):
        if (ceiling, candidate) < best:
            break
        matcher.set_seq1(candidate)
        best = max(best, (matcher.ratio(), candidate))
    return folded[best[1]] if best[0] >= LEAST_LIKENESS else None


def short_path(path: str) -> str:
    """A path relative to the current folder when it lies under it."""
    here = os.path.join(os.getcwd(), "")
    return path[len(here) :] if path.startswith(here) and len(path) > len(here) else path

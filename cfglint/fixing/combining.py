"""Makes one text of many edits of the same text, so that they cost one load of the config and not one each."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence


class _Splice(NamedTuple):
    start: int
    end: int
    new: str


def combined(text: str, drafts: Iterable[str]) -> str:
    """The text with the change of each draft, but for any that overlaps an earlier one."""
    splices = dict.fromkeys(_splice(text, draft) for draft in drafts)
    parts, done = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice.start):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])


def _splice(text: str, draft: str) -> _Splice:
    head, tail = equal_ends(text, draft)
    return _Splice(head, len(text) - tail, draft[head : len(draft) - tail])


def equal_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How many letters or lines are the same at the start, and how many of the rest at the end."""
    head = _equal_at_start(one, other)
    return head, _equal_at_start(one[head:][::-1], other[head:][::-1])


def _equal_at_start(one: Sequence[str], other: Sequence[str]) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low

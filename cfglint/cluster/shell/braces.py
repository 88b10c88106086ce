"""Brace expansion: `a{b,c}` and `{01..10..2}`."""

from __future__ import annotations

import re
from itertools import islice
from typing import Iterator

from .tree import Computed, Part, Text, Word

OPEN, COMMA, CLOSE = (Text(symbol, False) for symbol in "{,}")
MOST_WORDS = 1000


def with_braces_expanded(word: Word) -> list[Word]:
    if not any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in word):
        return [word]
    words = list(islice(_expanded(tuple(piece for part in word for piece in _pieces(part))), MOST_WORDS + 1))
    return words if len(words) <= MOST_WORDS else [(Computed("{...}", False),)]


def _pieces(part: Part) -> list[Part]:
    if not isinstance(part, Text) or part.quoted:
        return [part]
    return [Text(piece, False) for piece in re.split(r"([{,}])", part.text) if piece]


def _expanded(word: Word) -> Iterator[Word]:
    for start in (position for position, part in enumerate(word) if part == OPEN):
        choices, end = _choices(word, start)
        if choices:
            for choice in choices:
                yield from _expanded((*word[:start], *choice, *word[end + 1 :]))
            return
    yield word


def _choices(word: Word, start: int) -> tuple[list[Word], int]:
    """What the braces that open at `start` stand for, and where they close. No choices if they are only text."""
    depth, cuts = 0, [start]
    for position in range(start, len(word)):
        depth += (word[position] == OPEN) - (word[position] == CLOSE)
        if depth == 0 or (depth == 1 and word[position] == COMMA):
            cuts.append(position)
        if depth == 0:
            choices = [word[left + 1 : right] for left, right in zip(cuts, cuts[1:])]
            return choices if len(choices) > 1 else _sequence(choices[0]), position
    return [], start


def _sequence(word: Word) -> list[Word]:
    text = word[0].text if len(word) == 1 and isinstance(word[0], Text) and not word[0].quoted else ""
    span = re.fullmatch(r"(?:(-?\d+)\.\.(-?\d+)|([A-Za-z])\.\.([A-Za-z]))(?:\.\.-?(\d+))?", text)
    if span is None:
        return []
    first, last = (int(span[1]), int(span[2])) if span[1] else (ord(span[3]), ord(span[4]))
    direction = 1 if first <= last else -1
    numbers = range(first, last + direction, direction * (int(span[5] or 1) or 1))[: MOST_WORDS + 1]
    if not span[1]:
        return [(Text(chr(number), False),) for number in numbers]
    is_padded = any(re.match(r"-?0\d", end) for end in (span[1], span[2]))
    width = max(len(span[1]), len(span[2])) if is_padded else 0
    return [(Text(str(number).zfill(width), False),) for number in numbers]

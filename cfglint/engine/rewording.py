"""Tells whether two messages say the same thing in other words, so that a baseline outlives its wording."""

from __future__ import annotations

import re
from collections import Counter

# What a message says of the job, whatever its words: quoted text, splits, numbers, files, keys and class names.
PARTICULAR = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"
      | \b(?:train|val|test)\b
      | [\w./-]*(?:\d|\w[./_]\w|[a-z][A-Z]|[A-Z]{2})(?:[\w./-]|,(?=\d{3}))*(?<!\.)""",
    re.VERBOSE,
)
# These come and go with the length of a list.
GRAMMAR = {
    *("a", "an", "the", "and", "or", "more", "is", "are", "was", "were", "has", "have", "do", "does"),
    *("it", "its", "they", "them", "their", "this", "these", "that", "those"),
}


def is_rewording(old: str, new: str) -> bool:
    """Whether only the words differ: the particulars of one message are all in the other.

    A new message that keeps every old word and adds particulars is no rewording: the fault has grown.
    """
    old_facts, new_facts = PARTICULAR.findall(old), PARTICULAR.findall(new)
    old_words, new_words = _words(old), _words(new)
    if old_words == new_words:
        return old_facts == new_facts
    added, dropped = Counter(new_facts) - Counter(old_facts), Counter(old_facts) - Counter(new_facts)
    return not added or not (dropped or old_words <= new_words)


def _words(message: str) -> set[str]:
    """The stems of the words around the particulars, which are the same in the singular and the plural."""
    words = re.findall(r"[a-z]+", PARTICULAR.sub(" ", message).lower())
    return {word.rstrip("seiy") for word in words if word not in GRAMMAR}

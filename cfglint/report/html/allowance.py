"""Keeps a part of the page to its share of the bytes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Generic, Iterable, TypeVar

from markupsafe import Markup

T = TypeVar("T")


@dataclass
class Fitted(Generic[T]):
    """The items that there was room for, each with its markup, and how many were left out."""

    items: list[tuple[T, Markup]]
    left_out: int


def size_of(markup: str) -> int:
    """Its bytes in the page."""
    return len(markup.encode("ascii", "xmlcharrefreplace"))


class Allowance:
    """Unless it `may_overdraw`, an item that is too large for what is left ends it."""

    def __init__(self, size: int, may_overdraw: bool = True) -> None:
        self.left, self._may_overdraw = size, may_overdraw

    def fit(self, items: Iterable[T], markup_of: Callable[[T], Markup]) -> Fitted[T]:
        """Takes items until the allowance is spent."""
        fitted: Fitted[T] = Fitted([], 0)
        for item in items:
            markup = markup_of(item) if self.left > 0 else None
            self.left -= size_of(markup or "")
            if markup is not None and (self._may_overdraw or self.left >= 0):
                fitted.items.append((item, markup))
            else:
                fitted.left_out += 1
        return fitted

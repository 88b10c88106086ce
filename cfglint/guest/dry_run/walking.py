"""Goes through a config in the training interpreter."""

from __future__ import annotations

from typing import Any, Iterator


def dicts_in(value: Any) -> Iterator[Any]:
    """Every dict at or below a value, outermost first. Each may be edited as it comes."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list, tuple)):
        members = list(value.values() if isinstance(value, dict) else value)
        for item in members:
            yield from dicts_in(item)

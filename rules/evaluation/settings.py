"""Reads the settings of an evaluator."""

from __future__ import annotations

from cfglint.plugin import Node


def one_or_many(key: Node) -> list[Node]:
    """The entries of a key that takes one name or a list of them."""
    return [key] if isinstance(key.value, str) else list(key)

"""How the parts of a framework's models fit together."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkConventions:
    pass

"""How a framework reads its config and runs its schedule."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ConfigConventions:
    pass

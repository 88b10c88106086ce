"""What a framework's loaders accept, and how they fail."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class DataConventions:
    pass

"""How a framework validates and scores."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class EvaluationConventions:
    pass

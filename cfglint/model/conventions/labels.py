"""How a framework names its classes and numbers its labels."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class LabelsConventions:
    pass

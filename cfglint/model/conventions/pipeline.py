"""What a framework's transforms need and do."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class PipelineConventions:
    pass

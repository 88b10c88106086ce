"""Tells whoever is watching what a run is doing. Silent unless the command line installs a display."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Iterator


@dataclass(eq=False)
class Task:
    description: str
    total: int | None = None
    done: int = 0


running: list[Task] = []


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Task]:
    """Mark a piece of work as running. Add to the task's `done` as it goes."""
    started = Task(description, total)
    running.append(started)
    try:
        yield started
    finally:
        running.remove(started)

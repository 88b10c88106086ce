"""What a reader may ask of whatever runs it."""

from __future__ import annotations

from typing import Callable, Protocol, Sequence, TypeVar

from ..model.facts import Facts, Source

T = TypeVar("T")
Item = TypeVar("Item")


class Scanning(Protocol):
    """`cfglint.scan.scanner.Scanner` describes each method."""

    jobs: int

    def facts(self, source: Source) -> Facts: ...

    def depends_on(self, path: str) -> None: ...

    def skip_cache(self) -> None: ...

    def map_files(self, read_one: Callable[[str], T], files: Sequence[str]) -> list[T]: ...

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]: ...

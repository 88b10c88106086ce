"""What a reader may ask of whatever runs it."""

from __future__ import annotations

from typing import Callable, Optional, Protocol, Sequence, TypeVar

import msgspec

from ..model.facts import Facts
from ..model.sources import Source

T = TypeVar("T")
Item = TypeVar("Item")


class FileResult(msgspec.Struct, tag=True, array_like=True, gc=False):
    """What `map_files` gets from one file. msgspec evaluates its annotations, so they must be valid in Python 3.8."""


class Failure(FileResult):
    """Why one file of many can't be read.

    Attributes:
        defect: the kind of `Defect` that it is.
        may_be_temporary: the unchanged file may be readable next time, so this isn't cached.
    """

    defect: str
    reason: str
    line: Optional[int] = None
    may_be_temporary: bool = False

    @classmethod
    def of(cls, error: OSError) -> Failure:
        reason = error.strerror or str(error)
        if isinstance(error, (FileNotFoundError, NotADirectoryError)):
            return cls("missing", reason)
        return cls("unreadable", reason, may_be_temporary=True)


class Scanning(Protocol):
    """`cfglint.scan.scanner.Scanner` describes each method."""

    jobs: int

    def facts(self, source: Source) -> Facts: ...

    def skip_cache(self) -> None: ...

    def map_files(
        self, read_one: Callable[[str], T | Failure], files: Sequence[str], result: type[T]
    ) -> list[T | Failure]: ...

    def map(self, function: Callable[[Item], T], items: Sequence[Item], kind: object) -> list[T]: ...

"""What a reader may ask of whatever runs it."""

from __future__ import annotations

import errno
import io
import os
from typing import BinaryIO, Callable, Iterator, NamedTuple, Optional, Protocol, Sequence, TypeVar

import msgspec

from ..model.facts import Facts
from ..model.sources import Source
from .limits import open_within, read_within

T = TypeVar("T")
Item = TypeVar("Item")


class File(NamedTuple):
    """One file of many. A small one has been read already, along with others, since each visit may be a round trip."""

    path: str
    content: Optional[bytes] = None
    is_missing: bool = False

    def read(self, limit: int) -> bytes:
        """As `read_within`."""
        content = self._at_hand(limit)
        return read_within(self.path, limit) if content is None else content

    def open(self, limit: int) -> BinaryIO:
        """As `open_within`."""
        content = self._at_hand(limit)
        return open_within(self.path, limit) if content is None else io.BytesIO(content)

    def _at_hand(self, limit: int) -> bytes | None:
        if self.is_missing:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path)
        return self.content if self.content is None or len(self.content) <= limit else None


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
        self, read_one: Callable[[File], T | Failure], files: Sequence[str], result: type[T]
    ) -> list[T | Failure]: ...

    def map(self, function: Callable[[Item], T], items: Sequence[Item], kind: object) -> Iterator[T]: ...

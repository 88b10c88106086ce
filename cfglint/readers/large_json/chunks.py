"""Reads a JSON object of long lists a chunk at a time. It accepts what Python's `json` does, with the same values."""

from __future__ import annotations

import os
from typing import Any, BinaryIO, Callable, Iterable, Iterator, List, Mapping, TypeVar

import msgspec

from .parser import CHUNK_BYTES, Decode, Parser

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")
CHUNKS_IN_A_PART = 16


class Skipped(msgspec.Struct, gc=False):
    """A record of a list that nobody asked for."""


class LongList:
    """A list that is longer than a chunk. Iterating gives batches of the records that haven't been read yet.

    A batch is a list of records, or whatever `decode` gives, if that is replaced.
    """

    def __init__(self, parser: Parser, record: type[msgspec.Struct]) -> None:
        self._parser, self._record, self._start, self._has_ended = parser, record, parser.position, False
        self.decode: Decode = msgspec.json.Decoder(List[record]).decode  # type: ignore[valid-type]

    def __iter__(self) -> Iterator[Any]:
        while not self._has_ended:
            yield from self._parser.typed_batches(self.decode)
            items, self._has_ended = self._parser.plain(b"[", self._parser.position == self._start)
            yield as_records(items, self._record)

    def spread(self, gather: Callable[[Iterator[Any]], T], parallel_map: Callable[..., Iterable[Any]]) -> Iterator[T]:
        """What `gather` makes of the batches of each of the list's first parts, worked out by `parallel_map`.

        Where a part starts is a guess, which holds if the part before it decodes up to there. Records that aren't
        covered by parts that hold are left to be iterated.
        """
        parser = self._parser
        starts = [parser.position, *parser.likely_starts(CHUNKS_IN_A_PART * parser.chunk_bytes)]
        if len(starts) < 2:
            return

        def read_part(span: tuple[int, int]) -> tuple[T, int]:
            own = Parser(parser.file, parser.chunk_bytes, *span)
            return gather(own.typed_batches(self.decode)), own.position

        ends = [*starts[1:], parser.end]
        for end, (gathered, parser.position) in zip(ends, parallel_map(read_part, list(zip(starts, ends)))):
            yield gathered
            if parser.position != end:
                return


def members(
    file: BinaryIO, records: Mapping[str, type[msgspec.Struct]], chunk_bytes: int = CHUNK_BYTES
) -> Iterator[tuple[str, Iterable[list[Any]] | None]]:
    """Each key of the file's object, with batches of its list's records, or None if its value is no list.

    A key may come more than once, and then the last one counts. Every field of a record type needs a default.
    """
    parser = Parser(file, chunk_bytes, 0, os.fstat(file.fileno()).st_size)
    parser.open_object()
    is_first, is_last = True, False
    while not is_last:
        key = parser.key_of_long_list()
        if key is None:
            values, is_last = parser.plain(b"{", is_first)
            for key, value in values.items():
                yield key, [as_records(value, records.get(key, Skipped))] if isinstance(value, list) else None
        else:
            batches = LongList(parser, records.get(key, Skipped))
            yield key, batches
            for _ in batches:
                pass
            is_last = parser.ends_object()
        is_first = False
    parser.expect_end()


def as_records(items: Iterable[Any], record: type[S]) -> list[S]:
    """Plain values as records, whatever the types of their fields. What isn't an object has no field."""
    names = record.__struct_fields__
    return [
        record(**{name: item[name] for name in names if name in item}) if isinstance(item, dict) else record()
        for item in items
    ]

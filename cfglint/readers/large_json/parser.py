"""Steps through a JSON object of lists by whole records, and says where a file stops being valid."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any, BinaryIO, Callable, Iterator

import msgspec
import numpy as np

from ..limits import JSON_DEPTH, JSON_RECORD_BYTES, Unreadable, megabytes

# Makes a batch of a JSON list, or raises as msgspec does. Only a batch of no records is false.
Decode = Callable[[bytes], Any]
CHUNK_BYTES = 1 << 19
SPACE = b" \t\n\r"
CLOSERS = {b"{": b"}", b"[": b"]"}
LIST_MEMBER = re.compile(rb'[ \t\n\r]*("[^"\\\x00-\x1f\x80-\xff]*")[ \t\n\r]*:[ \t\n\r]*\[')
LONGEST_OPENING = 200
SCANNED_AT_ONCE = 1 << 16
DEPTH_STEP = np.zeros(256, np.int8)
DEPTH_STEP[list(b"[{")], DEPTH_STEP[list(b"]}")] = 1, -1
STRUCTURE = np.isin(np.arange(256), list(b'[]{}",'))


class Parser:
    """`position` is always just after a bracket or comma of the outer object, or of a list directly within it."""

    def __init__(self, file: BinaryIO, chunk_bytes: int, position: int, end: int) -> None:
        self.file = file
        self.chunk_bytes = chunk_bytes
        self.position = position
        self.end = end

    def open_object(self) -> None:
        if self._next_byte() != b"{":
            raise self._not_an_object()

    def expect_end(self) -> None:
        if self._next_byte():
            raise self._error("more follows the end of the JSON object", self.position - 1)

    def key_of_long_list(self) -> str | None:
        """If the next member is a list that is longer than a chunk, step into it."""
        chunk = self._peek(self.chunk_bytes)
        member = LIST_MEMBER.match(chunk) if _last_boundary(chunk) is None else None
        self.position += member.end() if member else 0
        return member[1][1:-1].decode() if member else None

    def likely_starts(self, step: int) -> list[int]:
        """Places in the rest of the file, about a step apart, where a record seems to start.

        One that opens with the same key as the next record is the least likely to be an object within a record.
        """
        openings = _opening(self._peek(self.chunk_bytes)).lstrip(SPACE), b"{"
        patterns = [re.compile(rb"\},[ \t\n\r]*" + re.escape(opening)) for opening in openings]
        starts = []
        for offset in range(self.position + step, self.end - step // 2, step):
            window = self._read(offset, min(step // 2, SCANNED_AT_ONCE))
            if match := patterns[0].search(window) or patterns[1].search(window):
                starts.append(offset + match.start() + len(b"},"))
        return starts

    def typed_batches(self, decode: Decode) -> Iterator[Any]:
        """Batches of the list's records, up to its last one or to a chunk that `decode` won't take."""
        while chunk := self._peek(self.chunk_bytes):
            batch = self._typed(decode, chunk, _likely_boundary(chunk))
            with suppress(Unreadable):
                batch = batch or self._typed(decode, chunk, _last_boundary(chunk, commas_only=True))
            if not batch:
                return
            yield batch

    def _typed(self, decode: Decode, chunk: bytes, comma: int | None) -> Any:
        """The records before a comma. They decode only if it really is one of this list's, so it may be a guess."""
        if comma is None:
            return []
        text = b"".join([b"[", memoryview(chunk)[:comma], b"]"])
        try:
            if not text.isascii():
                text.decode()  # msgspec doesn't check the strings that it skips.
            batch = decode(text)
        except (msgspec.DecodeError, ValueError, RecursionError):
            return []
        self.position += comma + 1 if batch else 0
        return batch

    def plain(self, opener: bytes, is_first: bool) -> tuple[Any, bool]:
        """The next entries of the object or list, as `json` reads them, and whether they are its last."""
        size = self.chunk_bytes
        while True:
            chunk = self._peek(size)
            end = _last_boundary(chunk)
            if end is not None or len(chunk) < size:
                break
            if size >= JSON_RECORD_BYTES:
                limit = megabytes(JSON_RECORD_BYTES)
                raise self._error(f"a quote or bracket is never closed, or one record is over the limit of {limit}")
            size = min(4 * size, JSON_RECORD_BYTES)
        end = len(chunk) if end is None else end
        is_last = chunk[end : end + 1] != b","
        entries = self._loads(opener + (chunk[: end + 1] if is_last else chunk[:end] + CLOSERS[opener]))
        if not entries and not (is_first and is_last):
            raise self._error("invalid JSON: a stray comma", self.position + end)
        self.position += end + 1
        return entries, is_last

    def _loads(self, text: bytes) -> Any:
        """What `json` reads from `text`, which is an opening bracket and then the file from `position` on."""
        start = self.position - 1
        try:
            return json.loads(text.decode())
        except UnicodeDecodeError as error:
            raise self._error(f"byte {text[error.start]:#04x} is not UTF-8", start + error.start) from None
        except json.JSONDecodeError as error:
            is_cut_off = error.pos == len(error.doc) or error.msg.startswith("Unterminated")
            reason = "the JSON is cut off" if is_cut_off else f"invalid JSON: {error.msg.replace(' at', '')}"
            raise self._error(reason, start + len(error.doc[: error.pos].encode())) from None
        except (ValueError, RecursionError) as error:
            raise self._error(f"Python's json can't read it: {error}") from None

    def ends_object(self) -> bool:
        byte = self._next_byte()
        if byte not in (b",", b"}"):
            reason = "invalid JSON: Expecting ',' delimiter" if byte else "the JSON is cut off"
            raise self._error(reason, self.position - len(byte))
        return byte == b"}"

    def _peek(self, size: int) -> bytes:
        return self._read(self.position, min(size, self.end - self.position))

    def _read(self, offset: int, size: int) -> bytes:
        """The bytes at an offset. The file's own position is never used, since forked processes share it."""
        return os.pread(self.file.fileno(), size, offset)

    def _next_byte(self) -> bytes:
        """Consume the next byte that isn't white space. It is empty at the end of the file."""
        while chunk := self._peek(self.chunk_bytes):
            rest = chunk.lstrip(SPACE)
            self.position += len(chunk) - len(rest[1:])
            if rest:
                return rest[:1]
        return b""

    def _not_an_object(self) -> Unreadable:
        start = self._read(0, CHUNK_BYTES).lstrip(SPACE)
        if start.startswith(b"\xef\xbb\xbf"):
            return Unreadable("it starts with a byte-order mark, which Python's json rejects", 1)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")):
            return Unreadable("it is saved as UTF-16, not UTF-8", 1)
        if start.startswith(b"["):
            return Unreadable("it holds a JSON list, where an object is needed", 1)
        return Unreadable(f"it is not a JSON object: it starts with {start[:20]!r}" if start else "it is empty", 1)

    def _error(self, reason: str, offset: int | None = None) -> Unreadable:
        offset = self.position if offset is None else offset
        line, line_start = 1, 0
        for start in range(0, offset, CHUNK_BYTES):
            chunk = self._read(start, min(CHUNK_BYTES, offset - start))
            if b"\n" in chunk:
                line, line_start = line + chunk.count(b"\n"), start + chunk.rindex(b"\n") + 1
        return Unreadable(f"{reason} (line {line:,}, column {offset - line_start + 1:,})", line)


def _opening(chunk: bytes) -> bytes:
    """The white space, the brace and the first key with which the chunk's first record seems to start."""
    return chunk[: chunk.find(b":", 0, LONGEST_OPENING) + 1]


def _likely_boundary(chunk: bytes) -> int | None:
    """The last comma between an object and one that opens as the chunk's first does."""
    found = chunk.rfind(b"}," + _opening(chunk))
    return found + 1 if found >= 0 else None


def _last_boundary(chunk: bytes, commas_only: bool = False) -> int | None:
    """In the entries of an object or list: the bracket that closes it, or else the last of its own commas."""
    if b"\\" in chunk:
        chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    unescaped = np.frombuffer(chunk, np.uint8)
    comma, depth, in_string = None, 0, False
    for start in range(0, len(chunk), SCANNED_AT_ONCE):
        places = start + np.flatnonzero(STRUCTURE.take(unescaped[start : start + SCANNED_AT_ONCE]))
        quoted = np.logical_xor.accumulate(np.append(in_string, unescaped[places] == ord('"')))
        places, in_string = places[~quoted[1:]], quoted[-1]
        depths = np.cumsum(np.append(np.int64(depth), DEPTH_STEP[unescaped[places]]))
        depths, depth = depths[1:], depths[-1]
        end = int(np.argmax(np.append(depths < 0, True)))
        if depths[:end].max(initial=0) > JSON_DEPTH:
            raise Unreadable(f"its JSON is nested deeper than the limit of {JSON_DEPTH} levels")
        commas = places[:end][(depths[:end] == 0) & (unescaped[places[:end]] == ord(","))]
        comma = int(commas[-1]) if len(commas) else comma
        if end < len(places):
            return comma if commas_only else int(places[end])
    return comma

"""Reads many files a batch at a time. A batch is one task for a worker, and one entry in the cache."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Sequence, Tuple

from ..readers.scanning import Failure, File
from ..system.names import zero_ended
from ..system.stamps import Survey, cache_key
from ..system.store import Store
from .packing import pack

# Reads names under a folder. Returns what it found, their survey, and whether the same files always give that.
BatchReader = Callable[[str, Sequence[str]], Tuple[Any, Survey, bool]]
SMALLEST, LARGEST, FEWEST = 4, 4096, 32
# A batch of `read_each` holds its small files in memory. A larger file takes longer to read than to find.
LARGEST_READ_AHEAD, MOST_READ_AHEAD = 512, 256 << 10
DIGEST_BYTES = hashlib.sha256().digest_size


def batch_size(files: int, largest: int) -> int:
    """How many files go in a batch. It is a power of two, so that a list that grows mostly keeps its batches."""
    return max(SMALLEST, min(largest, 1 << max(0, (files // FEWEST).bit_length() - 1)))


@dataclass
class Batch:
    """`prefix` starts its key in the cache, and is None if the reader's results can't be cached."""

    read: BatchReader
    prefix: str | None
    folder: str
    names: Sequence[str]
    store: Store

    @cached_property
    def _key(self) -> str:
        names = hashlib.sha256(zero_ended(self.names).encode(errors="surrogatepass")).hexdigest()
        return cache_key(
            "files", os.path.join(self.folder, self.names[0]), self.prefix, self.folder, names, len(self.names)
        )

    def cached(self) -> bytes:
        """The `result` if the cache has it and no file has changed; else nothing."""
        entry = self.prefix and self.store.get(self._key)
        return entry if entry and entry.startswith(Survey(self.folder, self.names).digest) else b""

    def fresh(self) -> bytes:
        found, survey, is_lasting = self.read(self.folder, self.names)
        result = survey.digest + pack(found)
        if self.prefix and is_lasting and survey.has_settled:
            self.store.put(self._key, result)
        return result

    def result(self) -> bytes:
        """The digest of the files' stamps, and then what the reader found, packed."""
        return self.cached() or self.fresh()


def read_each(read_one: Callable[[File], object], folder: str, paths: Sequence[str]) -> tuple[object, Survey, bool]:
    """The result of each file, as a `BatchReader` whose folder is the current one."""
    survey = Survey(folder, paths, most_bytes=MOST_READ_AHEAD)
    results = list(map(read_one, map(File, paths, survey.contents, survey.is_missing.tolist())))
    may_change = any(isinstance(result, Failure) and result.may_be_temporary for result in results)
    return results, survey, not may_change


def read_nothing(folder: str, names: Sequence[str]) -> tuple[None, Survey, bool]:
    return None, Survey(folder, names), True

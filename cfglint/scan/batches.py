"""Reads many files a batch at a time. A batch is one task for a worker, and one entry in the cache."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Sequence, Tuple

from ..readers.scanning import Failure
from ..system.names import zero_ended
from ..system.stamps import Survey, cache_key
from ..system.store import Store
from .packing import pack

# Reads names under a folder. Returns what it found, and the survey taken before, or None if that must not be cached.
BatchReader = Callable[[str, Sequence[str]], Tuple[Any, "Survey | None"]]
SMALLEST, LARGEST, FEWEST = 4, 4096, 32


def batch_size(files: int) -> int:
    """How many files go in a batch. It is a power of two, so that a list that grows mostly keeps its batches."""
    return max(SMALLEST, min(LARGEST, 1 << max(0, (files // FEWEST).bit_length() - 1)))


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
        """The packed result if the cache has it and no file has changed; else nothing."""
        entry = self.prefix and self.store.get(self._key)
        if not entry:
            return b""
        digest = Survey(self.folder, self.names).digest
        return entry[len(digest) :] if entry.startswith(digest) else b""

    def fresh(self) -> bytes:
        result, survey = self.read(self.folder, self.names)
        packed = pack(result)
        if self.prefix and survey and survey.has_settled:
            self.store.put(self._key, survey.digest + packed)
        return packed

    def result(self) -> bytes:
        return self.cached() or self.fresh()


def read_each(read_one: Callable[[str], object], folder: str, files: Sequence[str]) -> tuple[object, Survey | None]:
    """The result of each file, and the survey unless a failure among them may be temporary."""
    survey = Survey(folder, files)
    results = [read_one(file) for file in files]
    may_change = any(isinstance(result, Failure) and result.may_be_temporary for result in results)
    return results, None if may_change else survey

"""Runs readers: each source once a run, on every core, and through the cache. A reader need know none of that."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, Callable, Iterator, Sequence, TypeVar

from .. import readers
from ..errors import CfglintError
from ..model.facts import Defect, Facts, Source
from ..model.images import Images
from ..system import progress
from ..system.stamps import Survey, cache_key, code_identity
from ..system.store import Store
from ..system.workers import Workers
from .batches import Batch, BatchReader, batch_size, read_each
from .images import decode_batch, join_batches, read_batch
from .packing import joined, pack, split, unpack

T = TypeVar("T")
Item = TypeVar("Item")
Reader = Callable[[Source, "Scanner"], Facts]


@dataclass
class _Reading:
    """The paths that a running reader depends on, and whether its facts go in the cache."""

    surveys: dict[str, Survey] = field(default_factory=dict)
    is_cached: bool = True


class Scanner:
    """Gives the facts of each source, and the headers of its images.

    The facts of a reader that starts from one file are cached whole. A reader that starts from a folder, or calls
    `map_files` or `facts`, runs every time, on the cached results of those calls.
    """

    def __init__(
        self, store: Store, jobs: int | None = None, decode_images: bool = False, slurm_jobs: int | None = None
    ) -> None:
        self.store = store
        self.decode_images = decode_images
        self.slurm_jobs = slurm_jobs
        self._workers = Workers(jobs)
        self.jobs = self._workers.jobs
        self._facts: dict[str, Facts] = {}
        self._images: dict[tuple[int, str], tuple[Facts, Iterator[Any] | Images]] = {}
        self._readings: list[_Reading] = []

    def close(self) -> None:
        self._workers.close()
        self.store.trim()

    def facts(self, source: Source) -> Facts:
        self.skip_cache()
        name = cache_key("facts", source.path, source.reader, source.options)
        if name not in self._facts:
            read: Reader = import_module(f"{readers.__name__}.{readers.READERS[source.reader]}").read
            key = cache_key("facts", source.path, name, code_identity(read))
            with progress.task(f"reading {source.path}"):
                self._facts[name] = self._cached_facts(key) or self._read_facts(read, source, key)
        return self._facts[name]

    def depends_on(self, path: str) -> None:
        """Call this before reading a file other than `source.path`, or listing a folder."""
        if self._readings:
            self._readings[-1].surveys.setdefault(path, Survey("", [path]))

    def skip_cache(self) -> None:
        """Keep the facts of the reader that is running out of the cache."""
        if self._readings:
            self._readings[-1].is_cached = False

    def map_files(self, read_one: Callable[[str], T], files: Sequence[str]) -> list[T]:
        """`read_one` of every file. It must be a module-level function of the file alone, that returns plain JSON.

        A result that is a dict with the key "error" is not cached: return one when reading fails with an OSError.
        """
        self.skip_cache()
        batches = self._start(partial(read_each, read_one), code_identity(read_one), "", files, "reading files")
        return [result for batch in batches for result in batch]

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        """`function` of every item, on every core, and never cached. It returns plain JSON, which may hold arrays."""
        tasks = [partial(_packed, function, item) for item in items]
        return [unpack(result) for result in self._workers.start(tasks, may_be_quick=False)]

    def start_images(self, facts: Facts, folder: str) -> None:
        """Begin reading, in the background, what `images` will return."""
        if (id(facts), folder) not in self._images:
            read = decode_batch if self.decode_images else read_batch
            batches = self._start(read, code_identity(read), folder, facts.images, "reading images")
            self._images[id(facts), folder] = (facts, batches)

    def images(self, facts: Facts, folder: str) -> Images:
        """The headers of the images that `facts` names, under `folder`."""
        self.start_images(facts, folder)
        _, images = self._images[id(facts), folder]
        if not isinstance(images, Images):
            images = join_batches(images, len(facts.images))
            self._images[id(facts), folder] = (facts, images)
        return images

    def _cached_facts(self, key: str) -> Facts | None:
        entry = self.store.get(key)
        if entry is None:
            return None
        digests, fields = unpack(entry)
        if any(Survey("", [path]).digest.hex() != digest for path, digest in digests.items()):
            return None
        facts = Facts(**{**fields, "images": split(fields["images"])})
        facts.categories = [(value, name) for value, name in facts.categories]
        facts.defects = {kind: Defect(**defect) for kind, defect in fields["defects"].items()}
        return facts

    def _read_facts(self, read: Reader, source: Source, key: str) -> Facts:
        reading = _Reading({source.path: Survey("", [source.path])}, os.path.isfile(source.path))
        self._readings.append(reading)
        try:
            facts = read(source, self)
        except MemoryError:
            raise CfglintError(f"there is too little memory to read {source.path}") from None
        finally:
            self._readings.pop()
        facts.extra = unpack(pack(facts.extra))  # As it would come from the cache.
        is_lasting = facts.complete and reading.is_cached and all(s.has_settled for s in reading.surveys.values())
        if is_lasting and self.store.folder:
            digests = {path: survey.digest.hex() for path, survey in reading.surveys.items()}
            defects = {kind: vars(defect) for kind, defect in facts.defects.items()}
            self.store.put(key, pack([digests, {**vars(facts), "images": joined(facts.images), "defects": defects}]))
        return facts

    def _start(
        self, read: BatchReader, code: str | None, folder: str, names: Sequence[str], doing: str
    ) -> Iterator[Any]:
        size = batch_size(len(names))
        batches = [Batch(read, code, folder, names[at : at + size], self.store) for at in range(0, len(names), size)]
        if self.slurm_jobs:
            from .slurm_array import read_on_slurm

            results = read_on_slurm(batches, self.slurm_jobs, self._workers)
        else:
            results = self._workers.start([batch.result for batch in batches])
        return _unpacked(results, size, len(names), doing)


def _packed(function: Callable[[Item], object], item: Item) -> bytes:
    return pack(function(item))


def _unpacked(results: Iterator[bytes], size: int, total: int, doing: str) -> Iterator[Any]:
    with progress.task(doing, total) as task:
        for result in results:
            task.done = min(total, task.done + size)
            yield unpack(result)

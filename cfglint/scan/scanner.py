"""Runs readers: each source once a run, on every core, and through the cache. A reader need know none of that."""

from __future__ import annotations

import hashlib
import os
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, Callable, Iterator, List, Sequence, TypeVar, Union

import numpy as np
from numpy.typing import NDArray

from .. import readers
from ..errors import CfglintError
from ..model.facts import Defect, Facts
from ..model.images import Images
from ..model.sources import Source
from ..readers.images.fingerprints import Digest, digest_of
from ..readers.scanning import Failure, File
from ..system import in_flight, progress
from ..system.names import part
from ..system.stamps import Survey, cache_key, code_identity
from ..system.store import Store
from ..system.workers import Workers
from .batches import DIGEST_BYTES, LARGEST, LARGEST_READ_AHEAD, Batch, BatchReader, batch_size, read_each, read_nothing
from .copies import Positions, Scanned, compared
from .images import decode_batch, join_batches, read_batch
from .packing import pack, unpack

T = TypeVar("T")
Item = TypeVar("Item")
Reader = Callable[[Source, "Scanner"], Facts]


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
        self._images: dict[tuple[int, str], tuple[Facts, Iterator[Any] | Scanned]] = {}
        self._compared: tuple[object, list[Images]] | None = None
        self._stamps: list[tuple[str, Sequence[str], bytes]] = []
        self._unsaved: list[tuple[str, bytes, Facts]] | None = None
        self._may_cache = False
        in_flight.cap()  # A bad setting is refused on a quick disk too.

    def close(self) -> None:
        self._workers.close()
        self.store.trim()

    def facts(self, source: Source) -> Facts:
        name = repr(source)
        if name not in self._facts:
            read: Reader = import_module(f"{readers.__name__}.{readers.READERS[source.reader]}").read
            key = cache_key("facts", source.path, name, code_identity(read))
            with progress.task(f"reading {source.path}"):
                self._facts[name] = self._cached_facts(source, key) or self._read_facts(read, source, key)
        self.skip_cache()  # If another reader asked, its facts now depend on more than its own file.
        return self._facts[name]

    @contextmanager
    def saving_later(self) -> Iterator[None]:
        """Facts go to the cache only at the end of this, so that workers can be started on their images first."""
        unsaved = self._unsaved = []
        try:
            yield
        finally:
            self._unsaved = None
        for entry in unsaved:
            self._save(*entry)

    def skip_cache(self) -> None:
        """Keep the facts of the reader that is running out of the cache."""
        self._may_cache = False

    def map_files(
        self, read_one: Callable[[File], T | Failure], files: Sequence[str], result: type[T]
    ) -> list[T | Failure]:
        """`read_one` of every file, cached. It must be a module-level function of the file alone.

        `result` is the tagged `msgspec.Struct` that it returns when it doesn't fail.
        """
        self.skip_cache()
        return self._each(read_one, files, result, "reading files")

    def stamps(self, folder: str, names: Sequence[str]) -> bytes:
        """A digest of these files' stamps.

        A list that this run has read is not visited again: the digest is of the files as they were then.
        """
        for known_folder, known_names, digest in self._stamps:
            if known_folder == folder and known_names == names:
                return digest
        list(self._start(read_nothing, None, folder, names, "looking at files", Any, is_local=True))
        return self._stamps[-1][2]

    def map(self, function: Callable[[Item], T], items: Sequence[Item], kind: object = Any) -> Iterator[T]:
        """`function` of every item, on every core, and never cached. `kind` is the type that it returns."""
        tasks = [partial(_packed, function, item) for item in items]
        return (unpack(result, kind) for result in self._workers.start(tasks, may_be_quick=False))

    def start_images(self, facts: Facts, folder: str) -> None:
        """Begin reading, in the background, what `images` will return."""
        if (id(facts), folder) not in self._images:
            read = decode_batch if self.decode_images else read_batch
            batches = self._start(read, code_identity(read), folder, facts.images, "reading images", Any)
            self._images[id(facts), folder] = (facts, batches)

    def compared_images(self, lists: Sequence[tuple[Facts, str]]) -> list[Images]:
        """The headers of the images that each `Facts` names under its folder, with their twins in any of the lists."""
        key = tuple((id(facts), folder) for facts, folder in lists)
        if not lists:
            return []
        if self._compared is None or self._compared[0] != key:
            scanned = [self._scanned(facts, folder) for facts, folder in lists]
            blank_at = None if self.decode_images else partial(self._blank_at, lists)
            self._compared = key, compared(scanned, partial(self._digests_at, lists), blank_at)
        return self._compared[1]

    def _scanned(self, facts: Facts, folder: str) -> Scanned:
        self.start_images(facts, folder)
        _, scanned = self._images[id(facts), folder]
        if not isinstance(scanned, Scanned):
            scanned = join_batches(scanned, len(facts.images))
            self._images[id(facts), folder] = (facts, scanned)
        return scanned

    def _digests_at(self, lists: Sequence[tuple[Facts, str]], positions: Positions) -> list[Digest | Failure]:
        files = _paths_at(lists, positions)
        return self._each(digest_of, files, Digest, "comparing images", is_local=len(files) <= LARGEST)

    def _blank_at(self, lists: Sequence[tuple[Facts, str]], positions: Positions) -> NDArray[np.bool_]:
        files = _paths_at(lists, positions)
        batches = self._start(decode_batch, code_identity(decode_batch), "", files, "decoding images", Any, True)
        return join_batches(batches, len(files)).images.is_blank

    def _cached_facts(self, source: Source, key: str) -> Facts | None:
        entry = self.store.get(key)
        if entry is None:
            return None
        digest, fields = unpack(entry)
        if digest != Survey("", [source.path]).digest:
            return None
        fields["categories"] = [(value, name) for value, name in fields["categories"]]
        fields["defects"] = {kind: Defect(**defect) for kind, defect in fields["defects"].items()}
        return Facts(**fields)

    def _read_facts(self, read: Reader, source: Source, key: str) -> Facts:
        survey = Survey("", [source.path])
        self._may_cache = os.path.isfile(source.path) and survey.has_settled
        try:
            facts = read(source, self)
        except MemoryError:
            raise CfglintError(f"there is too little memory to read {source.path}") from None
        if self._may_cache and facts.complete and self.store.folder:
            if self._unsaved is None:
                self._save(key, survey.digest, facts)
            else:
                self._unsaved.append((key, survey.digest, facts))
        return facts

    def _save(self, key: str, digest: bytes, facts: Facts) -> None:
        # MessagePack has no form for a name that isn't UTF-8, or for every label that a plugin may yield.
        with suppress(UnicodeEncodeError, OverflowError, TypeError):
            self.store.put(key, pack([digest, facts]))

    def _each(
        self,
        read_one: Callable[[File], T | Failure],
        files: Sequence[str],
        result: type[T],
        doing: str,
        is_local: bool = False,
    ) -> list[T | Failure]:
        kind = List[Union[result, Failure]]  # type: ignore[valid-type]
        read = partial(read_each, read_one)
        batches = self._start(read, code_identity(read_one), "", files, doing, kind, is_local, LARGEST_READ_AHEAD)
        return [item for batch in batches for item in batch]

    def _start(
        self,
        read: BatchReader,
        code: str | None,
        folder: str,
        names: Sequence[str],
        doing: str,
        kind: object,
        is_local: bool = False,
        largest: int = LARGEST,
    ) -> Iterator[Any]:
        """What `read` gives for each batch of the names, as a `kind`. `is_local` work is not worth a queue."""
        size = batch_size(len(names), largest)
        parts = (part(names, start, start + size) for start in range(0, len(names), size))
        batches = [Batch(read, code, folder, own, self.store) for own in parts]
        if self.slurm_jobs and not is_local:
            from .slurm_array import read_on_slurm

            results = read_on_slurm(batches, self.slurm_jobs, self._workers)
        else:
            results = self._workers.start([batch.result for batch in batches])
        return self._unpacked(_with_progress(results, size, len(names), doing), kind, folder, names)

    def _unpacked(self, results: Iterator[bytes], kind: object, folder: str, names: Sequence[str]) -> Iterator[Any]:
        """What each batch found. Their digests are kept for `stamps`."""
        digests = []
        for result in results:
            digests.append(result[:DIGEST_BYTES])
            yield unpack(memoryview(result)[DIGEST_BYTES:], kind)
        digest = hashlib.sha256(b"".join(digests)).digest()
        self._stamps.append((folder, names, digest))


def _paths_at(lists: Sequence[tuple[Facts, str]], positions: Positions) -> list[str]:
    """The images at these ascending places in all the lists together."""
    paths: list[str] = []
    for facts, folder in lists:
        own = positions[(positions >= 0) & (positions < len(facts.images))]
        paths += [os.path.join(folder, facts.images[sample]) for sample in own.tolist()]
        positions = positions - len(facts.images)
    return paths


def _packed(function: Callable[[Item], object], item: Item) -> bytes:
    return pack(function(item))


def _with_progress(results: Iterator[bytes], size: int, total: int, doing: str) -> Iterator[bytes]:
    with progress.task(doing, total) as task:
        for result in results:
            task.done = min(total, task.done + size)
            yield result

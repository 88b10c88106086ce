"""Keeps the records that dry runs have read: for the rest of this run, and in the cache while their inputs last."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Iterator, Sequence

from .. import __version__, guest
from ..frameworks.records import wanted
from ..guest.record_messages import BuiltDataset, Records
from ..guest.used import Used, is_the_systems
from ..guest.wire import decode, encode
from ..system.stamps import Survey, cache_key, code_in
from .ledger import ledger_of, renamed
from .surroundings import digest_of

if TYPE_CHECKING:
    from ..config.loader import Config
    from ..model.job import Job, Split
    from ..source.environment import Environment
    from ..system.store import Store
    from .worker import Outcome


class KnownRecords:
    def __init__(self, store: Store, environment: Environment, command: Sequence[str] | None) -> None:
        self._store, self._environment, self._command = store, environment, command
        self._recalled: set[str] = set()
        self._built: dict[str, Sequence[BuiltDataset] | None] = {}

    def of(self, job: Job) -> dict[str, Sequence[BuiltDataset]]:
        """The dataset objects of each split of a planned job that needs them, where they are known."""
        found = {}
        for split in _splits_wanted(job):
            key = self._key(job, split)
            if key not in self._built:
                self._built[key] = self._cached(key)
                if self._built[key] is not None:
                    self._recalled.add(key)
            built = self._built[key]
            if built is not None:
                found[split.name] = built
        return found

    def forget_cached(self) -> bool:
        """Has the next dry run read again what came from the cache. Returns whether anything did."""
        recalled, self._recalled = self._recalled, set()
        self._built.update(dict.fromkeys(recalled))
        return bool(recalled)

    def keep(self, config: Config, job: Job, outcome: Outcome) -> None:
        """Keeps what a dry run read of the planned job."""
        latest = {records.split: records for attempt in outcome.attempts() for records in attempt.every(Records)}
        for split in _splits_wanted(job):
            if split.name not in latest:
                continue
            key, records = self._key(job, split), latest[split.name]
            self._built[key] = records.datasets
            is_kept = self._store.folder and all(map(_is_whole, records.datasets))
            if is_kept and (ledger := ledger_of(_lasting(records.inputs, config))):
                variables = list(records.inputs.variables)
                self._store.put(key, encode([records.datasets, ledger, variables, digest_of(variables, key)]))

    def _cached(self, key: str) -> Sequence[BuiltDataset] | None:
        entry = self._store.get(key)
        if entry is None:
            return None
        datasets, ledger, variables, digest = decode(entry)
        return datasets if digest == digest_of(variables, key) and ledger.holds() else None

    def _key(self, job: Job, split: Split) -> str:
        """Changes with the settings of the split's datasets, the files that those name, and who builds them."""
        roots = dict.fromkeys((*dataset.wrappers, dataset.node)[0] for dataset in split.datasets)
        settings = [_without_pipelines(root.value) for root in roots]
        named = Survey("", [job.local_path(path) for path in _named_paths(split)]).digest
        code = [job.script and job.script.file, job.config["custom_imports"].value, self._environment.python]
        code += [self._command, self._environment.path, __version__, code_in(os.path.dirname(guest.__file__))]
        return cache_key("records", os.getcwd(), repr([split.name, job.task, settings, named, code, job.path_map]))


def _splits_wanted(job: Job) -> list[Split]:
    names = [one.split for one in wanted(job)]
    return [split for split in job.splits if split.name in names]


def _is_whole(built: BuiltDataset) -> bool:
    return built.table is None or built.table.images.count("\0") + 1 >= built.total


def _lasting(used: Used, config: Config) -> Used:
    """Without the machine's own files, or the config's: the key has what matters of those, and an edit may not."""
    files = {os.path.realpath(file) for own in ([config.file], *config.bases.values()) for file in own}
    names = {os.path.basename(file) for file in files}

    def counts(path: str) -> bool:
        return not is_the_systems(path) and not (os.path.basename(path) in names and os.path.realpath(path) in files)

    return renamed(used, lambda path: path if counts(path) else None)


def _without_pipelines(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_pipelines(item) for key, item in value.items() if key != "pipeline"}
    return list(map(_without_pipelines, value)) if isinstance(value, (list, tuple)) else value


def _named_paths(split: Split) -> Iterator[str]:
    """The files that the datasets' settings name. Compiled code may have opened those unseen."""
    for dataset in split.datasets:
        for node in dataset.node.walk():
            root = node["data_root"].get(str) or ""
            paths = [os.path.join(root, key.value) for key in node if key.get(str)]
            yield from filter(os.path.isfile, paths)

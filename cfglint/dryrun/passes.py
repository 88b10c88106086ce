"""Remembers what a dry run that passed has observed, for as long as nothing that it could depend on changes.

An entry is found by all that is known before the dry run. Its first line is a `Pass`, which has what only the dry run
could tell. The messages follow, scrambled, since a config or a crash may hold a password.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Iterator, Mapping, Sequence

import numpy as np

from ..frameworks.records import wanted
from ..guest.observations.samples import SeenSamples
from ..guest.observations.weights import ResumeTurnedOff
from ..guest.paths import map_path
from ..guest.protocol import Device, SeenConfig
from ..guest.record_messages import Records
from ..guest.request import Request
from ..guest.used import Used, is_the_systems
from ..guest.wire import Message, decode, encode
from ..system.stamps import Survey, cache_key
from ..system.store import Store
from . import surroundings
from .ledger import Ledger, has_changed, ledger_of, renamed
from .samples import risky_samples
from .worker import Outcome

if TYPE_CHECKING:
    from ..model.job import Job
    from ..options import Options
    from ..scan.scanner import Scanner
    from ..source.environment import Environment

RESUME_KEYS = ("resume", "auto_resume")
GPU_LIBRARY = re.compile(r"libtorch_(?:cuda|hip)")


@dataclass(frozen=True)
class Pass(Message):
    """
    Attributes:
        ledgers: the files and folders of each attempt.
        variables, reads_every_variable: as in `Used`.
        minds_work_dir: whether another work directory, or one that has since been made, could change the outcome.
        salt, check: `check` is a digest of the salt, the job, its data and the variables' values.
    """

    ledgers: Sequence[Ledger]
    variables: Mapping[str, bool]
    reads_every_variable: bool
    minds_work_dir: bool
    has_samples: bool
    salt: str
    check: str = ""


class Passes:
    def __init__(self, environment: Environment, options: Options, scanner: Scanner) -> None:
        self.environment, self.options, self.scanner = environment, options, scanner

    def is_likely(self, file: str) -> bool:
        """Whether this config, as it is on disk, passed when it was last checked. It is known before it is loaded."""
        return bool(self.scanner.store.get(self._hint(file)))

    def note(self, file: str, has_passed: bool) -> None:
        if self.is_likely(file) != has_passed:
            self.scanner.store.put(self._hint(file), b"passed" * has_passed)

    def _hint(self, file: str) -> str:
        options = self.options
        job = [self.environment.python, options.overrides, options.command, options.device, options.gpus]
        return cache_key("passed", file, Survey("", [file]).digest.hex(), *job)


class Entry:
    """The place in the cache of one job's pass. It is made just before the dry run, in the job's folder."""

    def __init__(self, passes: Passes, job: Job, request: Request) -> None:
        self._passes, self._options, self._store = passes, passes.options, passes.scanner.store
        self._job, self._has_samples, self._since_ns = job, request.sample_seconds > 0, time.time_ns()
        self._identity = repr([_described(job, request, self._options), self._setting()])
        self._key = cache_key("pass", os.curdir, self._identity)
        self._data = self._data_of(job) if self._store.folder else None

    def _setting(self) -> list[object]:
        options = self._options
        place = surroundings.machine() if options.queued_as is None else options.queued_as
        steering = [options.device, options.has_allocated_gpu, float(options.dry_run_timeout)]
        return [os.getcwd(), place, steering, surroundings.programs(self._passes.environment, options)]

    def _data_of(self, job: Job) -> list[object]:
        """The stamps of all its data, and what the dry run is asked to do with that."""
        stamps = [self._passes.scanner.stamps(folder, names) for folder, names in _data_files(job)]
        return [stamps, wanted(job), risky_samples(job)]

    def _secret(self, kept: Pass) -> bytes:
        """Only someone who has the config's values and the variables' can work it out."""
        variables = surroundings.variables(kept.variables, kept.reads_every_variable, self._options)
        work_dir = [self._job.config["work_dir"].value, self._options.command] if kept.minds_work_dir else None
        return hashlib.sha256(ascii([kept.salt, self._identity, self._data, variables, work_dir]).encode()).digest()

    def recall(self) -> Outcome | None:
        first_line, _, scrambled = (self._store.get(self._key) or b"").partition(b"\n")
        if not scrambled:
            return None
        kept: Pass = decode(first_line)
        secret = self._secret(kept)
        if kept.check != hashlib.sha256(secret).hexdigest() or (self._has_samples and not kept.has_samples):
            return None
        if not all(ledger.holds() for ledger in kept.ledgers):
            return None
        outcome = None
        for messages, seconds in decode(_scrambled(scrambled, secret)):
            asked_for = [message for message in messages if self._has_samples or not isinstance(message, SeenSamples)]
            outcome = Outcome(asked_for, seconds=seconds, earlier=outcome, is_remembered=True)
        self._passes.note(self._job.file, True)
        return outcome

    def keep(self, outcome: Outcome, next_job: Job) -> None:
        """`next_job` is the job as the next check will first have it: with the records that this dry run read."""
        kept = self._pass_of(outcome) if self._store.folder else None
        if kept and next_job is not self._job:
            self._data = self._data_of(next_job)
            kept = None if any(has_changed(*files, self._since_ns) for files in _data_files(next_job)) else kept
        self._passes.note(self._job.file, kept is not None)
        if kept is None:
            return
        left_out = (Used,) if wanted(next_job) else (Used, Records)  # Those have an entry of their own.
        attempts = [
            [[message for message in attempt.messages if not isinstance(message, left_out)], attempt.seconds]
            for attempt in outcome.attempts()
        ]
        secret = self._secret(kept)
        kept = replace(kept, check=hashlib.sha256(secret).hexdigest())
        self._store.put(self._key, encode(kept) + _scrambled(encode(attempts), secret))

    def forget(self) -> None:
        """Even under `--no-cache`: a job that has just failed must not pass from memory."""
        self._passes.note(self._job.file, False)
        store = Store()
        if store.get(self._key):
            store.put(self._key, b"")

    def _pass_of(self, outcome: Outcome) -> Pass | None:
        """None if it isn't known all that the dry run used, or if some of that has changed already."""
        attempts = [used for attempt in outcome.attempts() for used in attempt.every(Used) if used.is_whole]
        if len(attempts) < len(outcome.attempts()) or self._missed_a_gpu(outcome, attempts[-1]):
            return None
        minds_work_dir = _resumes(outcome) or any(_looks_in(outcome.adapted.work_dir, used) for used in attempts)
        work_dir = None if minds_work_dir else outcome.adapted.work_dir
        ledgers = [self._ledger_of(used, work_dir) for used in attempts]
        if None in ledgers:
            return None
        return Pass(
            ledgers=list(filter(None, ledgers)),
            variables={
                name: any(one.variables.get(name) for one in attempts) for used in attempts for name in used.variables
            },
            reads_every_variable=any(used.reads_every_variable for used in attempts),
            minds_work_dir=minds_work_dir,
            has_samples=self._has_samples,
            salt=os.urandom(16).hex(),
        )

    def _ledger_of(self, used: Used, work_dir: str | None) -> Ledger | None:
        used, to_make = _apart_from(work_dir, used)
        return ledger_of(self._seen_from_here(used), self._since_ns, to_make)

    def _missed_a_gpu(self, outcome: Outcome, used: Used) -> bool:
        """Whether it fell back to the CPU beside a GPU that its torch may well be able to use next time."""
        fell_back = self._options.device == "auto" and outcome.last(Device) == Device("cpu")
        has_gpu = bool(surroundings.gpu_devices()) and not surroundings.hides_gpus()
        return fell_back and has_gpu and any(map(GPU_LIBRARY.search, used.files))

    def _seen_from_here(self, used: Used) -> Used:
        """Another machine's system files can't be seen, nor a container's own, for which its image stands."""
        options = self._options
        if options.queued_as is None and not options.dry_run_prefix:
            return used
        used = renamed(used, lambda path: None if is_the_systems(path) else path)
        if not any(map(os.path.isfile, shlex.split(options.dry_run_prefix)[1:])):
            return used
        used = renamed(used, lambda path: map_path(path, options.path_map))
        found = [*used.files, *used.folders, *used.listed]
        inside = {path for path, length in zip(found, Survey("", found).lengths.tolist()) if length < 0}
        return renamed(used, lambda path: None if path in inside else path)


def _described(job: Job, request: Request, options: Options) -> list[object]:
    """The config, the script and its arguments. A queued pass holds for another seed or work directory."""
    request = replace(request, scans={}, wanted=(), sample_seconds=0.0)
    values = job.config.value
    if options.queued_as is not None:
        values = {key: value for key, value in values.items() if key != "work_dir"}
        request = replace(request, overrides=(), script=replace(request.script, arguments=None))
    return [values, encode(request)]


def _data_files(job: Job) -> Iterator[tuple[str, Sequence[str]]]:
    """Each list of files, with its folder, spelled as the scanner has had it."""
    sources = [dataset.source for dataset in job.datasets] + [evaluator.source for evaluator in job.evaluators]
    yield "", [source.path for source in sources if source]
    for dataset in job.datasets:
        if dataset.facts:
            yield dataset.image_folder or "", dataset.facts.images
            maps = dataset.semantic_maps and dataset.semantic_maps.facts
            lists = [dataset.facts.files, dataset.facts.id_masks, maps.files if maps else None]
            yield from (("", files) for files in lists if files)


def _resumes(outcome: Outcome) -> bool:
    seen = outcome.last(SeenConfig)
    values = seen.values if seen and isinstance(seen.values, dict) else {}
    return any(map(values.get, RESUME_KEYS)) or outcome.last(ResumeTurnedOff) is not None


def _looks_in(work_dir: str | None, used: Used) -> bool:
    paths = (*used.files, *used.probed, *used.browsed)
    return used.looks_in_new_folder or any(f"{path}/".startswith(f"{work_dir}/") for path in paths)


def _apart_from(work_dir: str | None, used: Used) -> tuple[Used, list[str]]:
    """The real job makes and fills its work directory. Only what the project's own code has asked of that counts.

    The list has the folders that lead to it, which the job must still be able to make.
    """
    if work_dir is None:
        return used, []
    probed, inside = set(used.probed), os.path.join(work_dir, "")
    real = lru_cache(maxsize=None)(os.path.realpath)

    def place(path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(os.path.normpath(os.path.join(real(folder), name)), "")

    def counts(path: str) -> bool:
        return path in probed or not (inside.startswith(place(path)) or place(path).startswith(inside))

    to_make = [path for path in (*used.absent, *used.folders) if inside.startswith(place(path))]
    folders = {path: inode for path, inode in used.folders.items() if counts(path)}
    return replace(used, absent=list(filter(counts, used.absent)), folders=folders), to_make


def _scrambled(content: bytes, secret: bytes) -> bytes:
    """Doing it again gives the content back."""
    pad = hashlib.shake_256(secret).digest(len(content))
    return bytes(np.frombuffer(content, np.uint8) ^ np.frombuffer(pad, np.uint8))

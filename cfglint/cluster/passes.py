"""Remembers the dry runs that passed.

A pass is stored under a digest of the job, its data and its environment. It holds a stamp of every file that the dry
run imported or opened, and counts only while all of those are unchanged.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import shlex
from typing import TYPE_CHECKING, Any, Iterator

from .. import __version__
from ..guest.sandbox.inputs import stamp
from ..options import Options
from ..results import Report
from ..source.environment import Environment
from ..system.store import Store
from .command import essential
from .dry_job import hardware_options
from .training import Training

if TYPE_CHECKING:
    from ..model.job import Job

FORMAT_VERSION = 2
CODE = (".py", ".so", ".pth", ".egg-link", "-info")


def has_passed(key: str | None, options: Options) -> bool:
    stored = None if key is None else Store(options.cache).get(key)
    return stored is not None and all(stamp(file) == then for file, then in json.loads(stored).items())


def record_pass(key: str | None, report: Report, options: Options) -> None:
    """Only if the dry run itself passed: a failure whose finding was suppressed is still a failure."""
    has_passed = [run.status for run in report.dry_runs] == ["passed"] and report.verdict == "passed"
    if key is None or not has_passed or not report.dry_run_inputs:
        return
    (inputs,) = report.dry_run_inputs.values()
    if any(map(os.path.isfile, shlex.split(options.dry_run_prefix)[1:])):
        # A container's own files can't be seen from here. Its image, which is in the key, stands for them.
        inputs = {file: then for file, then in inputs.items() if not then or os.path.exists(file)}
    Store(options.cache).put(key, json.dumps(inputs).encode())


def key_of(job: Job, training: Training, environment: Environment, options: Options) -> str | None:
    """None if some of the job's data is out of cfglint's sight. Call it in the job's folder."""
    needed = [dataset for split in job.splits if split.needed for dataset in split.datasets]
    if not needed or any(dataset.facts is None for dataset in needed):
        return None
    values = {key: value for key, value in job.config.value.items() if key != "work_dir"}
    setup = [options.device, options.dry_run_prefix, options.path_map, options.strict, options.ignore]
    script = job.script and [job.script.file, stamp(job.script.file), job.script.module_path]
    setup += [job.gpus, options.distributed, script, essential(options.command or ())]
    place = [environment.python, environment.path, training.environment, hardware_options(training.allocation or {})]
    digest = hashlib.sha256(repr([FORMAT_VERSION, __version__, values, setup, place]).encode(errors="backslashreplace"))
    named = filter(os.path.isfile, [*_strings(values), *shlex.split(options.dry_run_prefix)])
    for files in (named, _data_files(job), _importable(environment)):
        for file in files:
            digest.update(os.fsencode(f"{file}\0{stamp(file)}\0"))
    return f"dry-run-{digest.hexdigest()}"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list, tuple)):
        members = value.values() if isinstance(value, dict) else value
        for item in members:
            yield from _strings(item)


def _data_files(job: Job) -> Iterator[str]:
    yield from (evaluator.source.path for evaluator in job.evaluators if evaluator.source)
    for dataset in job.datasets:
        if dataset.source:
            yield dataset.source.path
        if dataset.facts:
            yield from dataset.facts.files or ()
            yield from map(dataset.image_path, range(len(dataset.facts.images)))


def _importable(environment: Environment) -> Iterator[str]:
    """The top of the module path, where a new module or package would change what an import finds."""
    for folder in environment.path:
        for place in sorted(glob.glob(os.path.join(glob.escape(folder), "*"))):
            if place.endswith(CODE):
                yield place
            elif os.path.isfile(os.path.join(place, "__init__.py")):
                yield os.path.join(place, "__init__.py")

"""Remembers the dry runs that passed, by a digest of everything that could change their outcome."""

from __future__ import annotations

import glob
import hashlib
import os
import shlex
from typing import TYPE_CHECKING, Any, Iterator

from .. import __version__
from ..formats.store import Store
from ..frameworks.builder import custom_imports
from ..options import Options
from ..results import Report
from ..source.environment import Environment
from .checks import PACKAGES, is_library
from .dry_job import hardware_options
from .training import Training

if TYPE_CHECKING:
    from ..frameworks.job import Job

FORMAT_VERSION = 1
CODE = (".py", ".so", ".pth", ".egg-link")


def has_passed(key: str | None, options: Options) -> bool:
    return key is not None and Store(options.cache).get(key) is not None


def record_pass(key: str | None, report: Report, options: Options) -> None:
    """Only if the dry run itself passed: a failure whose finding was suppressed is still a failure."""
    has_passed = [run.status for run in report.dry_runs] == ["passed"] and report.verdict == "passed"
    if key is not None and has_passed:
        Store(options.cache).put(key, b"passed")


def key_of(job: Job, training: Training, environment: Environment, options: Options) -> str | None:
    """None if some of the job's data is out of cfglint's sight. Call it in the job's folder."""
    needed = [dataset for split in job.splits if split.needed for dataset in split.datasets]
    if not needed or any(dataset.facts is None for dataset in needed):
        return None
    values = {key: value for key, value in job.config.value.items() if key != "work_dir"}
    setup = [options.device, options.dry_run_prefix, options.path_map, options.strict, options.ignore, job.gpus]
    place = [environment.python, environment.path, training.environment, hardware_options(training.allocation or {})]
    digest = hashlib.sha256(repr([FORMAT_VERSION, __version__, values, setup, place]).encode(errors="backslashreplace"))
    named = filter(os.path.isfile, [*_strings(values), *shlex.split(options.dry_run_prefix)])
    for files in (named, _data_files(job), _code_files(job, environment)):
        for file in files:
            digest.update(os.fsencode(f"{file}\0{_stamp(file)}\0"))
    return f"dry-run-{digest.hexdigest()}"


def _stamp(file: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _data_files(job: Job) -> Iterator[str]:
    yield from (evaluator.source.path for evaluator in job.evaluators if evaluator.source)
    for dataset in job.datasets:
        if dataset.source and dataset.facts:
            yield dataset.source.path
            yield from dataset.facts.files or ()
            yield from map(dataset.image_path, range(len(dataset.facts.images)))


def _code_files(job: Job, environment: Environment) -> Iterator[str]:
    """The frameworks' files and the project's own. The other installed packages count by their metadata folders."""
    imports = custom_imports(job.config.value)
    for name in dict.fromkeys([*PACKAGES, *(module.partition(".")[0] for module in imports)]):
        yield from _files_under(environment.locate(name) or "") if name.isidentifier() else ()
    for folder in environment.path:
        for place in sorted(glob.glob(os.path.join(glob.escape(folder), "*"))):
            if place.endswith((*CODE, "-info")):
                yield place
            elif not is_library(folder) and os.path.isfile(os.path.join(place, "__init__.py")):
                yield from _files_under(place)


def _files_under(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(
            name for name in folders if name.isidentifier() and name not in ("__pycache__", "work_dirs")
        )
        yield from (os.path.join(folder, name) for name in sorted(files) if name.endswith((".py", ".so")))

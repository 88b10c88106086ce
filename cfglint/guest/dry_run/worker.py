"""One dry run in one process. The parent sends the set-up, then the framework to import, then the job."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import os
import resource
import shutil
import signal
import sys
import threading
import warnings
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Iterator

from .. import protocol
from ..channel import Channel
from ..sandbox.sandbox import Sandbox
from ..stack import crash_of, current_stack
from . import adapting, device, excuses, isolation, provenance
from .reporter import CannotRun, Reporter
from .shrinking import shrink
from .trainer import Trainer

if TYPE_CHECKING:
    from ..guard.checks import Violation


def _import_framework(name: str, uses_mmengine: bool) -> None:
    """Only what the framework's tools/train.py would have imported, so that the same classes are registered."""
    import_module("mmengine.runner" if uses_mmengine else "mmcv.runner")
    import_module(name)
    for module in ("models", "datasets", "engine", "evaluation") if uses_mmengine else ("apis",):
        try:
            import_module(f"{name}.{module}")
        except Exception as error:
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == f"{name}.{module}"
            every_job_needs_it = name.startswith("mm") and module != "evaluation"
            if every_job_needs_it and not is_absent:  # A job that needs any other fails later, and is reported.
                raise


@contextlib.contextmanager
def _own_work() -> Iterator[None]:
    """No code of the job's runs here, so no error here is the job's."""
    try:
        yield
    except Exception as error:
        raise CannotRun(f"cfglint's own code failed in {sys.executable}: {excuses.first_line(error)}") from None


class Worker:
    def __init__(self, setup: protocol.Setup, reporter: Reporter) -> None:
        self._setup, self._reporter = setup, reporter
        self.sandbox = Sandbox(setup.scratch)
        self._on_cpu = True
        self._bad_index: protocol.BadIndex | None = None

    def serve(self, messages: Iterator[Any]) -> None:
        try:
            self._reporter.enter("import")
            import_module("torch")
            framework: protocol.ImportFramework = next(messages)
            _import_framework(framework.name, framework.uses_mmengine)
            request: protocol.Request = next(messages)
            threading.Thread(
                target=_end_when_parent_hangs_up, args=(messages, self._setup.scratch), daemon=True
            ).start()
            self._take_device()
            with _own_work():
                self.sandbox.confine()
            self._run(framework, request)
            with _own_work():
                self._reporter.send(protocol.Finished(self.sandbox.inputs.stamps()))
        except (Exception, SystemExit) as error:
            self._reporter.send(self._account_for(error))
        self._reporter.send(self.sandbox.held_back())
        self._reporter.send(protocol.PeakMemory(_peak_memory_mb(self._on_cpu)))

    def _take_device(self) -> None:
        name = device.take_device(self._setup.device, self._setup.has_allocated_gpu)
        self._on_cpu = name == "cpu"
        self._reporter.send(protocol.Device(name))
        self._look_for_other_programs(device.NEW_CONTEXT_BYTES)

    def _look_for_other_programs(self, context_bytes: float) -> None:
        if not self._on_cpu:
            self._reporter.send(protocol.Sharing(device.is_shared(context_bytes)))

    def _run(self, framework: protocol.ImportFramework, request: protocol.Request) -> None:
        from ..guard.install import Guard
        from .records import send_records
        from .trial import Trial

        if request.has_group:
            isolation.join_group_of_one(self._setup.scratch, self._on_cpu)
            self._reporter.note("in a process group of one")
        if not request.may_use_modes:
            self._reporter.note("the guard left indexing unchecked")
        self._reporter.enter("config")
        generation = _generation(framework)
        config = generation.load_config(request, framework.name, self._reporter)
        provenance.record(config._cfg_dict)
        self._adapt(config._cfg_dict, request)
        trainer = generation(config, framework.name, self._reporter)
        self._reporter.model = trainer.model
        with _own_work():
            Guard(self._keep_bad_index).install(request.may_use_modes)
        request = send_records(trainer, request, self._reporter, self.sandbox.inputs)
        Trial(trainer, request, self._reporter, syncs_norms=bool(config.get("sync_bn"))).run()

    def _keep_bad_index(self, violation: Violation, operator: str, device_name: str) -> None:
        """It is reported only if it stops the job, which may catch the error."""
        stack = current_stack(self._reporter.model)
        self._bad_index = protocol.BadIndex(self._reporter.stage, stack, operator, device_name, *violation)

    def _adapt(self, settings: Any, request: protocol.Request) -> None:
        if request.path_map:
            adapting.map_paths(settings, request.path_map)
        work_dir = adapting.move_work_dir(settings, request.file, self._setup.scratch)
        for tracker in adapting.silence_trackers(settings):
            self._reporter.skip(tracker, "the dry run reports to no tracker")
        adapting.shorten_accumulation(settings, 1 if self._on_cpu else 2)
        adapting.use_one_process(settings)
        if request.distributed is not False:
            adapting.use_plain_parts(settings)
        adapting.keep_every_detection(settings)
        if self._on_cpu:
            adapting.use_full_precision(settings, self._reporter)
        shrunk = shrink(settings) if self._on_cpu and request.may_shrink else None
        downloads = adapting.drop_downloads(settings)
        self._reporter.send(
            protocol.Adapted(os.path.realpath(work_dir), shrunk, downloads, adapting.uses_amp(settings))
        )

    def _account_for(self, error: BaseException) -> protocol.Fault | protocol.Stopped:
        """The error as the job's fault, or as the reason that the dry run can't go on."""
        if isinstance(error, device.BrokenGPU):
            return protocol.UnusableGPU(self._reporter.stage, protocol.Stack(), str(error))
        if self._bad_index and "OutOfRange" in f"{type(error).__name__} {error}":
            return self._bad_index
        excuse = excuses.excuse(error, self._on_cpu, self.sandbox)
        if excuse:
            return excuse.message
        self._look_for_other_programs(device.USED_CONTEXT_BYTES)
        return replace(
            crash_of(error, self._reporter.stage, self._reporter.model),
            needs_group=excuses.needs_group(error),
            may_mind_guard=excuses.may_mind_guard(error, self._on_cpu),
        )


def _generation(framework: protocol.ImportFramework) -> type[Trainer]:
    if framework.uses_mmengine:
        from .mmengine_trainer import MMEngineTrainer

        return MMEngineTrainer
    from .mmcv_trainer import MMCVTrainer

    return MMCVTrainer


def _peak_memory_mb(on_cpu: bool) -> float:
    if not on_cpu:
        return float(import_module("torch").cuda.max_memory_allocated()) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _end_when_parent_hangs_up(messages: Iterator[Any], scratch: str) -> None:
    """Behind a wrapper such as srun or docker, the parent's signals don't reach this process."""
    next(messages, None)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def main() -> None:
    channel = Channel()
    messages, reporter = iter(channel), Reporter(channel)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)  # Shows the parent where a job hangs.
    warnings.simplefilter("ignore")
    setup: protocol.Setup = next(messages)
    os.chdir(setup.folder)
    sys.path += [entry for entry in setup.path if entry not in sys.path]
    isolation.prepare_process(setup.device, setup.scratch)
    worker = Worker(setup, reporter)
    try:
        worker.serve(messages)
    finally:
        worker.sandbox.remove_scratch()
    ctypes.CDLL(None).fflush(None)  # Some CUDA extensions report a failed launch only with printf.
    reporter.send(protocol.Done())
    os._exit(0)

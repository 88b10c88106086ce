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
from importlib import import_module
from typing import Any, Iterator

from ..channel import Channel
from ..sandbox.sandbox import Sandbox
from ..stack import describe_exception
from . import adapting, device, excuses, isolation
from .reporter import CannotRun, Reporter
from .shrinking import shrink


def _import_framework(name: str, era: int) -> None:
    """Only what the framework's tools/train.py would have imported, so that the same classes are registered."""
    import_module("mmengine.runner" if era == 3 else "mmcv.runner")
    import_module(name)
    for module in ("models", "datasets", "engine", "evaluation") if era == 3 else ("apis",):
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
    def __init__(self, setup: Any, reporter: Reporter) -> None:
        self._setup, self._reporter = setup, reporter
        self.sandbox = Sandbox(setup["scratch"])
        self._on_cpu = True
        self._violations: list[Any] = []

    def serve(self, messages: Iterator[Any]) -> None:
        try:
            self._reporter.enter("import")
            import_module("torch")
            framework = next(messages)
            _import_framework(framework["framework"], framework["era"])
            request = {**framework, **next(messages)}
            watched = (messages, self._setup["scratch"])
            threading.Thread(target=_end_when_parent_hangs_up, args=watched, daemon=True).start()
            self._take_device()
            with _own_work():
                self.sandbox.confine()
            self._run(request)
            with _own_work():
                self._reporter.send("finished", inputs=self.sandbox.inputs.stamps())
        except (Exception, SystemExit) as error:
            self._report(error)
        self._reporter.send("held-back", **self.sandbox.held_back())
        self._reporter.send("memory", megabytes=_peak_memory_mb(self._on_cpu))

    def _take_device(self) -> None:
        name = device.take_device(self._setup["device"], self._setup["has_allocated_gpu"])
        self._on_cpu = name == "cpu"
        self._reporter.send("device", name=name)
        self._look_for_other_programs(device.NEW_CONTEXT_BYTES)

    def _look_for_other_programs(self, context_bytes: float) -> None:
        if not self._on_cpu:
            self._reporter.send("sharing", is_shared=device.is_shared(context_bytes))

    def _run(self, request: Any) -> None:
        from ..guard.install import Guard
        from .trial import Trial

        if request["has_group"]:
            isolation.join_group_of_one(self._setup["scratch"], self._on_cpu)
        trainer = self._build(request)
        self._reporter.model = trainer.model
        with _own_work():
            Guard(self._violations.append).install(request["may_use_modes"])
        Trial(trainer, request, self._reporter).run()

    def _build(self, request: Any) -> Any:
        self._reporter.enter("config")
        if request["era"] == 3:
            from .mmengine_trainer import MMEngineTrainer as Generation
        else:
            from .mmcv_trainer import MMCVTrainer as Generation  # type: ignore[assignment]

        config = Generation.load_config(request)
        settings = config._cfg_dict
        request["syncs_norms"] = bool(settings.get("sync_bn"))
        if request["path_map"]:
            adapting.map_paths(settings, request["path_map"])
        work_dir = adapting.move_work_dir(settings, request["file"], self._setup["scratch"])
        for tracker in adapting.silence_trackers(settings):
            self._reporter.skip(tracker, "the dry run reports to no tracker")
        if request.get("resumes"):
            self._reporter.skip("resuming", "the dry run loads the checkpoint's weights, and starts at the first step")
        adapting.shorten_accumulation(settings, 1 if self._on_cpu else 2)
        adapting.use_one_process(settings)
        if request["distributed"] is not False:
            adapting.use_plain_parts(settings)
        adapting.keep_every_detection(settings)
        if self._on_cpu:
            adapting.use_full_precision(settings, self._reporter)
        shrunk = shrink(settings) if self._on_cpu and request["may_shrink"] else None
        downloads = adapting.drop_downloads(settings)
        amp = adapting.uses_amp(settings)
        self._reporter.send("adapted", shrunk=shrunk, downloads=downloads, amp=amp, work_dir=os.path.realpath(work_dir))
        return Generation(config, request["framework"], self._reporter)

    def _report(self, error: BaseException) -> None:
        """Sends the error as the job's fault, or as the reason that the dry run can't go on."""
        reporter, reason = self._reporter, excuses.excuse(error, self._on_cpu, self.sandbox)
        if isinstance(error, device.UnusableGPU):
            reporter.fault("unusable-gpu", text=str(error))
        elif self._violations and "OutOfRange" in f"{type(error).__name__} {error}":
            reporter.fault("violation", **self._violations[-1])
        elif reason:
            reporter.send("cannot-run", why=str(reason), kind=reason.kind)
        else:
            self._look_for_other_programs(device.USED_CONTEXT_BYTES)
            reporter.fault(
                "crash",
                needs_group=excuses.needs_group(error),
                may_mind_guard=excuses.may_mind_guard(error, self._on_cpu),
                **describe_exception(error),
            )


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
    setup = next(messages)
    os.chdir(setup["folder"])
    sys.path += [entry for entry in setup["path"] if entry not in sys.path]
    isolation.prepare_process(setup["device"], setup["scratch"])
    worker = Worker(setup, reporter)
    try:
        worker.serve(messages)
    finally:
        worker.sandbox.remove_scratch()
    ctypes.CDLL(None).fflush(None)  # Some CUDA extensions report a failed launch only with printf.
    reporter.send("done")
    os._exit(0)

"""One dry run in one process. The parent sends the set-up, and then, while torch is imported, the job."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import os
import resource
import shutil
import signal
import sys
import threading
import warnings
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Iterator, NoReturn

from .. import protocol
from ..channel import Channel
from ..request import Request, Setup
from ..sandbox.sandbox import Sandbox
from ..sandbox.watching import saw_config
from ..stack import crash_of, current_stack
from ..wire import Message
from . import device, excuses, isolation
from .overheads import cut_overheads
from .reporter import CannotDrive, CannotRun, Reporter
from .trainer import Trainer

if TYPE_CHECKING:
    from ..guard.checks import Violation
    from .handover import Handover


@contextlib.contextmanager
def _own_work() -> Iterator[None]:
    """No code of the job's runs here, so no error here is the job's."""
    try:
        yield
    except Exception as error:
        raise CannotRun(f"cfglint's own code failed in {sys.executable}: {excuses.first_line(error)}") from None


class Worker:
    def __init__(self, setup: Setup, reporter: Reporter) -> None:
        self._setup, self._reporter = setup, reporter
        self._sandbox = Sandbox(setup.scratch)
        self._on_cpu = True
        self._bad_index: protocol.BadIndex | None = None
        self._handover: Handover | None = None

    def serve(self, messages: Iterator[Any]) -> NoReturn:
        try:
            self._reporter.enter("import")
            cut_overheads()
            import_module("torch")
            self._request: Request = next(messages)
            threading.Thread(
                target=_end_when_parent_hangs_up, args=(messages, self._setup.scratch), daemon=True
            ).start()
            self._take_device()
            with _own_work():
                self._sandbox.confine()
            self._run_script()
        except (Exception, SystemExit, CannotDrive) as error:
            self._end(self._account_for(error))

    def _run_script(self) -> NoReturn:
        """The script ends up in `_finish`, if all goes well."""
        from . import cpu, starting
        from .handover import Handover
        from .launcher import Launcher
        from .mmcv_start import watch_mmcv
        from .mmengine_start import watch_mmengine

        request = self._request
        with _own_work():
            handover = Handover(request, self._reporter, self._setup.scratch, self._on_cpu, self._finish)
            self._handover = handover
            handover.watch_loading()
            watch_mmengine(handover)
            watch_mmcv(handover)
            starting.stop_own_loop(lambda: handover.has_runner)
            starting.stay_in_this_process(lambda: handover.config is not None)
            if request.checkpoint:
                starting.stop_own_test(lambda: handover.has_runner)
            if self._on_cpu:
                cpu.stand_in_for_gpu(lambda: handover.has_runner)
            Launcher(self._setup.scratch, self._on_cpu, self._reporter).install(request.has_launcher)
        try:
            starting.run_script(request, self._reporter, self._setup.scratch)
        except (Exception, SystemExit) as error:
            has_every_argument = request.runs_command and request.script.has_every_argument
            may_lack_input = not has_every_argument and handover.config is None and not excuses.needs_group(error)
            lacked = starting.lacked_input(error) if may_lack_input else None
            if lacked:
                raise CannotDrive(lacked) from None
            raise
        why = f"it ended without {'testing' if request.checkpoint else 'training'}"
        self._end(protocol.Undriven(why, has_ended=True))

    def _finish(self, make_trainer: Callable[[], Trainer]) -> NoReturn:
        """It never returns to the script, which would go on to save or test a model that hasn't been trained."""
        from ..guard.install import Guard
        from .optimiser import send_left_out_later, send_optimiser
        from .records import send_records
        from .schedule import send_schedule
        from .trial import Trial

        try:
            trainer = make_trainer()
            self._reporter.model = trainer.model
            with _own_work():
                Guard(self._keep_bad_index).install(self._request.may_use_modes)
            if not self._request.may_use_modes:
                self._reporter.note("the guard left indexing unchecked")
            request = send_records(trainer, self._request, self._reporter, self._sandbox.inputs)
            schedule = send_schedule(trainer, request.gpus or 1, self._reporter)
            trial = Trial(trainer, request, self._reporter)
            trial.run()
            optimiser = send_optimiser(trainer, schedule, self._reporter)
            trial.run_later_stages(self._excuse)
            send_left_out_later(trainer, optimiser, self._reporter)
            last_word: Message = protocol.Finished()
        except (Exception, SystemExit) as error:
            last_word = self._account_for(error)
        self._end(last_word)

    def _end(self, last_word: Message) -> NoReturn:
        try:
            self._reporter.send(last_word)
            self._reporter.send(self._sandbox.held_back())
            self._reporter.send(protocol.PeakMemory(_peak_memory_mb(self._on_cpu)))
            with contextlib.suppress(Exception):  # The job may have broken anything. Its pass is then not remembered.
                if self._handover and self._handover.config is not None:
                    saw_config(self._sandbox.inputs, self._handover.values())
                self._reporter.send(self._sandbox.inputs.used())
        finally:
            self._sandbox.remove_scratch()
        ctypes.CDLL(None).fflush(None)  # Some CUDA extensions report a failed launch only with printf.
        self._reporter.send(protocol.Done())
        os._exit(0)

    def _take_device(self) -> None:
        name = device.take_device(self._setup.device, self._setup.has_allocated_gpu)
        self._on_cpu = name == "cpu"
        self._reporter.send(protocol.Device(name))
        self._look_for_other_programs(device.NEW_CONTEXT_BYTES)

    def _look_for_other_programs(self, context_bytes: float) -> None:
        if not self._on_cpu:
            self._reporter.send(protocol.Sharing(device.is_shared(context_bytes)))

    def _keep_bad_index(self, violation: Violation, operator: str, device_name: str) -> None:
        """It is reported only if it stops the job, which may catch the error."""
        stack = current_stack(self._reporter.model)
        self._bad_index = protocol.BadIndex(self._reporter.stage, stack, operator, device_name, *violation)

    def _excuse(self, error: BaseException) -> CannotRun | None:
        is_building = self._reporter.stage.name in ("script", "build")
        if is_building and self._handover and self._handover.lacks_download and excuses.misses_download(error):
            return CannotRun(f"the model needs weights that the dry run doesn't download ({excuses.first_line(error)})")
        return excuses.excuse(error, self._on_cpu, self._sandbox)

    def _account_for(self, error: BaseException) -> Message:
        """The error as the job's fault, or as the reason that the dry run can't go on."""
        if isinstance(error, CannotDrive):
            return protocol.Undriven(str(error))
        if isinstance(error, device.BrokenGPU):
            return protocol.UnusableGPU(self._reporter.stage, protocol.Stack(), str(error))
        if self._bad_index and "OutOfRange" in f"{type(error).__name__} {error}":
            return self._bad_index
        excuse = self._excuse(error)
        if excuse:
            return excuse.message
        self._look_for_other_programs(device.USED_CONTEXT_BYTES)
        return replace(
            crash_of(error, self._reporter.stage, self._reporter.model),
            needs_group=excuses.needs_group(error) or excuses.may_need_launcher(error),
            may_mind_guard=excuses.may_mind_guard(error, self._on_cpu),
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
    gc.disable()  # Until the job is handed over. Imports make much to walk, and little garbage.
    channel = Channel()
    messages, reporter = iter(channel), Reporter(channel)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)  # Shows the parent where a job hangs.
    warnings.simplefilter("ignore")
    setup: Setup = next(messages)
    os.chdir(setup.folder)
    sys.path += [entry for entry in setup.path if entry not in sys.path]
    isolation.prepare_process(setup.device, setup.scratch)
    Worker(setup, reporter).serve(messages)

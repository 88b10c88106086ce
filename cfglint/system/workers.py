"""Runs tasks in forked processes, which start in a millisecond and inherit their inputs.

Unlike the standard pools, nothing is pickled, no worker outlives a killed parent, and a killed worker hangs nothing.
"""

from __future__ import annotations

import contextlib
import gc
import os
import queue
import signal
import struct
import tempfile
import threading
import time
import warnings
from typing import Callable, Iterator, NoReturn, Optional, Sequence, Tuple

from . import in_flight
from .cores import default_jobs

Task = Callable[[], bytes]
# A task's position and its result, or None when a worker has ended.
Message = Optional[Tuple[int, bytes]]
WORTH_FORKING_SECONDS = 0.02
POSITION_AND_SIZE = struct.Struct("QQ")


class Worker:
    def __init__(self, tasks: Sequence[Task], counter: int, siblings: Sequence[Worker]) -> None:
        self._pipe, outlet = os.pipe()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # Our other threads hold no lock that a task needs.
                self._pid = os.fork()
            if self._pid == 0:
                _serve(tasks, counter, outlet, [worker._pipe for worker in (self, *siblings)])
        except OSError:
            os.close(self._pipe)
            raise
        finally:
            os.close(outlet)
        self._listener = threading.Thread()

    def listen(self, messages: queue.SimpleQueue[Message]) -> None:
        self._listener = threading.Thread(target=self._listen, args=(messages,), daemon=True)
        try:
            self._listener.start()
        except RuntimeError:  # The user is out of threads.
            messages.put(None)

    def _listen(self, messages: queue.SimpleQueue[Message]) -> None:
        with contextlib.suppress(MemoryError, struct.error), open(self._pipe, "rb", closefd=False) as stream:
            while header := stream.read(POSITION_AND_SIZE.size):
                position, size = POSITION_AND_SIZE.unpack(header)
                result = stream.read(size)
                if len(result) == size:
                    messages.put((position, result))
        messages.put(None)

    def wait(self) -> None:
        if self._listener.is_alive():
            self._listener.join()

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self.wait()
        os.close(self._pipe)


def _serve(tasks: Sequence[Task], counter: int, outlet: int, inherited: Sequence[int]) -> NoReturn:
    """Each worker takes the next task when it is free, so a slow core or file holds up no others.

    They count by the offset of a file that they share: moving it is atomic, and leaves no lock for a killed worker.
    """
    try:
        gc.freeze()  # Collecting would copy every inherited page.
        for descriptor in inherited:  # Then writing fails once the parent is gone.
            os.close(descriptor)
        with open(outlet, "wb") as stream:
            while (position := os.lseek(counter, 1, os.SEEK_CUR) - 1) < len(tasks):
                result = tasks[position]()
                stream.writelines([POSITION_AND_SIZE.pack(position, len(result)), result])
                stream.flush()
    finally:
        os._exit(0)


class Workers:
    """At most `jobs` workers at a time."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or default_jobs()
        self._live: list[Worker] = []

    def start(self, tasks: Sequence[Task], may_be_quick: bool = True) -> Iterator[bytes]:
        """The results in order. The work goes on in the background until they are asked for.

        What the workers leave undone, by an exception or by dying, is done again in this process, and so raises here.
        """
        for worker in self._live:  # One crew at a time keeps to the limits on cores and on file operations.
            worker.wait()
        done: list[bytes] = []
        deadline = time.monotonic() + WORTH_FORKING_SECONDS
        while may_be_quick and len(done) < len(tasks) and time.monotonic() < deadline:
            done.append(tasks[len(done)]())
        rest = tasks[len(done) :]
        crew = self._fork(rest, min(self.jobs, len(rest)))
        messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        for worker in crew:
            worker.listen(messages)
        return self._collect(done, rest, crew, messages)

    def _fork(self, tasks: Sequence[Task], count: int) -> list[Worker]:
        crew: list[Worker] = []
        if count < 2:
            return crew
        # An OSError means that the user is out of processes or memory.
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as counter, in_flight.shared_among(count):
            for _ in range(count):
                crew.append(Worker(tasks, counter.fileno(), self._live))
                self._live.append(crew[-1])
        return crew

    def _collect(
        self, done: list[bytes], tasks: Sequence[Task], crew: list[Worker], messages: queue.SimpleQueue[Message]
    ) -> Iterator[bytes]:
        arrived: dict[int, bytes] = {}
        working = len(crew)
        try:
            yield from done
            for position, task in enumerate(tasks):
                while working and position not in arrived:
                    message = messages.get()
                    working -= message is None
                    arrived.update([message] if message else [])
                yield arrived.pop(position) if position in arrived else task()
        finally:
            self._dismiss(crew)

    def _dismiss(self, crew: Sequence[Worker]) -> None:
        for worker in [worker for worker in self._live if worker in crew]:
            self._live.remove(worker)
            worker.close()

    def close(self) -> None:
        self._dismiss(self._live)

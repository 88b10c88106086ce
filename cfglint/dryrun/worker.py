"""Talks to one worker process, which imports torch while the static checks run."""

from __future__ import annotations

import os
import shlex
import signal
import tempfile
import time
from dataclasses import dataclass, field
from typing import TypeVar

from ..errors import CfglintError
from ..guest.protocol import Adapted, Done, Progress, Stage
from ..guest.request import Request, Setup
from ..guest.wire import Message
from ..options import Options
from ..source.environment import Environment
from ..system import progress
from ..system.child import Child, ChildEnded

M = TypeVar("M", bound=Message)
STACK_DUMP_SECONDS = 0.3
# glibc then keeps the memory of freed tensors, in large pages. Getting it anew takes a fifth of a step on a CPU.
MALLOC_SETTINGS = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_threshold=0x2000000", "trim_threshold=0x40000000", "top_pad=0x1000000")
)


@dataclass
class Outcome:
    """What a worker said. `ended` is set if it never finished, and `output` is then the end of what it printed.

    `earlier` is the outcome of the attempt before, which this one was made to settle.
    With `is_remembered`, the worker said it in an earlier check.
    """

    messages: list[Message] = field(default_factory=list)
    ended: TimeoutError | ChildEnded | None = None
    output: str = ""
    seconds: float = 0.0
    earlier: Outcome | None = None
    is_remembered: bool = False

    def every(self, kind: type[M]) -> list[M]:
        return [message for message in self.messages if isinstance(message, kind)]

    def last(self, kind: type[M]) -> M | None:
        return next((message for message in reversed(self.messages) if isinstance(message, kind)), None)

    def attempts(self) -> list[Outcome]:
        """The earlier outcomes, and then this one."""
        return [*self.earlier.attempts(), self] if self.earlier else [self]

    @property
    def stage(self) -> Stage:
        return self.last(Stage) or Stage()

    @property
    def adapted(self) -> Adapted:
        return self.last(Adapted) or Adapted()


class Worker:
    """Good for one job, since a job leaves its marks on the registries and on CUDA."""

    def __init__(self, environment: Environment, options: Options) -> None:
        self._prefix = shlex.split(options.dry_run_prefix)
        is_elsewhere = bool(self._prefix) and not environment.is_for_training
        python = "python" if is_elsewhere and options.python is None else environment.python
        variables = {"CUDA_LAUNCH_BLOCKING": "1", "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", MALLOC_SETTINGS)}
        try:
            self._child = Child(python, "dry_run.worker", variables, self._prefix)
        except OSError as error:
            raise CfglintError(f"can't run {[*self._prefix, python][0]} for the dry run: {error.strerror}") from None
        self._scratch = tempfile.TemporaryDirectory(prefix="cfglint-")
        path = [os.getcwd()] if is_elsewhere else environment.path
        self._child.send(Setup(os.getcwd(), path, self._scratch.name, options.device, options.has_allocated_gpu))

    def run(self, request: Request) -> Outcome:
        outcome, started = Outcome(), time.monotonic()
        self._child.send(request)
        try:
            while not outcome.last(Done):
                outcome.messages.append(self._receive(started + request.seconds))
        except (TimeoutError, ChildEnded) as error:
            outcome.ended = error
            if isinstance(error, TimeoutError) and not self._prefix:
                self._child.signal(signal.SIGUSR1)
                time.sleep(STACK_DUMP_SECONDS)
        outcome.output, outcome.seconds = self._child.output(), time.monotonic() - started
        return outcome

    def _receive(self, deadline: float) -> Message:
        """The next message that is no report of progress. Those are shown."""
        message: Message = self._child.receive(deadline - time.monotonic())
        while isinstance(message, Progress):
            with progress.task(message.doing, message.total) as task:
                task.done = message.done
                message = self._child.receive(deadline - time.monotonic())
        return message

    def close(self) -> None:
        self._child.close()
        self._scratch.cleanup()

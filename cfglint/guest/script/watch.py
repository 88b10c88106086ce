"""Guards a script from the moment it imports torch, and stops it after so many optimiser steps."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import socket
import sys
from typing import TYPE_CHECKING, Any

from ..importing import when_imported
from ..protocol import BadIndex, Stage
from ..run_messages import Guarded
from ..stack import crash_of, current_stack
from ..wire import Message, encode

if TYPE_CHECKING:
    from ..guard.checks import Violation

EVENTS_VARIABLE = "CFGLINT_RUN_EVENTS"
STEPS_VARIABLE = "CFGLINT_RUN_STEPS"
TRAINING = Stage("train")
SHOW_STACK = signal.SIGURG  # No training script uses it, and a process that doesn't expect it ignores it.


def tell(message: Message) -> None:
    """Append a line to the file that every process of the command shares."""
    with contextlib.suppress(OSError), open(os.environ[EVENTS_VARIABLE], "ab", buffering=0) as events:
        events.write(encode(message))


def _tell_bad_index(violation: Violation, operator: str, device: str) -> None:
    tell(BadIndex(TRAINING, current_stack(), operator, device, *violation))


def _guard(torch: Any) -> None:
    from ..guard.install import Guard
    from .several_gpus import avoid_nccl
    from .steps import StepWatch

    Guard(_tell_bad_index).install()
    StepWatch(int(os.environ[STEPS_VARIABLE]), tell).install()
    avoid_nccl()
    if sys.__stderr__:
        faulthandler.register(SHOW_STACK, sys.__stderr__, all_threads=False)
    tell(Guarded(socket.gethostname(), os.getpid()))


def start() -> None:
    show = sys.excepthook

    def tell_and_show(kind: Any, error: BaseException, trace: Any) -> None:
        tell(crash_of(error, TRAINING))
        show(kind, error, trace)

    if EVENTS_VARIABLE in os.environ:
        sys.excepthook = tell_and_show
        when_imported("torch", _guard)

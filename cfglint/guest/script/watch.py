"""Guards a script from the moment it imports torch, and stops it after so many optimiser steps."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import json
import os
import signal
import socket
import sys
from typing import Any

from ..importing import when_imported
from ..stack import describe_exception

EVENTS_VARIABLE = "CFGLINT_RUN_EVENTS"
STEPS_VARIABLE = "CFGLINT_RUN_STEPS"
SHOW_STACK = signal.SIGURG  # No training script uses it, and a process that doesn't expect it ignores it.


def tell(event: str, facts: dict[str, Any]) -> None:
    """Append a line to the file that every process of the command shares."""
    facts.pop("owners", None)
    with contextlib.suppress(OSError), open(os.environ[EVENTS_VARIABLE], "ab", buffering=0) as events:
        events.write(json.dumps({"event": event, "pid": os.getpid(), **facts}).encode() + b"\n")


def _guard(torch: Any) -> None:
    from ..guard.install import Guard
    from .several_gpus import avoid_nccl
    from .steps import StepWatch

    Guard(functools.partial(tell, "violation")).install()
    StepWatch(int(os.environ[STEPS_VARIABLE]), tell).install()
    avoid_nccl()
    if sys.__stderr__:
        faulthandler.register(SHOW_STACK, sys.__stderr__, all_threads=False)
    tell("guarded", {"host": socket.gethostname()})


def start() -> None:
    show = sys.excepthook

    def tell_and_show(kind: Any, error: BaseException, trace: Any) -> None:
        tell("crash", describe_exception(error))
        show(kind, error, trace)

    if EVENTS_VARIABLE in os.environ:
        sys.excepthook = tell_and_show
        when_imported("torch", _guard)

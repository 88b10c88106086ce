"""Chooses the command, and turns every way of ending into an exit status."""

from __future__ import annotations

import os
import signal
import sys
from importlib import import_module
from typing import NoReturn, Sequence

from ..errors import Terminated
from ..system import startup
from ..system.streams import guarded, tell

COMMANDS = {
    "plan": "show what the job will do: its steps, rate, weights, stages and checkpoints",
    "labels": "show the path of each label as a table",
    "run": "run a PyTorch script under the guard, for a few steps",
    "data": "check annotations against a class count, with no config",
    "explain": "find the cause behind a crash log",
    "launch": "check the config that a command trains with, then run the command",
    "template": "print the mmengine hook or the Slurm filter",
    "rules": "list the rules, or print one's page",
    "cache": "show or clear the cache",
}


def main(arguments: Sequence[str]) -> int:
    command, rest = (arguments[0], arguments[1:]) if arguments and arguments[0] in COMMANDS else ("check", arguments)
    return guarded(lambda: int(import_module(f"{__package__}.{command}").main(list(rest))))


def console() -> NoReturn:
    def leave(number: int, frame: object) -> None:
        raise Terminated(number)

    startup.take_process()
    _stand_in_for_closed_streams()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, leave)
    try:
        sys.exit(main(sys.argv[1:]))
    except Terminated as ending:
        tell(f"stopped by {signal.Signals(ending.number).name}")
        raise
    except KeyboardInterrupt:
        tell("interrupted")
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Dying of the signal lets a calling script stop too.
        os.kill(os.getpid(), signal.SIGINT)
        sys.exit(130)


def _stand_in_for_closed_streams() -> None:
    """Each takes the free descriptor, which a file or a pipe would get otherwise. Writing to stdout still fails."""
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_RDONLY))
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")

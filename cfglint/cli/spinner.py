"""Shows long work on a terminal. Batch logs get nothing, and a quick run never imports rich."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from typing import Iterator

from ..report.terminal import is_terminal
from ..system import progress
from ..system.printable import printable

QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.1

# A worker that was forked in the middle of the display's imports would wait for ever on a module's lock.
_importing = threading.Lock()
os.register_at_fork(before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release)


def _status() -> str:
    tasks = [task for task in list(progress.running) if task.total != 1]
    steps = (f"{task.description} {task.done:,}/{task.total:,}" if task.total else task.description for task in tasks)
    return printable(": ".join(steps) or "working")


def _show_until(finished: threading.Event) -> None:
    if finished.wait(QUIET_SECONDS):
        return
    with _importing:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

    spinner, console = Spinner("dots"), Console(stderr=True)
    with Live(spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False):
        while not finished.wait(REFRESH_SECONDS):
            spinner.update(text=Text(_status(), no_wrap=True, overflow="ellipsis"))


@contextmanager
def showing_progress() -> Iterator[None]:
    if not is_terminal(sys.stderr):
        yield
        return
    finished = threading.Event()
    display = threading.Thread(target=_show_until, args=(finished,), daemon=True)
    display.start()
    try:
        yield
    finally:
        finished.set()
        display.join()

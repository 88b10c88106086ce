"""The guest's end of the conversation with `cfglint.system.child.Child`."""

from __future__ import annotations

import os
import signal
import threading
import time
from typing import Any, Iterator

from .wire import decode, encode


class Channel:
    """Takes stdin and stdout for messages. User code then reads nothing and prints to stderr."""

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()

    def __iter__(self) -> Iterator[Any]:
        return (decode(line) for line in self._requests)

    def send(self, message: Any) -> None:
        self._replies.write(encode({"cfglint": message}))
        self._replies.flush()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)

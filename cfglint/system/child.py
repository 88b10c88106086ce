"""Runs a module of `cfglint.guest` in another interpreter, and exchanges JSON lines with it."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
from typing import IO, Any, Mapping, Sequence

from ..guest.wire import decode, encode

GUEST = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "guest", "__main__.py")
OUTPUT_KEPT = 1 << 20
WRAPPER_GRACE_SECONDS = 5


class ChildEnded(Exception):
    """The child exited, or was killed, before it answered."""

    def __init__(self, status: int) -> None:
        super().__init__(f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with {status}")
        self.status = status


class Child:
    """A guest process in its own process group, which `close` kills whole. The guest does the same if we die."""

    def __init__(
        self, python: str, module: str, env: Mapping[str, str] | None = None, prefix: Sequence[str] = ()
    ) -> None:
        self._is_wrapped = bool(prefix)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [*prefix, python, GUEST, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                if line.startswith(b'{"cfglint":'):  # Wrappers and site hooks print before the guest takes stdout.
                    self._lines.put(line)
        self._lines.put(None)

    def send(self, message: Any) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `receive` reports how it ended.
            self._process.stdin.write(encode(message))
            self._process.stdin.flush()

    def receive(self, timeout: float) -> Any:
        """The next message. Raises TimeoutError or ChildEnded."""
        try:
            line = self._lines.get(timeout=max(timeout, 0))
        except queue.Empty:
            raise TimeoutError from None
        if line is None:
            self._lines.put(None)
            raise ChildEnded(self._process.wait())
        return decode(line)["cfglint"]

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def output(self) -> str:
        """The end of what the child printed, on either stream."""
        size = os.fstat(self._output.fileno()).st_size
        return os.pread(self._output.fileno(), OUTPUT_KEPT, max(0, size - OUTPUT_KEPT)).decode(errors="replace")

    def close(self) -> None:
        if self._is_wrapped:  # A wrapper such as srun has work elsewhere to cancel.
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(WRAPPER_GRACE_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        self._output.close()

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

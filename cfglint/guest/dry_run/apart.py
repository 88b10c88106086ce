"""Does work in a forked copy of this process, so that no change, crash or hang of it reaches the dry run."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import signal
import time
from typing import Any, Callable, Iterable, Iterator, NoReturn, TypeVar

from ..wire import Message, decode, encode
from .excuses import first_line

M = TypeVar("M", bound=Message)
MOST_OPEN_FILES = 1024


class Unfinished(Exception):
    """Why the work ended early, in words."""


def yielded_apart(work: Callable[[], Iterable[M]], seconds: float) -> Iterator[M]:
    """What `work` yields in the copy, which must not touch CUDA."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    deadline = time.monotonic() + seconds
    with receiver, _keeping_file_positions():
        with sender:
            copy = os.fork()
            if not copy:
                _serve(work, sender)
        try:
            while receiver.poll(max(deadline - time.monotonic(), 0)):
                answer = decode(receiver.recv_bytes())
                if answer is None:
                    return
                if isinstance(answer, str):
                    raise Unfinished(answer)
                yield answer
            raise Unfinished(f"loading them took over {seconds:.2g} s")
        except EOFError:
            raise Unfinished("the process that loaded them died") from None
        finally:
            os.kill(copy, signal.SIGKILL)
            os.waitpid(copy, 0)


def _serve(work: Callable[[], Iterable[Message]], sender: Any) -> NoReturn:
    """Sends each message, and then None or an error in words."""
    try:
        gc.disable()  # Freeing a tensor on the GPU would abort the copy.
        silence = os.open(os.devnull, os.O_WRONLY)  # The job's output is read for the cause of its crash.
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        for message in work():
            sender.send_bytes(encode(message))
        sender.send_bytes(encode(None))
    except BaseException as error:
        sender.send_bytes(encode(str(error) if isinstance(error, Unfinished) else first_line(error)))
    finally:
        os._exit(0)


@contextlib.contextmanager
def _keeping_file_positions() -> Iterator[None]:
    """The copy shares each open file's position, such as that of an archive which a dataset reads from."""
    positions = {}
    for descriptor in range(3, MOST_OPEN_FILES):
        with contextlib.suppress(OSError):
            positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        yield
    finally:
        for descriptor, position in positions.items():
            with contextlib.suppress(OSError):
                os.lseek(descriptor, position, os.SEEK_SET)

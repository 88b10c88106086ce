"""Keeps many file operations in flight where the disk makes each one wait, and one where it doesn't.

Work starts in the calling thread. It moves to threads only when that thread has spent its time waiting, and not
computing, twice in a row. So no file system need be recognised, and one list may span quick and slow ones.
"""

from __future__ import annotations

import contextlib
import math
import os
import queue
import resource
import threading
import time
from dataclasses import dataclass, field
from typing import Callable, Iterator, Sequence, TypeVar

from ..errors import CfglintError

T = TypeVar("T")
Item = TypeVar("Item")
# Others share the metadata server.
DEFAULT_CAP = 128
# A file in the page cache waits for nothing, and a round trip on a quick network takes about three times this.
SLOW_SECONDS = 50e-6
SLOW_PARTS = 2
IDLE_SECONDS = 0.5
GROWTH, LARGEST_PART, LARGEST_IN_A_THREAD = 8, 256, 64
# What each thread is allowed of the process's limits: the kernel opens files in groups, and glibc reserves a heap.
NEEDS = {resource.RLIMIT_NOFILE: 16, resource.RLIMIT_AS: 256 << 20}


@dataclass
class _Process:
    """`sharers` is how many processes share the cap, and `slow_parts` how many parts in a row have waited."""

    sharers: int = 1
    slow_parts: int = 0
    helpers: list[threading.Thread] = field(default_factory=list)
    calls: queue.SimpleQueue[Callable[[], None]] = field(default_factory=queue.SimpleQueue)

    def call_helpers(self, work: Callable[[], None], count: int) -> None:
        """Have up to `count` threads run `work`. Unlike a standard pool's, they end when idle, and forks start anew."""
        self.helpers = [helper for helper in self.helpers if helper.is_alive()]
        for _ in range(min(count, len(self.helpers))):
            self.calls.put(work)
        with contextlib.suppress(RuntimeError):  # The user is out of threads.
            while len(self.helpers) < count:
                helper = threading.Thread(target=self._help, args=(work,), daemon=True)
                helper.start()
                self.helpers.append(helper)

    def _help(self, work: Callable[[], None]) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                work()
                work = self.calls.get(timeout=IDLE_SECONDS)

    def forget_helpers(self) -> None:
        self.helpers, self.calls = [], queue.SimpleQueue()


_process = _Process()
os.register_at_fork(after_in_child=_process.forget_helpers)


def cap() -> int:
    """How many operations all of a run's workers may have in flight."""
    number = os.environ.get("CFGLINT_FILES_IN_FLIGHT") or str(DEFAULT_CAP)
    if not number.isdecimal() or int(number) < 1:
        raise CfglintError(f"CFGLINT_FILES_IN_FLIGHT must be a whole number above 0, not {number!r}")
    return int(number)


@contextlib.contextmanager
def shared_among(processes: int) -> Iterator[None]:
    """Keep this process to its part of the cap."""
    _process.sharers *= processes
    try:
        yield
    finally:
        _process.sharers //= processes


def each(operation: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`operation` of every item, in order. It must be safe in threads, and safe to repeat."""
    parts = in_parts(lambda start, stop: [operation(item) for item in items[start:stop]], len(items))
    return [result for part in parts for result in part]


def in_parts(operation: Callable[[int, int], T], count: int) -> list[T]:
    """`operation(start, stop)` of ranges that together make `range(count)`, in order."""
    results = []
    start, size = 0, 1
    while start < count:
        stop = min(count, start + size)
        idle_before = _idle_time()
        results.append(operation(start, stop))
        is_slow = _idle_time() - idle_before > SLOW_SECONDS * (stop - start)
        _process.slow_parts = _process.slow_parts + 1 if is_slow else 0
        if _process.slow_parts >= SLOW_PARTS:
            return results + _in_threads(operation, stop, count)
        # A busy machine makes a long part wait too, but seldom the short one after it.
        start, size = stop, GROWTH if is_slow else min(LARGEST_PART, size * GROWTH)
    return results


def _idle_time() -> float:
    """A clock that runs only while this thread doesn't."""
    return time.perf_counter() - time.thread_time()


def _most_threads() -> int:
    limits = {kind: resource.getrlimit(kind)[0] for kind in NEEDS}
    left = {kind: limit for kind, limit in limits.items() if limit != resource.RLIM_INFINITY}
    with contextlib.suppress(OSError, KeyError):  # A program that calls cfglint may hold most of its descriptors.
        left[resource.RLIMIT_NOFILE] -= len(os.listdir("/dev/fd"))
    return max(1, min([cap() // _process.sharers, *(left[kind] // NEEDS[kind] for kind in left)]))


def _in_threads(operation: Callable[[int, int], T], start: int, stop: int) -> list[T]:
    """A part that raises in a thread is done again in this one, and so raises here."""
    most = _most_threads()
    size = max(1, min(LARGEST_IN_A_THREAD, math.ceil((stop - start) / most)))
    parts = [(first, min(stop, first + size)) for first in range(start, stop, size)]
    waiting = parts[::-1]
    done: dict[tuple[int, int], T] = {}
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()

    def work() -> None:
        with contextlib.suppress(IndexError):  # Only `pop` can tell, since other threads pop too.
            while True:
                part = waiting.pop()
                with contextlib.suppress(Exception):
                    done[part] = operation(*part)
                ended.put(None)

    try:
        _process.call_helpers(work, min(most, len(parts)) - 1)
        work()
        for _ in parts:
            ended.get()
    finally:
        waiting.clear()  # After Ctrl-C.
    return [done.pop(part) if part in done else operation(*part) for part in parts]

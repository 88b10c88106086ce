"""Lets the job write its first checkpoint. Each later one is a link to that, so that hooks find their files."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator

from ..paths import is_url

if TYPE_CHECKING:
    from .hollowing import Hollowing

LARGEST_MODEL_BYTES = 2**30


class Checkpoints:
    """
    Attributes:
        now: how many iterations a checkpoint that is saved now has behind it. The clock sets it.
        files: the path of each by its time, without those for a best score.
        sizes: the bytes of one, by whether it is for a best score.
        to_resume: a file that has just been written, for the clock to resume from.
        unsaved: why the job's checkpoints are not written, if they aren't.
        seconds: the time that writing has taken, and `is_writing` whether it goes on.
        hollowing: set if the values of large tensors may stay out of the file.
    """

    def __init__(self) -> None:
        self.now: int | None = None
        self.files: dict[int, str] = {}
        self.sizes: dict[bool, int] = {}
        self.to_resume: str | None = None
        self.unsaved: str | None = None
        self.seconds = 0.0
        self.is_writing = False
        self.hollowing: Hollowing | None = None
        self._originals: dict[bool, tuple[str, int]] = {}

    def save(self, path: str, write: Callable[[], None], model: Any, is_best: bool, latest: str | None = None) -> None:
        """`write` is the runner's own way to save it at `path`, with a link to it at `latest`."""
        if self.now is not None and not is_best:
            self.files[self.now] = path
        if is_url(path):
            self.unsaved = "they go to remote storage"
            return
        if not self._has_original(is_best):
            self._write(path, write, model, is_best)
        _link(self._originals[is_best][0], path)
        if latest:
            _link(self._originals[is_best][0], latest)

    @contextlib.contextmanager
    def resuming(self) -> Iterator[None]:
        if self.hollowing:
            self.hollowing.is_resuming = True
        try:
            yield
        finally:
            if self.hollowing:
                self.hollowing.is_resuming = False

    def _has_original(self, is_best: bool) -> bool:
        """False again once a hook has changed the file through one of its links."""
        original, written = self._originals.get(is_best, ("", 0))
        return os.path.exists(original) and os.stat(original).st_mtime_ns == written

    def _write(self, path: str, write: Callable[[], None], model: Any, is_best: bool) -> None:
        original, started = os.path.join(tempfile.mkdtemp(), "checkpoint.pth"), time.perf_counter()
        if sum(weight.numel() * weight.element_size() for weight in model.parameters()) > LARGEST_MODEL_BYTES:
            self.unsaved = "the model has over 1 GB of weights"
        else:
            self.is_writing = True
            try:
                with self.hollowing.saving() if self.hollowing else contextlib.nullcontext():
                    write()
            finally:
                self.is_writing = False
                self.seconds += time.perf_counter() - started
        if not self.unsaved and os.path.isfile(path):
            shutil.move(path, original)
            self.to_resume = self.to_resume if is_best or is_best in self.sizes else original
            self.sizes[is_best] = os.path.getsize(original) + (self.hollowing.spared_bytes if self.hollowing else 0)
        else:
            self.unsaved = self.unsaved or "the runner gives them names of its own"
            open(original, "wb").close()
        self._originals[is_best] = original, os.stat(original).st_mtime_ns


def _link(original: str, path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if os.path.lexists(path):
        os.remove(path)
    os.symlink(original, path)

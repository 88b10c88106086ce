"""Puts the parts together, lists what they held back, and tells which errors come from them."""

from __future__ import annotations

import errno
import os
import re
import shutil
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

from ..protocol import HeldBack
from . import landlock, watching
from .callers import SANDBOX
from .inputs import Inputs
from .intercept import Interceptor
from .overlay import Overlay, Refused
from .programs import Programs

# Drivers and compilers write their caches from compiled code, or load what they wrote.
CACHE_VARIABLES = (
    *("CUDA_CACHE_PATH", "PYTORCH_KERNEL_CACHE_PATH", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR"),
    *("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"),
)
DENIED = re.compile(r"Permission denied|unable to open database|readonly database|cannot be opened|open file failed")
MISSING = re.compile(r"No such file|not exist|No module named|[Cc]annot open|[Uu]nable to (?:open|create)")


class Sandbox:
    def __init__(self, scratch: str) -> None:
        """From here on, Python's writes go to the scratch folder."""
        self._scratch = scratch
        self._overlay, self.inputs = Overlay(scratch), Inputs(scratch)
        self._programs = Programs(self.inputs)
        self._unconfined = ThreadPoolExecutor(1)
        sys.dont_write_bytecode = True
        os.environ.update(dict.fromkeys(CACHE_VARIABLES, scratch), PYTHONDONTWRITEBYTECODE="1")
        Interceptor(self._overlay, self.inputs).install()
        self._programs.install()
        watching.watch(self.inputs)

    def confine(self) -> None:
        """From here on, the kernel refuses other writes. Start CUDA first: it may need a setuid program to start."""
        self._unconfined.submit(int).result()  # Starts the thread that will be able to remove the scratch folder.
        self._programs.are_confined = landlock.confine_writes([self._scratch, "/dev", "/proc"])

    def remove_scratch(self) -> None:
        self._unconfined.submit(shutil.rmtree, self._scratch, True).result()

    def held_back(self) -> HeldBack:
        """Libraries' caches, in the hidden folders of the home, are left out."""
        caches = os.path.join(os.path.realpath(os.path.expanduser("~")), ".")
        files = sorted({*self._overlay.changed(), *self._overlay.touched})
        return HeldBack(
            files=[file for file in files if not file.startswith((caches, "/dev/shm/pym-"))],
            started=sorted(set(self._programs.started)),
            withheld=sorted(set(self._programs.withheld)),
        )

    def may_have_caused(self, error: BaseException) -> bool:
        """Whether the job might not have met this error, had it been free to write."""
        if isinstance(error, Refused) or self._programs.withheld:
            return True
        if self._programs.has_one_failed() and isinstance(error, (OSError, subprocess.SubprocessError)):
            return True
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        if any(file.endswith("torch/utils/cpp_extension.py") for file in files):
            return True  # The job would have found the extension in its cache, built already.
        if isinstance(error, OSError) and files and files[-1].startswith(SANDBOX):
            return error.errno == errno.EXDEV  # The first Landlock lets nothing move between folders.
        if self._programs.are_confined and DENIED.search(str(error)):
            return True
        stems = {os.path.splitext(os.path.basename(file))[0] for file in self._overlay.changed()}
        return bool(MISSING.search(str(error))) and not stems.isdisjoint(re.findall(r"[\w-]+", str(error)))

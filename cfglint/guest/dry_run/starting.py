"""Starts the job's script in this process, and tells whether it lacked something that only its user knows."""

from __future__ import annotations

import argparse
import importlib.util
import itertools
import linecache
import multiprocessing.process
import os
import random
import re
import runpy
import sys
import traceback
from importlib import import_module
from typing import Any, Callable

import numpy as np
import torch

from ..paths import AWAITED, framework_script
from ..protocol import Started
from ..request import Request
from .excuses import first_line
from .reporter import CannotDrive, CannotRun, Reporter

PLAIN_SCRIPT = os.path.join(os.path.dirname(__file__), "plain_script.py")
ARGUMENTS = re.compile(r"\bargs\.|\bargv\b")


def run_script(request: Request, reporter: Reporter, scratch: str) -> None:
    """It returns only if the script ends before it has started a runner."""
    script = request.script
    sys.path[:0] = script.module_path
    file = script.file
    if file is None or request.uses_fallback:
        sys.path += script.later_path
        for module in script.imports:
            import_module(module)
        file = _fallback(request)
    reporter.send(Started(None if file == PLAIN_SCRIPT else file))
    sys.argv = [file, *(_empty_checkpoint(scratch) if word == AWAITED else word for word in _arguments(request, file))]
    reporter.enter("script")
    for seed in (random.seed, np.random.seed, torch.manual_seed):  # A job with no seed draws one from these.
        seed(0)
    try:
        runpy.run_path(file, run_name="__main__")
    except SystemExit as exit:
        if exit.code:
            raise


def _fallback(request: Request) -> str:
    spec = importlib.util.find_spec(request.framework)
    name = "test.py" if request.checkpoint else "train.py"
    file = framework_script(os.path.dirname(spec.origin), name) if spec and spec.origin else None
    if file and not (request.script.file and os.path.samefile(file, request.script.file)):
        return file
    if request.uses_mmengine:
        return PLAIN_SCRIPT
    raise CannotRun(f"it has no script to run, since {request.framework} came without one; name yours with --script")


def _arguments(request: Request, file: str) -> list[str]:
    if request.runs_command:
        return list(request.script.arguments or ())
    with open(file, "rb") as stream:
        source = stream.read()
    arguments = [request.file, request.checkpoint] if request.checkpoint else [request.file]
    if request.checkpoint and not request.uses_mmengine and re.search(rb"--out['\"]", source):
        arguments += ["--out", "results.pkl"]  # It must be asked for something, and never gets to write this.
    if request.has_launcher and b"--launcher" in source:
        arguments += ["--launcher", "pytorch"]
    return arguments


def _empty_checkpoint(scratch: str) -> str:
    file = os.path.join(scratch, "awaited.pth")
    torch.save({"state_dict": {}, "meta": {}}, file)
    return file


def lacked_input(error: BaseException) -> str | None:
    """For a script that didn't get all of its arguments: the one, or the variable, that it stopped for, in words."""
    frames = traceback.extract_tb(error.__traceback__)
    file, line = frames[-1].filename, frames[-1].line or ""
    if isinstance(error, SystemExit) and file == argparse.__file__:
        return "it needs other arguments than the config"
    lacks_variable = (
        isinstance(error, KeyError) and frames[-1].name == "__getitem__" and "environ" in (frames[-2].line or "")
    )
    lacks_word = isinstance(error, IndexError) and "argv" in line
    has_empty_option = "None" in str(error) and any("args." in (frame.line or "") for frame in frames[-3:])
    is_refusal = isinstance(error, (SystemExit, AssertionError)) or line.startswith("raise ")
    refuses_arguments = is_refusal and ARGUMENTS.search(linecache.getline(file, (frames[-1].lineno or 1) - 1) + line)
    if lacks_variable or lacks_word or has_empty_option or refuses_arguments:
        return f"it needs more than the config ({first_line(error)})"
    return None


def stay_in_this_process(has_config: Callable[[], bool]) -> None:
    """A process that a script spawns to train in would be out of the dry run's reach, and train for real."""
    start = multiprocessing.process.BaseProcess.start

    def run_first_rank(function: Callable[..., object], args: Any = (), *more: Any, **options: Any) -> None:
        function(0, *args)

    def watched_start(process: Any) -> None:
        method = process._start_method or multiprocessing.get_start_method(allow_none=True)
        if not has_config() and method in ("spawn", "forkserver"):
            raise CannotDrive("it spawns a process before it builds the job")
        start(process)

    torch.multiprocessing.spawn = torch.multiprocessing.start_processes = run_first_rank
    multiprocessing.process.BaseProcess.start = watched_start  # type: ignore[method-assign,assignment]


def stop_own_loop(has_runner: Callable[[], bool]) -> None:
    """A script that trains in a loop of its own would go on for hours. One backward pass may still be set-up."""
    backward, passes = torch.autograd.backward, itertools.count(1)

    def counted_backward(*args: Any, **kwargs: Any) -> Any:
        if not has_runner() and next(passes) > 1:
            raise CannotDrive("it trains without a runner of mmengine or mmcv")
        return backward(*args, **kwargs)

    torch.autograd.backward = counted_backward


def stop_own_test(has_runner: Callable[[], bool]) -> None:
    """A script that tests in a loop of its own would go through the whole split."""
    iterate = torch.utils.data.DataLoader.__iter__

    def watched_iterate(loader: Any) -> Any:
        if not has_runner():
            raise CannotDrive("it tests without mmengine's runner or the framework's single_gpu_test")
        return iterate(loader)

    torch.utils.data.DataLoader.__iter__ = watched_iterate

"""Runs any PyTorch command under the guard, for a few optimiser steps."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import IO, Sequence

from ..engine import dry_run_rules as pages
from ..errors import CfglintError
from ..explain import explain
from ..guest.protocol import BadIndex, Crash, Stack
from ..guest.run_messages import Guarded, NotFinite, ScriptStep
from ..guest.script import watch
from ..guest.wire import Message, decode
from ..results import DryRun, Finding, Location, Report, Skipped
from ..system.child import ChildEnded
from ..wording import count, short_path
from . import wording
from .worker import STACK_DUMP_SECONDS, Outcome

GRACE_SECONDS = 10
POLL_SECONDS = 0.05
CHUNKS_KEPT = 256


def run_script(command: Sequence[str], steps: int, timeout: float) -> Report:
    """`timeout` is for each step, and the first one's includes the script's start."""
    outcome = _run(command, steps, timeout)
    name = next((word for word in command if word.endswith(".py")), shlex.join(command))
    done = max((step.number for step in outcome.every(ScriptStep)), default=0)
    is_complete = any(step.is_last for step in outcome.every(ScriptStep))
    report = Report(_findings(outcome, name, is_complete))
    if not report.findings and isinstance(outcome.ended, TimeoutError):
        why = f"no optimiser step came in {timeout:g} s; raise --timeout"
        report.findings.append(_timeout(outcome, name, done))
        report.skipped.append(Skipped(name, "the rest of the script", why, "unfinished"))
        return report
    if not report.findings and not outcome.last(Guarded):
        report.failures.append(f"nothing was checked: {name} never imported torch, or Python was run with -I, -E or -S")
        return report
    if not report.findings and not done:
        report.skipped.append(Skipped(name, "training", "the script ended before any optimiser step", "unavailable"))
        return report
    on_device = outcome.last(BadIndex) or outcome.last(ScriptStep)
    device = on_device.device if on_device else "unknown"
    note = f"{'stopped' if is_complete else 'it ended'} after {count(done, 'optimiser step')}"
    seconds = round(outcome.seconds, 2)
    report.dry_runs.append(DryRun(name, "failed" if report.findings else "passed", device, seconds, notes=(note,)))
    return report


def _run(command: Sequence[str], steps: int, timeout: float) -> Outcome:
    """Once the verdict is in, the command has a moment to tidy up, in case it caught what was meant to stop it."""
    outcome, started = Outcome(), time.monotonic()
    deadline, has_verdict = started + timeout, False
    chunks: deque[bytes] = deque(maxlen=CHUNKS_KEPT)
    with tempfile.NamedTemporaryFile(prefix="cfglint-") as events:
        process = _start(command, events.name, steps)
        echo = threading.Thread(target=_echo, args=(process.stdout, chunks), daemon=True)
        try:
            echo.start()
            while process.poll() is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                for event in _read_new(events, outcome):
                    if not has_verdict and _is_verdict(event):
                        deadline, has_verdict = time.monotonic() + GRACE_SECONDS, True
                    elif not has_verdict and isinstance(event, ScriptStep):
                        deadline = time.monotonic() + timeout
            if process.poll() is None and not has_verdict:
                outcome.ended = TimeoutError()
                _ask_for_stack(outcome)
        finally:
            _stop(process)
        _read_new(events, outcome)
    echo.join(1)
    if process.returncode and not outcome.ended:
        outcome.ended = ChildEnded(process.returncode)
    outcome.output, outcome.seconds = b"".join(list(chunks)).decode(errors="replace"), time.monotonic() - started
    return outcome


def _ask_for_stack(outcome: Outcome) -> None:
    """Of the last process to import torch, which under a launcher is one of the ranks."""
    guarded = outcome.last(Guarded)
    if guarded and guarded.host == socket.gethostname():
        with contextlib.suppress(OSError):
            os.kill(guarded.pid, watch.SHOW_STACK)
        time.sleep(STACK_DUMP_SECONDS)


def _start(command: Sequence[str], events: str, steps: int) -> subprocess.Popen[bytes]:
    environment = {
        **os.environ,
        "CUDA_LAUNCH_BLOCKING": "1",
        "TORCHDYNAMO_DISABLE": "1",  # A compiled kernel would hide its indices from the guard.
        "PYTHONUNBUFFERED": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(watch.__file__).parent), os.environ.get("PYTHONPATH")])),
        watch.EVENTS_VARIABLE: events,
        watch.STEPS_VARIABLE: str(steps),
    }
    try:
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, start_new_session=True
        )
    except OSError as error:
        raise CfglintError(f"can't run {command[0]}: {error.strerror}") from None


def _echo(stream: IO[bytes], chunks: deque[bytes]) -> None:
    """The command's output goes to stderr, since stdout is the report's."""
    with stream:
        while chunk := os.read(stream.fileno(), 1 << 16):
            chunks.append(chunk)
            with contextlib.suppress(OSError):
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()


def _read_new(events: IO[bytes], outcome: Outcome) -> list[Message]:
    whole, newline, partial = events.read().rpartition(b"\n")
    events.seek(-len(partial), os.SEEK_CUR)
    new = [decode(line) for line in whole.splitlines()] if newline else []
    outcome.messages += new
    return new


def _is_verdict(event: Message) -> bool:
    if isinstance(event, ScriptStep):
        return event.is_last
    return isinstance(event, BadIndex) or (isinstance(event, NotFinite) and event.is_final)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM comes first, since a launcher such as torchrun has to pass it on to ranks in other process groups."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)


def _findings(outcome: Outcome, name: str, is_complete: bool) -> list[Finding]:
    """How a command exits once it has been stopped, as when a rank misses its peers, is no fault of its own."""
    for bad_index in outcome.every(BadIndex)[:1]:
        summary, advice = wording.violation_summary(bad_index), wording.violation_help(bad_index)
        found = Finding(pages.BAD_INDEX.name, "error", summary, otherwise=wording.VIOLATION_OUTCOME, help=advice)
        return [_placed(found, bad_index.stack, name)]
    final = next((numbers for numbers in outcome.every(NotFinite) if numbers.is_final), None)
    numbers = final if final or is_complete else outcome.last(NotFinite)
    if numbers and (numbers.loss or numbers.gradient):
        return [_placed(_non_finite(numbers.loss, numbers.gradient), numbers.stack, name)]
    if is_complete or not isinstance(outcome.ended, ChildEnded):
        return []
    crash = next((crash for crash in outcome.every(Crash) if crash.stack.frames), None)
    if not crash and not outcome.last(Guarded) and outcome.ended.status == 2:
        raise CfglintError(f"{name} did not start: {''.join(outcome.output.strip().splitlines()[-1:])}")
    summary = f"the script crashes: {wording.exception_line(crash)}" if crash else f"the command {outcome.ended}"
    explained = [part for finding in explain(outcome.output) for part in (finding.summary, *finding.details)]
    found = Finding(pages.CRASH.name, "error", summary, tuple(explained))
    return [_placed(found, crash.stack if crash else Stack(), name)]


def _non_finite(loss: str | None, gradient: str | None) -> Finding:
    if loss:
        summary = f"the loss is not finite: it is {loss}"
        advice = "look for a log or a division of 0, a batch whose labels are all ignored, or too high a rate"
    else:
        summary = f"the loss is finite, but a gradient is {gradient}"
        advice = "look for a root, norm or power of 0; torch.autograd.set_detect_anomaly(True) names the operation"
    outcome = "the job trains on, learning nothing"
    return Finding(pages.NON_FINITE_LOSS.name, "error", summary, otherwise=outcome, help=advice)


def _timeout(outcome: Outcome, name: str, steps_done: int) -> Finding:
    return Finding(
        pages.TIMEOUT.name,
        "warning",
        f"the script ran out of time before optimiser step {steps_done + 1}",
        help="if it hangs, the job will too; if it is only slow, raise --timeout",
        config=name,
        traceback=tuple(wording.dumped_frames(outcome.output)),
    )


def _placed(finding: Finding, stack: Stack, name: str) -> Finding:
    """At the innermost line that is the user's own."""
    frames = [frame for frame in stack.frames if frame.origin == "project"][-1:]
    return replace(
        finding,
        details=(*(f"at {wording.frame_place(frame)}: {frame.source}" for frame in frames), *finding.details),
        config=name,
        location=Location(short_path(frames[0].file), frames[0].line) if frames else Location(),
        traceback=tuple(wording.traceback_lines(stack.frames)),
    )

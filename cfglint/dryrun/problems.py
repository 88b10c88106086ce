"""Turns the faults that a worker reports into problems."""

from __future__ import annotations

import re
from dataclasses import replace
from signal import SIGHUP, SIGKILL, SIGTERM
from typing import Iterator, Tuple

from ..engine import dry_run_rules as pages
from ..engine.rules import Rule
from ..guest.protocol import BadIndex, Crash, Fault, LoneSample, Moment, NonFiniteLoss, Stack, Stage, UnusableGPU
from ..model.job import Job
from ..model.problem import Problem
from ..system.child import ChildEnded
from ..wording import count, listing, short_path
from . import causes, memory, places, wording
from .wording import stage_of
from .worker import Outcome

NO_KERNEL = re.compile(r"^.*(?:no kernel image is available|invalid device function).*$", re.MULTILINE)
DIVERGED = re.compile(r"invalid numeric entries|cost matrix is infeasible|non-finite|\b(?:nan|inf|infinite)\b", re.I)
TORCH_IGNORE_INDEX = -100
KILLED = (-SIGKILL, 128 + SIGKILL)  # A wrapper gives the second form.
FROM_OUTSIDE = (*KILLED, -SIGTERM, 128 + SIGTERM, -SIGHUP, 128 + SIGHUP)
Found = Tuple[Rule, Problem]


class Diagnosis:
    def __init__(self, job: Job, outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome

    def problems(self) -> Iterator[Found]:
        """One for each kind of fault and stage, since later batches only repeat the first."""
        first: dict[object, Fault] = {}
        for fault in self._outcome.every(Fault):
            first.setdefault((type(fault), fault.stage.name), fault)
        for fault in first.values():
            if found := self._problem(fault):
                yield found[0], self._in_context(found[1], fault)
        ended = self._outcome.ended
        if isinstance(ended, TimeoutError):
            yield pages.TIMEOUT, self._timeout()
        elif ended and self._outcome.last(Stage):
            yield from self._death(ended)
        elif not first and (printed := NO_KERNEL.search(self._outcome.output)):
            yield pages.CRASH, _silent_kernel(printed[0].strip())

    def _problem(self, fault: Fault) -> Found | None:
        """None for a fault that the job won't meet."""
        if isinstance(fault, BadIndex):
            return pages.BAD_INDEX, self._bad_index(fault)
        if isinstance(fault, NonFiniteLoss):
            return pages.NON_FINITE_LOSS, self._non_finite(fault)
        if isinstance(fault, UnusableGPU):
            return pages.CRASH, _unusable_gpu(fault)
        if isinstance(fault, LoneSample):
            is_spread_over_gpus = fault.is_synced and (self._job.gpus or 1) > 1
            return None if is_spread_over_gpus else (pages.BATCH_OF_ONE, self._lone_sample(fault))
        assert isinstance(fault, Crash)
        if shortage := memory.shortage(f"{fault.exception}: {fault.text}", self._outcome):
            return pages.OUT_OF_MEMORY, self._memory(fault, shortage)
        return pages.CRASH, self._crash(fault)

    def _in_context(self, problem: Problem, fault: Fault) -> Problem:
        problem = replace(problem, traceback=wording.traceback_lines(fault.stack.frames))
        if fault.stage.moment:
            problem = _at_moment(problem, fault.stage.moment)
        if fault.stage.name == "resume":
            return replace(problem, severity="warning", otherwise="the job trains, but can't go on once it is stopped")
        if not fault.stage.is_last_batch:
            return problem
        gpus = count(self._job.gpus or 1, "GPU")
        details = [*problem.details, f"on {gpus}, each epoch ends with a batch of one sample, which is what fails"]
        advice = "set drop_last=True on the training dataloader, or change the batch size"
        problem = replace(problem, details=details, help=advice, at=places.batch_size(self._job, fault.stage))
        return problem if self._job.gpus else replace(problem, severity="warning", help=advice + "; --gpus settles it")

    def _bad_index(self, fault: BadIndex) -> Problem:
        holders = samples_holding(fault)
        details = [f"found in {listing(holders)}"] if holders else _batch(fault.stage)
        details += _culprit(fault.stack)
        if fault.ignored not in (None, TORCH_IGNORE_INDEX):
            details.append(f"its ignore_index is {fault.ignored}")
        problem = Problem(
            "error",
            wording.violation_summary(fault),
            at=places.of_violation(self._job, fault),
            details=details,
            otherwise=wording.VIOLATION_OUTCOME,
            help=wording.violation_help(fault),
        )
        return self._doubted(problem) if list(fault.values) == ["nan"] else problem

    def _crash(self, crash: Crash) -> Problem:
        if crash.text.startswith("Weights only load failed"):
            return self._refused_checkpoint(crash)
        cause = causes.of_crash(self._job, crash)
        details = [*cause.details, *_batch(crash.stage), *_culprit(crash.stack)]
        if crash.stage.name == "evaluate" and crash.exception == "IndexError":
            details.append("its predictions were made to include every label that the head can give")
        log = f"{self._outcome.output}\n{crash.text}" if "device-side assert" in crash.text else crash.text
        problem = Problem(
            "error",
            f"the job crashes {stage_of(crash.stage)}: {wording.exception_line(crash)}",
            at=cause.at,
            details=details if cause.help else details + _likely_causes(log),
            help=cause.help,
            related=cause.related,
        )
        follows_divergence = self._outcome.last(NonFiniteLoss) and crash.stage.name != "load"
        return self._doubted(problem) if DIVERGED.search(crash.text) or follows_divergence else problem

    def _refused_checkpoint(self, crash: Crash) -> Problem:
        return Problem(
            "error",
            f"the job crashes {stage_of(crash.stage)}: torch.load refuses the checkpoint",
            at=None if crash.stage.name == "resume" else causes.of_crash(self._job, crash).at,
            details=["from torch 2.6 it loads only tensors and plain values by default, and this file holds more"],
            help="if you trust every checkpoint that the job loads, set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1",
        )

    def _memory(self, crash: Crash, shortage: memory.Shortage) -> Problem:
        details = _batch(crash.stage) + _culprit(crash.stack)
        if shortage.doubt:
            details.append(shortage.doubt)
        return Problem(
            "warning" if shortage.doubt else "error",
            f"the job runs out of memory on {shortage.device} {stage_of(crash.stage)}",
            at=places.batch_size(self._job, crash.stage),
            details=details,
            otherwise=wording.exception_line(crash),
            help="lower the batch size or the image size, or use mixed precision or with_cp",
        )

    def _non_finite(self, fault: NonFiniteLoss) -> Problem:
        problem = Problem(
            "error",
            "the loss is not finite: " + listing([f"{name} is {value}" for name, value in fault.terms.items()]),
            at=places.loss_named(self._job, next(iter(fault.terms))),
            details=_batch(fault.stage),
            otherwise="the weights turn to nan at that batch, and the job trains on, learning nothing",
            help="look for boxes with no area, masks that are all ignored, or a log or a division in that loss",
        )
        return self._doubted(problem)

    def _lone_sample(self, fault: LoneSample) -> Problem:
        problem = Problem(
            "error",
            f"a batch of one gives the BatchNorm at model.{fault.stack.modules[0].name} one value for each channel",
            at=places.batch_size(self._job, fault.stage),
            otherwise='training stops with "Expected more than 1 value per channel when training"',
            help="use a batch size of 2 or more, or GroupNorm",
        )
        if not fault.is_synced:
            return problem
        return replace(
            problem,
            severity="error" if self._job.gpus else "warning",
            details=["it is a SyncBN, so this happens only on one GPU"],
            help=f"{problem.help}; --gpus settles it",
        )

    def _death(self, ended: ChildEnded) -> Iterator[Found]:
        stage, output = self._outcome.stage, self._outcome.output
        summary = f"the job's process {ended} {stage_of(stage)}"
        if ended.status in KILLED:
            advice = "that is most often this machine's memory limit; try the dry run on a larger one"
            yield pages.OUT_OF_MEMORY, Problem("warning", summary, at=places.batch_size(self._job, stage), help=advice)
        elif ended.status not in FROM_OUTSIDE:
            at, details = places.of_fault(self._job, Fault(stage, Stack())), _batch(stage) + _likely_causes(output)
            yield (
                pages.CRASH,
                Problem("error", summary, at=at, details=details, traceback=wording.dumped_frames(output)),
            )

    def _timeout(self) -> Problem:
        return Problem(
            "warning",
            f"the dry run ran out of time {stage_of(self._outcome.stage)}",
            details=_batch(self._outcome.stage),
            help="if it hangs, the job will too; if it is only slow, raise --dry-run-timeout or use a GPU",
            traceback=wording.dumped_frames(self._outcome.output),
        )

    def _doubted(self, problem: Problem) -> Problem:
        """A warning where the job starts from other weights or scales its loss, since then it may stay finite."""
        doubts = []
        if self._outcome.adapted.downloads:
            doubts.append("its pretrained weights weren't downloaded")
        if self._outcome.adapted.uses_amp:
            doubts.append("it uses mixed precision")
        if not doubts:
            return problem
        details = [*problem.details, f"the job may not meet this, since {listing(doubts)}"]
        return replace(problem, severity="warning", details=details)


def _at_moment(problem: Problem, moment: Moment) -> Problem:
    """For a fault that comes after the job's first steps."""
    if moment.when not in problem.summary:
        problem = replace(problem, summary=f"{moment.when}, {problem.summary}")
    if not moment.doubt:
        return problem
    details = [*problem.details, f"the job may not meet this, since {moment.doubt}"]
    return replace(problem, severity="warning", details=details)


def _batch(stage: Stage) -> list[str]:
    """A line that names the samples at work, if there are any."""
    files = list(dict.fromkeys(short_path(sample.file) for sample in stage.samples))
    return [f"the {'sample is' if len(files) == 1 else 'batch holds'} {listing(files, limit=4)}"] if files else []


def _culprit(stack: Stack) -> list[str]:
    """A line with the innermost module or transform that the config names, and the line of code, where known."""
    modules = [f"in model.{module.name} ({module.kind})" for module in stack.modules if module.name]
    lines = [f"at {wording.frame_place(frame)}" for frame in wording.telling_frames(stack.frames)]
    parts = [f"in {part.kind}" for part in stack.parts[:1] if part.kind and "pipeline" in str(part.key)]
    words = (modules + parts)[:1] + lines[-1:]
    return [", ".join(words)] if words else []


def _likely_causes(log: str) -> list[str]:
    """What the crash means and what may cause it, if it is one that `cfglint explain` knows."""
    from ..explain import diagnose

    diagnosis = diagnose(log)
    return [diagnosis.meaning, *diagnosis.cause_lines()] if diagnosis else []


def _unusable_gpu(fault: UnusableGPU) -> Problem:
    return Problem(
        "error",
        f"the job can't use its GPU: {fault.reason}",
        otherwise="the job crashes as it starts, or trains on the CPU",
        help="install a torch that is built for this GPU and driver; to check without the GPU, pass --device cpu",
    )


def _silent_kernel(line: str) -> Problem:
    return Problem(
        "error",
        f"a compiled operator can't run on this GPU: {line}",
        otherwise="the operator prints that and returns zeros, so the job trains on and learns the wrong thing",
        help="build it again with this GPU's architecture in TORCH_CUDA_ARCH_LIST",
    )


def needs_launcher(job: Job, crash: Crash) -> Problem:
    """For a job that crashed for want of a process group, when cfglint doesn't know how it will be started."""
    return Problem(
        "warning",
        f"without a launcher the job crashes {stage_of(crash.stage)}, since it needs a process group",
        at=places.of_fault(job, crash),
        help="start it with dist_train.sh or torchrun, even on one GPU; `cfglint launch` or --gpus settles it",
        traceback=wording.traceback_lines(crash.stack.frames),
    )


def samples_holding(fault: BadIndex) -> list[str]:
    """The batch's files that have one of the offending values among their labels."""
    if fault.noun not in ("label", "index"):
        return []
    holders = (sample for sample in fault.stage.samples if set(map(str, sample.labels)) & set(fault.values))
    return list(dict.fromkeys(short_path(sample.file) for sample in holders))

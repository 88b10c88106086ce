"""Turns the faults that a worker reports into problems."""

from __future__ import annotations

import re
from dataclasses import replace
from signal import SIGHUP, SIGKILL, SIGTERM
from typing import Any, Iterator, Mapping

from ..engine import dry_run_rules as pages
from ..engine.rules import Rule
from ..model.job import Job
from ..model.problem import Problem
from ..system.child import ChildEnded
from ..wording import count, listing, short_path
from . import memory, places, wording
from .worker import Outcome

NO_KERNEL = re.compile(r"^.*(?:no kernel image is available|invalid device function).*$", re.MULTILINE)
DIVERGED = re.compile(r"invalid numeric entries|cost matrix is infeasible|non-finite|\b(?:nan|inf|infinite)\b", re.I)
KILLED = (-SIGKILL, 128 + SIGKILL)  # A wrapper gives the second form.
FROM_OUTSIDE = (*KILLED, -SIGTERM, 128 + SIGTERM, -SIGHUP, 128 + SIGHUP)
STAGES = {
    "import": "importing torch and the framework",
    "config": "loading the config",
    "build": "building the {split} data",
    "load": "loading a {split} sample",
    "train": "in a training step",
    "validate": "predicting a {split} batch",
    "evaluate": "evaluating the {split} predictions",
}


def stage_of(facts: Mapping[str, Any]) -> str:
    """As in "while loading a train sample"."""
    stage = facts.get("stage", "import")
    words = "building the job" if stage == "build" and "split" not in facts else STAGES[stage].format_map(facts)
    return words if words.startswith("in ") else f"while {words}"


class Diagnosis:
    def __init__(self, job: Job, outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome
        self._adapted = outcome.last("adapted")

    def problems(self) -> Iterator[tuple[Rule, Problem]]:
        """One for each kind of fault, since later batches only repeat the first."""
        first: dict[object, dict[str, Any]] = {}
        for fault in self._outcome.every("fault"):
            first.setdefault((fault["kind"], fault["stage"]), fault)
        readers = {
            "violation": self._violation,
            "crash": self._crash,
            "non-finite": self._non_finite,
            "lone-sample": self._lone_sample,
            "unusable-gpu": self._unusable_gpu,
        }
        for fault in first.values():
            for rule, problem in readers[fault["kind"]](fault):
                yield rule, self._in_context(problem, fault)
        ended, stage = self._outcome.ended, self._outcome.last("stage")
        if isinstance(ended, TimeoutError):
            yield pages.TIMEOUT, self._timeout(stage)
        elif ended and stage:
            yield from self._death(ended, stage)
        elif not first and (printed := NO_KERNEL.search(self._outcome.output)):
            yield pages.CRASH, _silent_kernel(printed[0].strip())

    def _in_context(self, problem: Problem, fault: Mapping[str, Any]) -> Problem:
        problem = replace(problem, traceback=wording.traceback_lines(fault.get("frames", ())))
        if not fault.get("is_last_batch"):
            return problem
        gpus = count(self._job.gpus or 1, "GPU")
        details = [*problem.details, f"on {gpus}, each epoch ends with a batch of one sample, which is what fails"]
        advice = "set drop_last=True on the training dataloader, or change the batch size"
        problem = replace(problem, details=details, help=advice, at=places.batch_size(self._job, fault))
        return problem if self._job.gpus else replace(problem, severity="warning", help=advice + "; --gpus settles it")

    def _violation(self, fault: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        at = places.of_violation(self._job, fault)
        holders = samples_holding(fault)
        details = [
            *([f"found in {listing(holders)}"] if holders else self._batch(fault)),
            *self._culprit(fault),
            *([f"its ignore_index is {fault['ignored']}"] if fault["ignored"] not in (None, -100) else []),
        ]
        summary, advice = wording.violation_summary(fault), wording.violation_help(fault)
        problem = Problem("error", summary, at, details, wording.VIOLATION_OUTCOME, advice)
        yield pages.BAD_INDEX, self._doubted(problem) if fault["values"] == ["nan"] else problem

    def _crash(self, fault: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        line = wording.exception_line(fault)
        shortage = memory.shortage(f"{fault['exception']}: {fault['text']}", self._outcome)
        if shortage:
            yield pages.OUT_OF_MEMORY, self._memory(fault, shortage)
            return
        details = [*self._batch(fault), *self._culprit(fault)]
        if fault["stage"] == "evaluate" and fault["exception"] == "IndexError":
            details.append("its predictions were made to include every label that the head can give")
        problem = Problem(
            "error", f"the job crashes {stage_of(fault)}: {line}", places.of_fault(self._job, fault), details
        )
        problem = self._explained(problem, fault["text"])
        has_diverged = any(other["kind"] == "non-finite" for other in self._outcome.every("fault"))
        is_numeric = DIVERGED.search(fault["text"]) or (has_diverged and fault["stage"] != "load")
        yield pages.CRASH, self._doubted(problem) if is_numeric else problem

    def _explained(self, problem: Problem, text: str) -> Problem:
        """With the likely causes, where the crash is one that `cfglint explain` knows."""
        from ..explain import explain

        log = f"{self._outcome.output}\n{text}" if "device-side assert" in text else text
        for finding in explain(log):
            causes = [detail for detail in finding.details if detail.startswith(("likely cause", "or:"))]
            return replace(problem, details=[*problem.details, finding.summary, *causes])
        return problem

    def _memory(self, fault: Mapping[str, Any], shortage: memory.Shortage) -> Problem:
        details = [*self._batch(fault), *self._culprit(fault)]
        if shortage.doubt:
            details.append(shortage.doubt)
        return Problem(
            "warning" if shortage.doubt else "error",
            f"the job runs out of memory on {shortage.device} {stage_of(fault)}",
            places.batch_size(self._job, fault),
            details,
            otherwise=wording.exception_line(fault),
            help="lower the batch size or the image size, or use mixed precision or with_cp",
        )

    def _unusable_gpu(self, fault: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        problem = Problem(
            "error",
            f"the job can't use its GPU: {fault['text']}",
            otherwise="the job crashes as it starts, or trains on the CPU",
            help="install a torch that is built for this GPU and driver; to check without the GPU, pass --device cpu",
        )
        yield pages.CRASH, problem

    def _non_finite(self, fault: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        terms = fault["terms"]
        problem = Problem(
            "error",
            "the loss is not finite: " + listing([f"{name} is {value}" for name, value in terms.items()]),
            places.loss_named(self._job, next(iter(terms))),
            self._batch(fault),
            "the weights turn to nan at that batch, and the job trains on, learning nothing",
            "look for boxes with no area, masks that are all ignored, or a log or a division in that loss",
        )
        yield pages.NON_FINITE_LOSS, self._doubted(problem)

    def _lone_sample(self, fault: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        gpus, is_synced = self._job.gpus, fault["is_synced"]
        if is_synced and gpus and gpus > 1:
            return
        yield (
            pages.BATCH_OF_ONE,
            Problem(
                "warning" if is_synced and not gpus else "error",
                f"a batch of one gives the BatchNorm at model.{fault['modules'][0][0]} one value for each channel",
                places.batch_size(self._job, fault),
                ["it is a SyncBN, so this happens only on one GPU"] if is_synced else [],
                'training stops with "Expected more than 1 value per channel when training"',
                "use a batch size of 2 or more, or GroupNorm" + ("; --gpus settles it" if is_synced else ""),
            ),
        )

    def _death(self, ended: ChildEnded, stage: Mapping[str, Any]) -> Iterator[tuple[Rule, Problem]]:
        summary = f"the job's process {ended} {stage_of(stage)}"
        if ended.status in KILLED:
            advice = "that is most often this machine's memory limit; try the dry run on a larger one"
            yield pages.OUT_OF_MEMORY, Problem("warning", summary, places.batch_size(self._job, stage), help=advice)
        elif ended.status not in FROM_OUTSIDE:
            frames = wording.dumped_frames(self._outcome.output)
            problem = Problem("error", summary, places.of_fault(self._job, stage), self._batch(stage), traceback=frames)
            yield pages.CRASH, self._explained(problem, self._outcome.output)

    def _timeout(self, stage: Mapping[str, Any]) -> Problem:
        return Problem(
            "warning",
            f"the dry run ran out of time {stage_of(stage)}",
            details=self._batch(stage),
            help="if it hangs, the job will too; if it is only slow, raise --dry-run-timeout or use a GPU",
            traceback=wording.dumped_frames(self._outcome.output),
        )

    def _doubted(self, problem: Problem) -> Problem:
        """Numbers that blow up prove nothing if the job starts from other weights, or scales its loss."""
        doubts = ["its pretrained weights weren't downloaded"] if self._adapted.get("downloads") else []
        doubts += ["it uses mixed precision"] if self._adapted.get("amp") else []
        details = [*problem.details, f"the job may not meet this, since {listing(doubts)}"]
        return replace(problem, severity="warning", details=details) if doubts else problem

    def _batch(self, fault: Mapping[str, Any]) -> list[str]:
        files = list(dict.fromkeys(short_path(sample["file"]) for sample in fault.get("samples", ())))
        return [f"the {'sample is' if len(files) == 1 else 'batch holds'} {listing(files, limit=4)}"] if files else []

    def _culprit(self, fault: Mapping[str, Any]) -> list[str]:
        """The innermost module that the config knows by name, and the line."""
        modules = [f"model.{name} ({kind})" for name, kind in fault["modules"] if name]
        lines = [wording.frame_place(frame) for frame in wording.telling_frames(fault["frames"])]
        words = [*(f"in {module}" for module in modules[:1]), *(f"at {line}" for line in lines[-1:])]
        return [", ".join(words)] if words else []


def _silent_kernel(line: str) -> Problem:
    return Problem(
        "error",
        f"a compiled operator can't run on this GPU: {line}",
        otherwise="the operator prints that and returns zeros, so the job trains on and learns the wrong thing",
        help="build it again with this GPU's architecture in TORCH_CUDA_ARCH_LIST",
    )


def needs_launcher(job: Job, without_group: Outcome) -> Problem:
    """For a job that crashed for want of a process group, when cfglint doesn't know how it will be started."""
    fault = without_group.last("fault")
    return Problem(
        "warning",
        f"without a launcher the job crashes {stage_of(fault)}, since it needs a process group",
        places.of_fault(job, fault),
        help="start it with dist_train.sh or torchrun, even on one GPU; `cfglint launch` or --gpus settles it",
        traceback=wording.traceback_lines(fault["frames"]),
    )


def samples_holding(violation: Mapping[str, Any]) -> list[str]:
    """The batch's files that have one of the offending values among their labels."""
    samples = violation.get("samples", ()) if violation["noun"] in ("label", "index") else ()
    holders = (sample for sample in samples if set(map(str, sample["labels"])) & set(violation["values"]))
    return list(dict.fromkeys(short_path(sample["file"]) for sample in holders))

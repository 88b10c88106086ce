"""A prediction that rests on changed or unknown code is a warning, until the dry run settles it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Sequence

from ..analysis.doubts import doubt_about
from ..config.node import Node
from ..model.job import Job
from ..model.problem import Problem
from ..results import Finding, JobStage, Prediction
from .dry_run_rules import BAD_INDEX
from .rules import Rule

QUOTED = re.compile(r"'([^']+)'")


@dataclass(frozen=True)
class Progress:
    """How far a dry run came.

    Attributes:
        passed: the stages that it ran through with no fault.
        failed: the stage of its first fault, if it met one.
        highest_label: the highest that the model got or is scored on, if the dry run could tell.
    """

    passed: tuple[JobStage, ...] = ()
    failed: JobStage | None = None
    highest_label: int | None = None


def doubted(job: Job, rule: Rule, problem: Problem) -> tuple[Problem, Prediction | None]:
    """The problem, as a warning with no safe fix if it has a doubt, and then what a dry run would meet if it holds."""
    nodes = [problem.at, *problem.about] if isinstance(problem.at, Node) else list(problem.about)
    doubt = problem.doubt
    if doubt is None and rule.subject and problem.severity != "info":
        doubt = doubt_about(job, nodes, rule.subject)
    if doubt is None:
        return problem, None
    severity = "warning" if problem.severity == "error" else problem.severity
    warning = replace(problem, severity=severity, fix=problem.fix and replace(problem.fix, safe=False), doubt=doubt)
    return warning, _prediction(job, rule, problem, nodes)


def _prediction(job: Job, rule: Rule, problem: Problem, nodes: list[Node]) -> Prediction:
    """A few batches don't refute a silent harm, or a crash that needs one rare sample."""
    is_sure = problem.severity == "error" and not (problem.silent or rule.needs_data or rule.subject == "labels")
    parts = [node if isinstance(node.value, dict) or node.parent is None else _dict_around(node) for node in nodes]
    keys = tuple(part.key for part in parts if part.path)
    count = next((head.count.get(int) for head in job.heads if head.count == problem.at), None)
    is_outgrown = rule.subject == "labels" and count is not None and _highest_in_files(job) >= count
    return Prediction(_stage(job, rule, nodes), keys, is_sure, label_limit=count if is_outgrown else None)


def _dict_around(node: Node) -> Node:
    """The nearest dict that holds the node, or the node itself if that is the whole config."""
    parent = node.parent
    if parent is None or not parent.path:
        return node
    return parent if isinstance(parent.value, dict) else _dict_around(parent)


def _highest_in_files(job: Job) -> int:
    trained = [labels for dataset, _, labels in job.labelled() if dataset.split == "train"]
    return max((label for labels in trained for label in labels.counts()), default=-1)


def _stage(job: Job, rule: Rule, nodes: list[Node]) -> JobStage | None:
    """Where the job would meet a fault at these nodes. None for a split that training doesn't use."""
    splits = [
        split
        for split in job.splits
        if any(node.is_within(root) for node in nodes for root in (split.node, *(one.node for one in split.evaluators)))
    ]
    if splits and not any(split.needed for split in splits):
        return None
    is_for_testing = any("test_cfg" in node.path for node in nodes)
    if rule.subject == "evaluation" or is_for_testing or (splits and splits[0].name != "train"):
        return "validation"
    return "building" if rule.subject == "config" else "training"


def settled(predicted: Sequence[Finding], met: Sequence[Finding], progress: Progress) -> list[Finding]:
    """The findings of the rules and those that the dry run `met`, less the doubts that it refutes.

    A doubt that explains its first error takes that error's place.
    """
    standing = [finding for finding in predicted if not _is_refuted(finding, progress)]
    error = next((finding for finding in met if finding.severity == "error"), None)
    cause = error and next((finding for finding in standing if _explains(finding, error, progress)), None)
    if error is None or cause is None:
        return [*standing, *met]
    confirmed = replace(
        cause,
        severity="error",
        details=(*cause.details, f"the dry run confirms it: {error.summary}", *error.details),
        traceback=error.traceback,
        doubt=None,
        prediction=None,
    )
    return [confirmed, *(finding for finding in [*standing, *met] if finding is not cause and finding is not error)]


def _is_refuted(finding: Finding, progress: Progress) -> bool:
    prediction = finding.prediction
    if prediction is None or prediction.stage not in progress.passed:
        return False
    if prediction.label_limit is not None and progress.highest_label is not None:
        return progress.highest_label < prediction.label_limit
    return prediction.is_sure


def _explains(doubt: Finding, error: Finding, progress: Progress) -> bool:
    """Whether the error is the one that the doubt predicts: at its part, and no later than its stage."""
    prediction = doubt.prediction
    if prediction is None or prediction.stage is None or error.key is None:
        return False
    if prediction.stage == "building":  # Such a crash quotes the key or the type at fault, as the doubt does.
        names = QUOTED.findall(doubt.summary)
        if names and not any(name in error.message for name in names):
            return False
    if doubt.key == error.key:
        return True
    if progress.failed not in (prediction.stage, "building"):
        return False
    if prediction.label_limit is not None:
        return error.rule == BAD_INDEX.name and any(f"{error.key}.".startswith(f"{key}.") for key in prediction.keys)
    return prediction.is_sure and not {error.key, error.key.rpartition(".")[0]}.isdisjoint(prediction.keys)

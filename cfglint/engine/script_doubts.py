"""Tells whether a problem rests on a key that the training script may change."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ..config.node import Node
from ..model.job import Job
from ..model.problem import Problem
from ..results import KeyPath, spell_key
from ..source.script_edits import ANY
from ..wording import short_path
from . import dry_run_rules
from .rules import Rule


def with_script_doubt(job: Job, rule: Rule, problem: Problem) -> Problem:
    """The problem with a doubt, if an edit may prove it wrong. What a dry run has met is no prediction."""
    if problem.doubt or any(rule.name == page.name for page in dry_run_rules.RULES):
        return problem
    doubt = possible_edit(job, problem) if problem.at is not None or problem.about else None
    return replace(problem, doubt=doubt) if doubt else problem


def possible_edit(job: Job, problem: Problem) -> str | None:
    """An edit of the script's that may prove the problem wrong, in words. Any may, if the problem has no place."""
    if job.script is None:
        return None
    paths = [node.path for node in _grounds(job, problem) if node.path]
    for key in job.script.edits:
        if (problem.at is None and not paths) or any(_overlap(key, path) for path in paths):
            return f"{short_path(job.script.file)} may change {spell_key(key) or 'any key of the config'}"
    return None


def _grounds(job: Job, problem: Problem) -> Iterator[Node]:
    """The keys that a problem was worked out from, as far as it shows them."""
    at = problem.at
    if isinstance(at, Node):
        yield at
        if at.path[-1:] == ("type",):
            return
    yield from problem.about
    yield from (place for _, place in problem.related if isinstance(place, Node))
    for head in job.heads:
        if at == head.count or head.node in problem.about:
            yield from (dataset.classes.node for dataset in job.datasets)
            yield from (dataset.source_node for dataset in job.datasets if dataset.source_node is not None)
    for dataset in job.datasets:
        if at == dataset.classes.node:
            yield from (head.count for head in job.heads)
        if at in (dataset.source_node, dataset.image_node):
            yield from (dataset.node[key] for key in ("data_root", "type"))


def _overlap(edited: KeyPath, path: KeyPath) -> bool:
    """Whether one key is the other, or lies within it."""
    return all(step in (ANY, other) for step, other in zip(edited, path))

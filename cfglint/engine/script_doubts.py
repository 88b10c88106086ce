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
    if job.script is None or problem.doubt or any(rule.name == page.name for page in dry_run_rules.RULES):
        return problem
    for key in job.script.edits:
        if any(_overlap(key, node.path) for node in _grounds(job, problem) if node.path):
            edited = spell_key(key) or "any key of the config"
            return replace(problem, doubt=f"{short_path(job.script.file)} may change {edited}")
    return problem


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

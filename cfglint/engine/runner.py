"""Runs the rules on a job, and turns what they yield into findings: one for each cause."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import compress
from typing import Mapping

from ..config.node import Node
from ..model.job import Job
from ..model.problem import Problem
from ..results import SEVERITIES, Finding, KeyPath, Location, Severity
from ..system.blame import blaming
from .doubts import doubted
from .redefinitions import redefined_source, with_redefinition_fix
from .rules import Rule
from .script_doubts import with_script_doubt
from .selection import Selection

TWINS = [
    (("val_dataloader", "dataset"), ("test_dataloader", "dataset")),
    (("val_evaluator",), ("test_evaluator",)),
    (("data", "val"), ("data", "test")),
]
TRAINING_KEYS = (
    *(
        "train_dataloader",
        "train_cfg",
        "val_dataloader",
        "val_cfg",
        "val_evaluator",
        "optim_wrapper",
        "param_scheduler",
    ),
    *("auto_scale_lr", "data.train", "data.val", "optimizer", "optimizer_config", "lr_config", "runner", "workflow"),
)


def check_job(job: Job, rules: Mapping[str, Rule], selection: Selection) -> list[Finding]:
    selected = selection.for_config(job.file)
    reported: list[tuple[Rule, Problem, Finding]] = []
    for rule in rules.values():
        if rule.name not in selected or (rule.needs_data and not job.reads_data):
            continue
        if rule.observes and not job.observations:
            continue
        found = [pair for pair in _run(rule, job) if not selection.is_suppressed(rule.name, job.file, _places(*pair))]
        are_new = selection.are_new([finding for _, finding in found])
        reported += [(rule, problem, finding) for problem, finding in compress(found, are_new)]
    causes = _without_effects(reported)
    unique = {(finding.rule, finding.message, finding.location): finding for finding in reversed(causes)}
    return sorted(reversed(unique.values()), key=lambda finding: SEVERITIES.index(finding.severity))


def _run(rule: Rule, job: Job) -> list[tuple[Problem, Finding]]:
    if rule.check is None:
        return []
    found = []
    with blaming(f"the rule {rule.name} of {rule.origin} failed on {job.file}"):
        for problem in rule.check(job):
            if not isinstance(problem, Problem):
                raise TypeError(f"it yielded {problem!r}, which is no Problem")
            if job.only_tests and _is_of_training(job, problem):
                continue
            problem = with_script_doubt(job, rule, problem)
            problem = with_redefinition_fix(job, problem)
            problem = _with_test_twin(job, _softened_if_optional(job, problem))
            problem, prediction = doubted(job, rule, problem)
            found.append((problem, replace(as_finding(rule.name, problem, job.file), prediction=prediction)))
    return found


def as_finding(rule: str, problem: Problem, config: str | None) -> Finding:
    at = problem.at
    location = _location(at) if at is not None else Location(config)
    related = [(label, _location(place)) for label, place in problem.related]
    if isinstance(at, Node) and not isinstance(at.value, dict):
        related += [(f"`{variable.name}` is set here", variable.location) for variable in at.variables[:1]]
    return Finding(
        rule,
        problem.severity,
        problem.summary,
        (*problem.details, *_redefinitions(at)),
        problem.otherwise,
        _help(problem, location, config),
        config,
        (at.key or None) if isinstance(at, Node) else None,
        location,
        tuple(related),
        tuple(problem.traceback),
        fix=problem.fix,
        evidence=tuple(problem.evidence),
        doubt=problem.doubt,
    )


def _location(place: Node | Location) -> Location:
    return place.location if isinstance(place, Node) else place


def _help(problem: Problem, location: Location, config: str | None) -> str | None:
    """For an inherited value, it goes on to say what to write in the user's own file."""
    is_inherited = config and location.file and os.path.abspath(location.file) != os.path.abspath(config)
    if not is_inherited or not isinstance(problem.at, Node) or not problem.fix or not problem.fix.assign:
        return problem.help
    from ..config.spelling import spell_override

    return "; ".join(filter(None, [problem.help, spell_override(problem.at, problem.fix.assign)]))


def _subjects(problem: Problem) -> list[Node]:
    return list(problem.about) or ([problem.at] if isinstance(problem.at, Node) else [])


def _places(problem: Problem, finding: Finding) -> list[Location]:
    return [finding.location, *(place for _, place in finding.related), *(node.location for node in problem.about)]


def _is_of_training(job: Job, problem: Problem) -> bool:
    roots = [job.config.at(key) for key in TRAINING_KEYS]
    subjects = _subjects(problem)
    return bool(subjects) and all(any(map(node.is_within, roots)) for node in subjects)


def _softened_if_optional(job: Job, problem: Problem) -> Problem:
    """A fault in a split that the job doesn't use blocks nothing."""
    optional = [split for split in job.splits if not split.needed]
    roots = [part.node for split in optional for part in split.evaluators] + [split.node for split in optional]
    subjects = _subjects(problem)
    if problem.severity == "error" and subjects and all(any(map(node.is_within, roots)) for node in subjects):
        return replace(problem, severity="warning")
    return problem


def _with_test_twin(job: Job, problem: Problem) -> Problem:
    """A test split that repeats the validation one is not checked again, so a fix must change both."""
    fix = problem.fix
    if (
        fix is None
        or job.only_tests
        or job.split("test")
        or not (job.config["test_dataloader"] or job.config["data"]["test"])
    ):
        return problem

    def twins(path: KeyPath) -> list[KeyPath]:
        return [path, *((*test, *path[len(val) :]) for val, test in TWINS if path[: len(val)] == val)]

    assign = {twin: value for path, value in fix.assign.items() for twin in twins(path)}
    remove = tuple(twin for path in fix.remove for twin in twins(path))
    return replace(problem, fix=replace(fix, assign=assign, remove=remove))


def _redefinitions(at: Node | Location | None) -> list[str]:
    """A detail that says so, if the value comes from a base's variable that the user believes they have replaced."""
    variable = redefined_source(at) if isinstance(at, Node) else None
    if variable is None:
        return []
    return [f"`{variable.key}` is set again at {variable.location}, after the base has used its own"]


class _Causes:
    """The problems of one rule and severity, and the keys that they are about."""

    def __init__(self, rule: Rule, severity: Severity) -> None:
        self._rule, self._severity = rule, severity
        self._keys: set[KeyPath] = set()
        self._keys_and_above: set[KeyPath] = set()

    def add(self, problem: Problem) -> None:
        for node in _subjects(problem):
            self._keys.add(node.path)
            self._keys_and_above.update(_lineage(node))

    def explain(self, rule: Rule, problem: Problem) -> bool:
        """Whether the problem follows from one of them, which is as severe and is about a key inside or around its."""
        is_last_resort = "*" in rule.follows and {"*", rule.name}.isdisjoint(self._rule.follows)
        is_linked = is_last_resort or self._rule.name in rule.follows or rule.name in self._rule.explains
        if not is_linked or SEVERITIES.index(self._severity) > SEVERITIES.index(problem.severity):
            return False
        return any(
            node.path in self._keys_and_above or not self._keys.isdisjoint(_lineage(node))
            for node in _subjects(problem)
        )


def _lineage(node: Node) -> list[KeyPath]:
    return [node.path[:depth] for depth in range(len(node.path) + 1)]


def _without_effects(reported: list[tuple[Rule, Problem, Finding]]) -> list[Finding]:
    causes: dict[tuple[str, Severity], _Causes] = {}
    for rule, problem, _ in reported:
        causes.setdefault((rule.name, problem.severity), _Causes(rule, problem.severity)).add(problem)
    return [
        finding for rule, problem, finding in reported if not any(own.explain(rule, problem) for own in causes.values())
    ]

"""Decides whether a job gets a dry run, has a worker do it, and puts the result in the report."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .. import progress
from ..child import ChildEnded
from ..engine.rules import Problem, Rule
from ..engine.runner import check_job
from ..frameworks.datasets import is_url, remote_backend
from ..results import DryRun, Finding, Report
from ..wording import count
from . import pages
from .problems import FROM_OUTSIDE, Diagnosis, samples_holding, stage_of
from .samples import risky_samples
from .worker import Outcome, Worker

if TYPE_CHECKING:
    from ..engine.selection import Selection
    from ..frameworks.job import Job
    from ..options import Options
    from ..source.environment import Environment


class DryRunner:
    """Keeps one worker ahead of the static checks: `expect` starts it, and `prepare` names its framework."""

    def __init__(self, environment: Environment, options: Options, selection: Selection) -> None:
        self._environment, self._options, self._selection = environment, options, selection
        self._worker: Worker | None = None

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def expect(self, file: str) -> None:
        if self._worker is None and not self._obstacle_for(file):
            self._worker = Worker(self._environment, self._options)

    def prepare(self, job: Job) -> None:
        if self._obstacle(job):
            return
        if self._worker and self._worker.framework not in (None, job.framework):
            self.close()
        self._worker = self._worker or Worker(self._environment, self._options)
        if self._worker.framework is None:
            self._worker.import_framework(job.framework)

    def run(self, job: Job, report: Report) -> None:
        obstacle = self._obstacle(job)
        if obstacle:
            self._give_up(job, obstacle, report)
            return
        request = {
            "file": job.file,
            "overrides": list(self._options.cfg_options),
            "path_map": dict(self._options.path_map),
            "gpus": job.gpus,
            "chosen": risky_samples(job),
        }
        with progress.task("dry run"):
            outcome = self._attempt(job, {**request, "may_shrink": True}, self._options.dry_run_timeout)
            if _may_come_from_shrinking(outcome):
                seconds_left = self._options.dry_run_timeout - outcome.seconds
                outcome = self._attempt(job, {**request, "may_shrink": False}, seconds_left)
        self._report(job, outcome, report)

    def _attempt(self, job: Job, request: dict[str, Any], timeout: float) -> Outcome:
        self.prepare(job)
        assert self._worker
        try:
            return self._worker.run(request, timeout)
        finally:
            self.close()

    def _obstacle_for(self, file: str) -> str | None:
        if not self._environment.can_train and not self._options.dry_run_prefix:
            return f"{self._environment.python} has no framework; name the training interpreter with --python"
        if not {rule.name for rule in pages.RULES} & self._selection.for_config(file):
            return "none of its rules is selected"
        return None

    def _obstacle(self, job: Job) -> str | None:
        name, environment = job.framework.name, self._environment
        if not job.config["model"] or not job.splits:
            return f"the config has no {'dataset' if job.config['model'] else 'model'}, so it is only a part of a job"
        if job.framework.era == 1:
            return "it needs mmdet 2 or later"
        if environment.can_train and not self._options.dry_run_prefix and not environment.has(name):
            return f"{environment.python} has no {name}; name the training interpreter with --python"
        for dataset in (dataset for split in job.splits if split.needed for dataset in split.datasets):
            paths = [dataset.node[key].get(str) or "" for key in ("data_root", "ann_file")]
            if (remote_backend(dataset) or any(map(is_url, paths))) and not self._options.path_map:
                return f"the data of {dataset.node.key} is remote; give a local copy with --path-map"
        return self._obstacle_for(job.file)

    def _give_up(self, job: Job, why: str, report: Report) -> None:
        job.skip("dry run", why, "unavailable")
        if self._options.device != "auto":
            report.failures.append(f"the dry run of {job.file} on {self._options.device} was not done: {why}")

    def _report(self, job: Job, outcome: Outcome, report: Report) -> None:
        for skipped in outcome.every("skip"):
            job.skip(skipped["what"], skipped["why"])
        problems = list(Diagnosis(job, outcome).problems())
        reported = {finding.rule for finding in report.findings if finding.config == job.file}
        report.findings += self._findings(job, [pair for pair in problems if reported.isdisjoint(pair[0].follows)])
        has_failed = any(problem.severity == "error" for _, problem in problems)
        if not has_failed and not outcome.last("finished"):
            has_trained = outcome.last("step") and outcome.last("stage").get("split") != "train"
            if not (has_trained and outcome.last("cannot-run")):
                self._give_up(job, _why_unfinished(outcome), report)
                return
            job.skip("the dry run's validation", _why_unfinished(outcome))
        report.dry_runs.append(_result(job, outcome, has_failed))

    def _findings(self, job: Job, problems: list[tuple[Rule, Problem]]) -> list[Finding]:
        """They go through selection, suppression and the baseline as any rule's do."""

        def reporting(rule: Rule) -> Rule:
            return replace(rule, check=lambda job: [problem for owner, problem in problems if owner is rule])

        return check_job(job, {rule.name: reporting(rule) for rule in pages.RULES}, self._selection)


def _why_unfinished(outcome: Outcome) -> str:
    if outcome.last("cannot-run"):
        return str(outcome.last("cannot-run")["why"])
    if isinstance(outcome.ended, TimeoutError):
        return "it ran out of time; raise --dry-run-timeout"
    if not outcome.last("device"):
        last_line = "".join(outcome.output.strip().splitlines()[-1:])
        return f"its process {outcome.ended} before it began. {last_line}".strip()
    return f"it stopped {stage_of(outcome.last('stage'))}, for a reason that the job may not meet"


def _may_come_from_shrinking(outcome: Outcome) -> bool:
    """A missing file, and a label that is in a sample, are what they are at any size."""
    adapted = outcome.last("adapted")

    def is_settled(fault: dict[str, Any]) -> bool:
        if fault["kind"] == "violation":
            return bool(samples_holding(fault))
        if fault["kind"] == "non-finite":
            return bool(adapted["downloads"])  # It stays a warning at any size.
        return fault["stage"] == "evaluate" or fault.get("exception") == "FileNotFoundError"

    has_died = isinstance(outcome.ended, ChildEnded) and outcome.ended.status not in FROM_OUTSIDE
    return bool(adapted.get("shrunk")) and (has_died or not all(map(is_settled, outcome.every("fault"))))


def _result(job: Job, outcome: Outcome, has_failed: bool) -> DryRun:
    adapted, steps = outcome.last("adapted"), [step["seconds"] for step in outcome.every("step")]
    notes = [note["text"] for note in outcome.every("note")]
    if adapted.get("shrunk"):
        notes.append(f"on the CPU, {adapted['shrunk']}")
    if adapted.get("downloads"):
        notes.append(f"random weights in place of {count(len(adapted['downloads']), 'download')}")
    return DryRun(
        job.file,
        "failed" if has_failed else "passed",
        outcome.last("device")["name"],
        round(outcome.seconds, 2),
        round(min(steps), 3) if steps else None,
        round(outcome.last("memory")["megabytes"], 1) if outcome.last("memory") else None,
        tuple(notes),
    )

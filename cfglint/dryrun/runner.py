"""Decides whether a job gets a dry run, has a worker do it, and puts the result in the report."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..engine import dry_run_rules as pages
from ..engine.doubts import settled
from ..engine.rules import Rule
from ..engine.runner import check_job
from ..engine.script_doubts import possible_edit
from ..frameworks.datasets import is_url, remote_backend
from ..frameworks.records import wanted
from ..guest.observations.samples import SHARE_OF_TIME
from ..guest.protocol import Crash, Finished, Skip, Stage, Step, Stopped, Undriven
from ..guest.request import Program, Request
from ..model.problem import Problem
from ..results import INCOMPLETE, Finding, Report, SkipKind
from ..source.script_search import is_test_script
from ..system import progress
from ..system.text import read_source
from ..wording import short_path
from .attempts import next_request
from .flawed import settled_by_samples
from .passes import Entry, Passes
from .problems import Diagnosis, Found, needs_launcher
from .progress import progress_of
from .samples import risky_samples
from .summary import summary
from .wording import stage_of
from .worker import Outcome, Worker

if TYPE_CHECKING:
    from ..engine.selection import Selection
    from ..model.job import Job
    from ..options import Options
    from ..scan.scanner import Scanner
    from ..source.environment import Environment


class Obstacle(NamedTuple):
    """What keeps a dry run from starting or from finishing."""

    why: str
    kind: SkipKind = "unavailable"


class DryRunner:
    """Keeps one worker ahead of the static checks, which `expect` starts unless a pass is likely to be remembered."""

    def __init__(self, environment: Environment, options: Options, selection: Selection, scanner: Scanner) -> None:
        self._environment, self._options, self._selection = environment, options, selection
        self._worker: Worker | None = None
        self._passes = Passes(environment, options, scanner)
        self._entry: Entry | None = None

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def expect(self, file: str) -> None:
        if self._worker or self._options.only_recalls or self._obstacle_for(file):
            return
        if not self._passes.is_likely(file):
            self._worker = Worker(self._environment, self._options)

    def observe(self, job: Job, report: Report, is_named: bool = True, with_samples: bool = False) -> Outcome | None:
        """What the last attempt at a dry run saw. None if the job can't have one, which the report then says.

        A config that wasn't named by itself, but found in a folder, may be there only for others to complete.
        """
        obstacle = _lack(job, is_named) or self._obstacle(job)
        if obstacle:
            if not self._options.only_recalls:
                self._give_up(job, obstacle, report)
            return None
        timeout = self._options.dry_run_timeout
        request = replace(self._request(job), sample_seconds=SHARE_OF_TIME * timeout if with_samples else 0.0)
        self._entry = Entry(self._passes, job, request)
        remembered = self._entry.recall()
        if remembered or self._options.only_recalls:
            return remembered
        deadline = time.monotonic() + timeout + request.sample_seconds
        with progress.task("dry run"):
            outcome = self._try(request, deadline)
            while (following := next_request(request, outcome)) != request:
                request, deadline = following, deadline + request.sample_seconds
                outcome = replace(self._try(request, deadline), earlier=outcome)
        return outcome

    def remember(self, job: Job, outcome: Outcome, report: Report, next_job: Job, has_error: bool) -> None:
        """Keeps the outcome, once judged, if it is a pass. A failure whose finding is turned off is none."""
        assert self._entry
        has_passed = outcome.last(Finished) and report.dry_runs[-1].status == "passed"
        if has_passed and not has_error and not any(gap.kind in INCOMPLETE for gap in job.all_gaps):
            self._entry.keep(outcome, next_job)
        else:
            self._entry.forget()

    def _request(self, job: Job) -> Request:
        options, script = self._options, job.script
        program = Program()
        if script:
            program = Program(script.file, script.module_path, script.later_path, script.imports)
            program = replace(program, arguments=options.command, beyond_arguments=options.beyond_command)
            program = replace(program, has_every_argument=options.is_command_whole)
        has_several_gpus = (job.gpus or 1) > 1
        return Request(
            file=job.file,
            framework=job.framework.name,
            uses_mmengine=job.framework.era == 3,
            script=program,
            overrides=options.overrides,
            path_map=dict(options.path_map),
            gpus=job.gpus,
            distributed=options.distributed,
            scans=risky_samples(job),
            wanted=wanted(job),
            checkpoint=options.checkpoint and job.local_path(options.checkpoint),
            uses_fallback=bool(job.only_tests and script and not is_test_script(read_source(script.file))),
            changed_hooks=[hook.type for hook in job.config["custom_hooks"].each() if hook.type and not hook.is_stock],
            has_launcher=has_several_gpus if options.distributed is None else options.distributed,
        )

    def _try(self, request: Request, deadline: float) -> Outcome:
        self._worker = self._worker or Worker(self._environment, self._options)
        try:
            return self._worker.run(replace(request, seconds=deadline - time.monotonic()))
        finally:
            self.close()

    def _obstacle_for(self, file: str) -> Obstacle | None:
        if not {rule.name for rule in pages.RULES} & self._selection.for_config(file):
            return Obstacle("none of its rules is selected", "chosen")
        if not self._environment.can_train and not self._options.dry_run_prefix:
            return Obstacle(f"{self._environment.python} has no framework; name the training interpreter with --python")
        return None

    def _obstacle(self, job: Job) -> Obstacle | None:
        name, environment = job.framework.name, self._environment
        if job.framework.era == 1:
            return Obstacle("it needs mmdet 2 or later")
        if environment.can_train and not self._options.dry_run_prefix and not job.config.installation.has(name):
            return Obstacle(f"{environment.python} has no {name}; name the training interpreter with --python")
        for dataset in (dataset for split in job.splits if split.needed for dataset in split.datasets):
            paths = [dataset.node[key].get(str) or "" for key in ("data_root", "ann_file")]
            if (remote_backend(dataset) or any(map(is_url, paths))) and not self._options.path_map:
                return Obstacle(f"the data of {dataset.node.key} is remote; give a local copy with --path-map")
        return self._obstacle_for(job.file)

    def _give_up(self, job: Job, obstacle: Obstacle, report: Report) -> None:
        job.skip("dry run", obstacle.why, obstacle.kind)
        device = self._options.device
        if device != "auto" and obstacle.kind == "unavailable":
            report.failures.append(f"the dry run of {job.file} on {device} was not done: {obstacle.why}")

    def judge(self, job: Job, outcome: Outcome, predicted: list[Finding], report: Report) -> list[Finding]:
        """The rules' findings as the outcome settles them, and its own. Its summary and skips go in the report."""
        for skipped in outcome.every(Skip):
            job.skip(skipped.what, skipped.why)
        problems = _with_fallback_noted(job, outcome, list(Diagnosis(job, outcome).problems()))
        if without_launcher := _crash_without_launcher(outcome):
            problems.append((pages.CRASH, needs_launcher(job, without_launcher)))
        reported = {finding.rule for finding in predicted if not finding.doubt}
        findings = self._findings(job, [pair for pair in problems if reported.isdisjoint(pair[0].follows)])
        has_failed = any(problem.severity == "error" for _, problem in problems)
        predicted = settled_by_samples(predicted, findings, outcome)
        if any(finding.severity == "error" for finding in predicted):
            findings = []  # Had the rules known this of the job before, it would have had no dry run.
        elif has_failed and not any(finding.severity == "error" for finding in findings):
            job.skip("the rest of the dry run", "it failed, and that finding is turned off", "chosen")
        if not has_failed and not outcome.last(Finished):
            obstacle = _what_stopped(outcome)
            has_trained = outcome.last(Step) and outcome.stage.split != "train"
            if not (has_trained and outcome.last(Stopped)):
                self._give_up(job, obstacle, report)
                return settled(predicted, findings, progress_of(job, outcome))
            job.skip("the dry run's validation", obstacle.why, obstacle.kind)
        report.dry_runs.append(summary(job.file, outcome, has_failed))
        return settled(predicted, findings, progress_of(job, outcome))

    def _findings(self, job: Job, problems: list[tuple[Rule, Problem]]) -> list[Finding]:
        """They go through selection, suppression and the baseline as any rule's do."""

        def reporting(rule: Rule) -> Rule:
            return replace(rule, check=lambda job: [problem for owner, problem in problems if owner is rule])

        return check_job(job, {rule.name: reporting(rule) for rule in pages.RULES}, self._selection)


def _lack(job: Job, is_named: bool) -> Obstacle | None:
    """A named config that has all of a training but one part is run, since its script may bring that part."""
    config = job.config
    has_data = bool(job.splits if job.framework.era == 3 or job.only_tests else job.split("train"))
    if config["model"] and has_data:
        return None
    if job.only_tests:
        return Obstacle(f"the config has no {'test dataset' if config['model'] else 'model'}", "unfinished")
    if is_named and (config["optim_wrapper"] or config["optimizer"]) and (config["model"] or has_data):
        return None
    return Obstacle(f"the config has no {'dataset' if config['model'] else 'model'}, so it is only a part of a job")


def _crash_without_launcher(outcome: Outcome) -> Crash | None:
    """The crash of an earlier attempt that went away with a launcher."""
    last = outcome.last(Crash)
    earlier = [crash for attempt in outcome.attempts()[:-1] for crash in attempt.every(Crash) if crash.needs_group]
    return next((crash for crash in earlier if last is None or crash.text != last.text), None)


def _with_fallback_noted(job: Job, outcome: Outcome, problems: list[Found]) -> list[Found]:
    """Says so if the framework's script stood in. A fault is then uncertain where the job's own makes an edit."""
    undriven = next(filter(None, (attempt.last(Undriven) for attempt in outcome.attempts()[:-1])), None)
    if undriven is None or job.script is None:
        return problems
    script = short_path(job.script.file)
    why = f"{undriven.why}, so the dry run imports what it imports and uses the framework's script"
    job.skip(f"the run of {script}", why)
    judged = []
    for rule, problem in problems:
        edit = possible_edit(job, problem) if problem.severity == "error" else None
        if edit:
            job.skip("the rest of the dry run", f"it met a fault that the job may not, since {edit}", "unfinished")
            problem = replace(problem, severity="warning", details=[*problem.details, f"{edit}, and did not run"])
        judged.append((rule, problem))
    return judged


def _what_stopped(outcome: Outcome) -> Obstacle:
    last_line = "".join(outcome.output.strip().splitlines()[-1:])
    if undriven := outcome.last(Undriven):
        said = f"; its last line was: {last_line}" if undriven.has_ended and last_line else ""
        return Obstacle(f"cfglint can't drive the training script: {undriven.why}{said}", "unfinished")
    if stopped := outcome.last(Stopped):
        return Obstacle(stopped.why, stopped.kind)
    if isinstance(outcome.ended, TimeoutError):
        return Obstacle("it ran out of time; raise --dry-run-timeout", "unfinished")
    if not outcome.last(Stage):
        return Obstacle(f"its process {outcome.ended} before it began. {last_line}".strip(), "unfinished")
    return Obstacle(f"it stopped {stage_of(outcome.stage)}, for a reason that the job may not meet", "unfinished")

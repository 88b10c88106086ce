"""Takes each config down the whole line: config, job, annotation facts, rules, dry run."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Callable, Iterable, Sequence

from .config.discovery import search
from .config.failures import LoadFailure
from .config.loader import Config, Loader
from .errors import CfglintError
from .frameworks.recognition import script_edits
from .inputs import inputs_of, refuse_if_quoted, refuse_inputs
from .options import Options
from .results import INCOMPLETE, Checked, CheckedSplit, Finding, Report, Skipped
from .settings import find_settings
from .sheets import MOST_SHEETS
from .source.environment import Environment, find_environment
from .system import progress, startup
from .wording import count, short_path

if TYPE_CHECKING:
    from .dryrun.records import KnownRecords
    from .dryrun.runner import DryRunner
    from .dryrun.worker import Outcome
    from .model.job import Job, Split
    from .results import SkipKind

WHOLE_JOB = "the job as a whole"


def lint(path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], **options: Any) -> Report:
    """Check a config, a folder of configs, or several, as the command line does.

    The keywords are those of docs/settings.md, with underscores, and outrank the settings file.
    Raises CfglintError where the command line would exit with 2 and no report.
    """
    paths = [os.fspath(item) for item in ([path] if isinstance(path, (str, os.PathLike)) else path)]
    unknown = sorted(set(options) - {field.name for field in fields(Options)})
    if unknown:
        raise CfglintError(f"lint() has no option {unknown[0]!r}")
    found = search(paths)
    with Linter(Options(**{**find_settings(paths), **options})) as linter:
        report = linter.check(found.configs, named=paths)
    report.skipped += found.skipped
    return report


class Linter:
    """Holds what the configs of one run share: the environment, the rules, the source index and the scanned data."""

    def __init__(self, options: Options, environment: Environment | None = None) -> None:
        self.options = options
        self.environment = environment or find_environment(options.python)
        with ExitStack() as resources:
            edits = partial(script_edits, script=options.script)
            self.loader = resources.enter_context(Loader(self.environment, options.config_timeout, edits))

            # Imported here, while the loader's child process starts.
            startup.import_numpy()
            from .engine.plugins import load_plugins
            from .engine.selection import Selection
            from .frameworks.builder import JobBuilder
            from .scan.scanner import Scanner
            from .system.store import Store

            store = Store(options.cache)
            self.plugins = load_plugins(options.plugins)
            self.selection = Selection(self.plugins.rules, options)
            self.scanner = Scanner(store, options.jobs, options.decode_images, options.slurm_jobs)
            resources.callback(self.scanner.close)
            self.builder = JobBuilder(self.environment, options, store, self.plugins.extensions)
            self.dry_runner: DryRunner | None = None
            if options.dry_run and options.data:
                from .dryrun import runner

                self.dry_runner = runner.DryRunner(self.environment, options, self.selection, self.scanner)
                resources.callback(self.dry_runner.close)
            self._resources = resources.pop_all()

    def __enter__(self) -> Linter:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def check(
        self, files: Sequence[str], on_job: Callable[[Job], None] | None = None, named: Sequence[str] | None = None
    ) -> Report:
        """`on_job` sees each job once its data is read. `named` are the paths as given, if some were folders."""
        report = Report(
            python=self.environment.python, python_source=self.environment.source, strict=self.options.strict
        )
        report.wants_plans = self.options.plans
        if self.dry_runner and files:
            self.dry_runner.expect(files[0])
        bases: set[str] = set()
        with progress.task("checking configs", len(files)) as task:
            for config in self.loader.load_all(files, self.options.overrides):
                refuse_if_quoted(self.options.output, config.file)
                if isinstance(config, LoadFailure):
                    self._report_failure(config, report)
                else:
                    bases.update(os.path.realpath(base) for own in config.bases.values() for base in own)
                    job = self._check_job(config, report, is_named=named is None or config.file in named)
                    if on_job:
                        on_job(job)
                task.done += 1
        report.skipped = _excusing_bases(report.skipped, bases)
        report.rule_pages = {name: rule.page for name, rule in self.plugins.rules.items()}
        if baseline := self.selection.baseline:
            report.baselined = len(baseline.covered)
            if self.options.write_baseline:
                baseline.save(checked.config for checked in report.checked)
        if self.options.try_fixes and any(finding.fix for finding in report.findings):
            from .fixing.offers import with_real_offers

            report.findings = with_real_offers(self, report.findings, files if named is None else named, bases)
        return report

    def job_of(self, config: Config, is_draft: bool = False) -> Job:
        """The config's job: planned, and then read."""
        from .frameworks.reading import read

        job = self.builder.build(config)
        if self.dry_runner and not is_draft:
            self.dry_runner.expect(job.file)
        if job.reads_data:
            job = read(self._with_records(job), self.scanner, self.environment)
        refuse_inputs(self.options.output, inputs_of(config, job))
        return job

    @cached_property
    def _records(self) -> KnownRecords:
        from .dryrun.records import KnownRecords

        return KnownRecords(self.scanner.store, self.environment, self.options.command)

    def _with_records(self, job: Job) -> Job:
        """The planned job, with what dry runs have read of the datasets that cfglint has no reader for."""
        if not any(dataset.needs_observing for dataset in job.datasets):
            return job
        from .frameworks.records import with_records

        return with_records(job, self._records.of(job), self.scanner)

    def _report_failure(self, failure: LoadFailure, report: Report) -> None:
        from .engine.core_rules import CONFIG_UNLOADABLE

        if failure.missing_package and not self.options.data:
            report.skipped.append(Skipped(failure.file, "every check", failure.summary, "unavailable"))
            return
        report.findings.append(
            Finding(
                CONFIG_UNLOADABLE.name,
                "error",
                failure.summary,
                help=failure.help,
                config=failure.file,
                location=failure.location,
            )
        )

    def _apply_rules(self, job: Job) -> list[Finding]:
        from .engine.runner import check_job

        rules = {name: rule for name, rule in self.plugins.rules.items() if self.options.static or rule.observes}
        return check_job(job, rules, self.selection)

    def _as_observed(self, config: Config, job: Job, outcome: Outcome) -> Job:
        """The job with what only the dry run could tell. It is planned and read again if that may change it."""
        from .guest.protocol import Observation
        from .guest.record_messages import Records

        has_records = any(attempt.last(Records) for attempt in outcome.attempts())
        if has_records:
            self._records.keep(config, self.builder.build(config), outcome)
        settles_edits = config.edited is not None and job.script and job.script.edits
        if has_records or config.edited or settles_edits:
            job = self.job_of(config, is_draft=True)
        return replace(job, observations=tuple(outcome.every(Observation)))

    def _judged(self, config: Config, first: Job, outcome: Outcome, report: Report) -> tuple[Job, list[Finding]]:
        """The job as the dry run saw it, and its findings. A pass is remembered."""
        from .dryrun.edits import as_runner_got, without_lost_fix

        assert self.dry_runner
        seen = as_runner_got(config, outcome)
        job = self._as_observed(seen, first, outcome)
        findings = [without_lost_fix(finding, seen) for finding in self._apply_rules(job)]
        findings = self.dry_runner.judge(job, outcome, findings, report)
        if not outcome.is_remembered:
            if any(dataset.needs_observing for dataset in first.datasets):  # The next check starts with its records.
                first = self.job_of(config, is_draft=True) if seen.edited else job
            self.dry_runner.remember(job, outcome, report, first, _has_error(findings))
        return job, findings

    def _check_job(self, config: Config, report: Report, is_named: bool) -> Job:
        """Adds the config's results to the report. Returns its job, as the rules last saw it."""
        wants_sheet = self.options.sheets and len(report.sheets) < MOST_SHEETS
        job = self.job_of(config)
        findings = self._apply_rules(job)
        if self.dry_runner and _has_error(findings) and self._records.forget_cached():
            job = self.job_of(config)  # The cache can't see all that a parser reads, so an error doesn't rest on it.
            findings = self._apply_rules(job)
        if not self.options.data:
            job.skip("annotations, images and the dry run", "--no-data", "chosen")
        elif not self.dry_runner:
            job.skip("dry run", "--no-dry-run", "chosen")
        elif _has_error(findings):
            job.skip("dry run", "the static checks found errors", "needless")
        elif outcome := self.dry_runner.observe(job, report, is_named, wants_sheet):
            job, findings = self._judged(config, job, outcome, report)
        report.findings += findings
        _note_if_fragment(job)
        if not self.options.static:
            job.skip("static checks", "--no-static", "chosen")
        if turned_off := len(self.plugins.rules) - len(self.selection.for_config(job.file)):
            job.skip(count(turned_off, "rule"), "--select, --ignore or their settings", "chosen")
        report.skipped += [Skipped(job.file, *gap) for gap in job.all_gaps]
        if self.options.static:
            report.checked.append(_coverage(job))
        if self.options.plans or job.observations:
            from .analysis.plan import plan_of

            run = next((run for run in reversed(report.dry_runs) if run.config == job.file), None)
            report.plans.append(plan_of(job, tuple(map(_read, job.splits)), run))
        if self.options.label_tables:
            from .analysis.label_table import label_table
            from .analysis.object_sizes import object_sizes

            report.object_sizes += object_sizes(job)
            report.label_tables += filter(None, [label_table(job)])
        if wants_sheet:
            from .analysis.sheet import sheet_of

            report.sheets += filter(None, [sheet_of(job)])
        return job


def _has_error(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _note_if_fragment(job: Job) -> None:
    """Most rules need a model and its data. With neither, there was nothing to check."""
    dataset = "test dataset" if job.only_tests else "dataset"
    present = {"model": bool(job.config["model"].type), dataset: bool(job.splits)}
    lacks = " and no ".join(part for part, is_present in present.items() if not is_present)
    if lacks:
        has_something = any(present.values()) or bool(job.heads)
        kind: SkipKind = "unavailable" if has_something or not job.reads_data else "unfinished"
        job.skip(WHOLE_JOB, f"the config has no {lacks}", kind)


def _excusing_bases(gaps: list[Skipped], bases: set[str]) -> list[Skipped]:
    """A fragment that other configs complete is not meant to be a job."""
    fragments = {gap.config for gap in gaps if gap.what == WHOLE_JOB and gap.config and _is_base(gap.config, bases)}
    return [
        replace(gap, kind="needless") if gap.config in fragments and gap.kind in INCOMPLETE else gap for gap in gaps
    ]


def _is_base(file: str, bases: set[str]) -> bool:
    return os.path.realpath(file) in bases or "_base_" in os.path.abspath(file).split(os.sep)


def _coverage(job: Job) -> Checked:
    names = next((dataset.classes.names for dataset in job.datasets), None)
    heads = sum(head.copy_of is None for head in job.heads)
    checked = Checked(job.file, str(job.framework), heads, len(names) if names else None, tuple(map(_read, job.splits)))
    if job.script is None:
        return checked
    return replace(checked, script=short_path(job.script.file), script_origin=job.script.origin)


def _read(split: Split) -> CheckedSplit:
    """What the job gets of a split, once its datasets have filtered their files."""
    read = [(dataset.facts, dataset.labels) for dataset in split.datasets if dataset.facts]
    read = [(facts, labels) for facts, labels in read if facts.complete or facts.images]
    if not read:
        return CheckedSplit(split.name, None, None, "annotation")
    listed = sum(len(facts.images) for facts, _ in read)
    kept = sum(int(labels.kept_samples.sum()) if labels else len(facts.images) for facts, labels in read)
    units = sum(facts.total(labels.loaded if labels else None) for facts, labels in read)
    if any(dataset.records for dataset in split.datasets) and not any(labels for _, labels in read):
        return CheckedSplit(split.name, kept, None, "annotation")
    return CheckedSplit(split.name, kept, units, read[0][0].unit, left_out=listed - kept)

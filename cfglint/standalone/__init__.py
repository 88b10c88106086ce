"""Runs the label rules on annotations alone."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from ..analysis.label_table import label_table
from ..engine.plugins import load_plugins
from ..engine.runner import check_job
from ..engine.selection import Selection
from ..inputs import annotation_files, refuse_inputs
from ..model.facts import Facts
from ..model.job import Dataset
from ..model.sources import Source
from ..options import Options
from ..results import Checked, CheckedSplit, Finding, Location, Report, Skipped
from ..scan.scanner import Scanner
from ..system.store import Store
from .job import job_of

RANGE_RULES = ("label-out-of-range", "labels-start-at-one", "label-count-mismatch", "num-classes-mismatch")
# The rules that hold whatever script reads the files.
RULES = (
    *RANGE_RULES,
    *("file-missing", "file-unreadable", "split-empty", "list-malformed", "labels-conflict", "stray-class-folder"),
    "image-missing",
    *("id-undeclared", "id-repeated", "category-repeated", "mask-in-colour", "mask-lossy", "foreground-ignored"),
)
# What these find stops or misleads the usual loaders, but the script's own may cope.
ADVISORY_RULES = ("annotation-field-invalid", "box-convention", "box-degenerate")
USUAL_VOID = 255


def check_data(source: Source, num_classes: int, ignore_index: int | None, options: Options) -> Report:
    rules = load_plugins().rules
    selection = Selection(rules, options)
    with closing(Scanner(Store(options.cache), options.jobs, False, options.slurm_jobs)) as scanner:
        facts = scanner.facts(source)
    refuse_inputs(options.output, annotation_files(facts))
    is_assumed = ignore_index is None and _has_usual_void(facts, num_classes)
    job = job_of(source, facts, num_classes, USUAL_VOID if is_assumed else ignore_index)
    found = check_job(job, {name: rules[name] for name in RULES}, selection)
    advice = check_job(job, {name: rules[name] for name in ADVISORY_RULES}, selection)
    found += [replace(finding, severity="warning") for finding in advice]
    findings = [_placed(finding, job.datasets[0], num_classes) for finding in found]
    if is_assumed and RANGE_RULES[0] in selection.for_config(source.path):
        findings.append(_void_assumed(source))
    read = CheckedSplit("data", len(facts.images), facts.total(), facts.unit)
    checked = Checked(source.path, str(job.framework), 0, num_classes, (read,))
    report = Report(findings, checked=[checked], strict=options.strict)
    if "undecoded" in facts.defects:
        report.skipped.append(Skipped(source.path, "some masks", facts.defects["undecoded"].examples[0]))
    report.label_tables += filter(None, [label_table(job)] if options.label_tables else [])
    return report


def _has_usual_void(facts: Facts, num_classes: int) -> bool:
    """In a mask of only 0 and 255, it is the foreground."""
    is_outside = facts.unit == "pixel" and num_classes <= USUAL_VOID and USUAL_VOID in facts.values
    return is_outside and not set(facts.values) <= {0, USUAL_VOID}


def _void_assumed(source: Source) -> Finding:
    return Finding(
        RANGE_RULES[0],
        "warning",
        f"the masks hold {USUAL_VOID}, which is no class, and is taken here for the label to ignore",
        otherwise="torch's losses ignore only -100 by default, and stop at the first such pixel",
        help=f"give the loss ignore_index={USUAL_VOID}, and pass --ignore-index {USUAL_VOID}",
        location=Location(source.path),
    )


def _placed(finding: Finding, dataset: Dataset, num_classes: int) -> Finding:
    """There is no key to point at, so a finding on the range points at the first label outside it."""
    location, facts, labels = finding.location, dataset.facts, dataset.labels
    if finding.rule in RANGE_RULES and facts and labels:
        for row in (labels.targets & ((labels.label < 0) | (labels.label >= num_classes))).nonzero()[0][:1]:
            has_lines = facts.ids is not None and (facts.files is not None or facts.unit == "label")
            line = int(facts.ids[row]) if has_lines and facts.ids is not None else None
            location = Location(facts.files[facts.sample[row]] if facts.files else location.file, line)
    return replace(finding, config=None, key=None, location=location, related=(), fix=None)

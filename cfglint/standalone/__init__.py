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
from ..model.job import Dataset, Job
from ..model.labels import Labels
from ..model.sources import Source
from ..options import Options
from ..results import Checked, CheckedSplit, Finding, Location, Report, Skipped
from ..scan.scanner import Scanner
from ..system.store import Store
from .job import job_of
from .reading import gaps_of, is_absent_test, read_parts

RANGE_RULES = ("label-out-of-range", "labels-start-at-one", "label-count-mismatch", "num-classes-mismatch")
# The rules that hold whatever script reads the files.
RULES = (
    *RANGE_RULES,
    *("file-missing", "file-unreadable", "split-empty", "list-malformed", "labels-conflict", "stray-class-folder"),
    *("image-missing", "annotations-lost", "image-repeated", "image-blank", "box-repeated"),
    *("id-undeclared", "id-repeated", "category-repeated", "mask-in-colour", "mask-lossy", "foreground-ignored"),
)
# What these find stops or misleads the usual loaders, but the script's own may cope.
ADVISORY_RULES = ("annotation-field-invalid", "box-convention", "box-degenerate")
# These need to know which split is trained on.
SPLIT_RULES = ("class-empty", "class-not-validated", "split-leak")
USUAL_VOID = 255


def check_data(source: Source, num_classes: int, ignore_index: int | None, options: Options) -> Report:
    rules = load_plugins().rules
    selection = Selection(rules, options)
    with closing(Scanner(Store(options.cache), options.jobs, False, options.slurm_jobs)) as scanner:
        parts = read_parts(source, scanner)
    gaps = dict.fromkeys(gap for part in parts for gap in gaps_of(part))
    parts = [part for part in parts if not is_absent_test(part)] or parts
    for part in parts:
        refuse_inputs(options.output, [source.path, part.source.path, *annotation_files(part.facts)])
    is_assumed = ignore_index is None and _has_usual_void(parts[0].facts, num_classes)
    job = job_of(source, parts, num_classes, USUAL_VOID if is_assumed else ignore_index)
    certain = [*RULES, *(SPLIT_RULES if parts[0].split == "train" else ())]
    advisory = list(ADVISORY_RULES)
    if source.reader == "yolo":  # Its labels have one loader, and are held to it.
        certain, advisory = certain + advisory, []
    found = check_job(job, {name: rules[name] for name in certain}, selection)
    advice = check_job(job, {name: rules[name] for name in advisory}, selection)
    found += [replace(finding, severity="warning") for finding in advice]
    findings = [_placed(finding, job, num_classes) for finding in found]
    if is_assumed and RANGE_RULES[0] in selection.for_config(source.path):
        findings.append(_void_assumed(source))
    read = [CheckedSplit(part.split, len(part.facts.images), part.facts.total(), part.facts.unit) for part in parts]
    checked = Checked(source.path, str(job.framework), 0, num_classes, tuple(read))
    report = Report(findings, checked=[checked], strict=options.strict)
    report.skipped.extend(Skipped(source.path, *gap) for gap in gaps)
    if options.label_tables and (table := label_table(job)):
        report.label_tables.append(table)
    return report


def _has_usual_void(facts: Facts, num_classes: int) -> bool:
    """Whether the masks use 255 for pixels to ignore. In masks of only 0 and 255, it is the foreground."""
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


def _placed(finding: Finding, job: Job, num_classes: int) -> Finding:
    """The finding without a config. One on the range of the labels points at the first label outside it."""
    location = finding.location
    if finding.rule in RANGE_RULES:
        places = (_first_outside(dataset, labels, num_classes, location) for dataset, _, labels in job.labelled())
        location = next(filter(None, places), location)
    return replace(finding, config=None, key=None, location=location, related=(), fix=None)


def _first_outside(dataset: Dataset, labels: Labels, num_classes: int, source: Location) -> Location | None:
    """Where the first label outside the classes stands; None if there is none."""
    facts = labels.facts
    rows = (labels.targets & ((labels.label < 0) | (labels.label >= num_classes))).nonzero()[0]
    if not len(rows):
        return None
    file = facts.files[facts.sample[rows[0]]] if facts.files else source.file
    are_ids_lines = facts.files is not None or facts.unit == "label" or dataset.reader == "cvat"
    if facts.ids is None or not are_ids_lines:
        return Location(file)
    return Location(file, int(facts.ids[rows[0]]))

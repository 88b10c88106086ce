"""What a run produces. Nothing here knows about terminals or frameworks.

A compute node sends these back, so their fields' types are spelled as msgspec can read them on Python 3.8.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, Literal, Optional, Tuple, Union

from .sheets import Sheet
from .size_counts import ObjectSizes

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
KeyPath = Tuple[Union[str, int], ...]
ScriptOrigin = Literal["named", "project", "framework"]
Verdict = Literal["passed", "failed", "incomplete"]
SkipKind = Literal["needless", "chosen", "partial", "queued", "unavailable", "unfinished"]
JobStage = Literal["building", "training", "validation"]
PlanSubject = Literal[
    "images", "steps", "rate", "weights", "stages", "validations", "checkpoints", "disk", "memory", "duration"
]
INCOMPLETE: tuple[SkipKind, ...] = ("unfinished", "unavailable", "queued")


def spell_key(path: KeyPath) -> str:
    """A key path as `--cfg-options` spells it."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Location:
    """A place in a `file`, or the `--cfg-options` entry that set a value. `line` and `column` count from 1."""

    file: Optional[str] = None
    line: Optional[int] = None
    column: Optional[int] = None
    end_column: Optional[int] = None
    override: Optional[str] = None

    def __str__(self) -> str:
        if self.override is not None:
            return f"--cfg-options {self.override}"
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


@dataclass(frozen=True)
class Fix:
    """The change to the merged config that removes a finding: values to assign and keys to remove.

    A safe fix has one right answer given the data and the user's class names. Any other chooses for the user.
    """

    assign: Dict[KeyPath, Any] = field(default_factory=dict)
    remove: Tuple[KeyPath, ...] = ()
    safe: bool = False


@dataclass(frozen=True)
class Evidence:
    """An `image` that shows a finding: the raw `values` to highlight in `mask`, or a `box` as x1, y1, x2, y2."""

    image: Optional[str]
    caption: str = ""
    mask: Optional[str] = None
    values: Tuple[int, ...] = ()
    box: Optional[Tuple[float, float, float, float]] = None


@dataclass(frozen=True)
class Prediction:
    """What a dry run would meet if a doubted finding holds.

    Attributes:
        stage: where it would meet it; None if it never goes there.
        keys: the parts of the config in which it would crash.
        is_sure: whether it would crash on any batch, so that passing the stage refutes the finding.
        label_limit: the class count that labels in the files are past, if that is the finding.
    """

    stage: Optional[JobStage]
    keys: Tuple[str, ...]
    is_sure: bool
    label_limit: Optional[int] = None


@dataclass(frozen=True)
class Finding:
    """One fault. `summary` is its headline, and `details` give the counts and the first files at fault."""

    rule: str
    severity: Severity
    summary: str
    details: Tuple[str, ...] = ()
    otherwise: Optional[str] = None
    help: Optional[str] = None
    config: Optional[str] = None
    key: Optional[str] = None
    location: Location = Location()
    related: Tuple[Tuple[str, Location], ...] = ()
    traceback: Tuple[str, ...] = ()
    fix: Optional[Fix] = None
    evidence: Tuple[Evidence, ...] = ()
    doubt: Optional[str] = None
    prediction: Optional[Prediction] = None

    @property
    def message(self) -> str:
        """The summary and the details: complete on its own."""
        return "; ".join([self.summary, *self.details])

    @property
    def file(self) -> str | None:
        return self.location.file

    @property
    def line(self) -> int | None:
        return self.location.line


@dataclass(frozen=True)
class Skipped:
    """Something that was not checked, and why. Its `kind` says what that does to the verdict.

    Kinds:
        needless: checking it could not change the verdict, as after an error.
        chosen: the user turned it off.
        partial: one part is out of cfglint's sight, and the checks around it ran.
        queued: it will be checked before the job starts, somewhere else.
        unavailable: it needs what isn't here, such as a framework or a GPU.
        unfinished: it began, and hung, was killed, or met a limit of cfglint's.
    """

    config: Optional[str]
    what: str
    why: str
    kind: SkipKind = "partial"


@dataclass(frozen=True)
class DryRun:
    """A dry run that took place. One that is `remembered` did so in an earlier check, and its figures are from then."""

    config: str
    status: Literal["passed", "failed"]
    device: str
    seconds: float = 0.0
    seconds_per_step: Optional[float] = None
    peak_memory_mb: Optional[float] = None
    notes: Tuple[str, ...] = ()
    remembered: bool = False


@dataclass(frozen=True)
class CheckedSplit:
    """What the job gets of one split. `annotations` counts in `unit`s, and a count is None if that was not read.

    `left_out` is how many more images the files list, which the dataset filters out.
    """

    name: str
    images: Optional[int]
    annotations: Optional[int]
    unit: str
    left_out: int = 0


@dataclass(frozen=True)
class Checked:
    """What the static checks covered in one config. `script` is the training script that was taken, if any."""

    config: str
    framework: str
    heads: int
    classes: Optional[int]
    splits: Tuple[CheckedSplit, ...]
    script: Optional[str] = None
    script_origin: Optional[ScriptOrigin] = None


@dataclass(frozen=True)
class LabelRow:
    """One class on its way from the files to the scores, or something that leaves that way.

    Attributes:
        values: its pixel values or category ids, which may differ between files.
        evaluated_as: the name that evaluation reports for its label.
        counts: its units in each split that was read.
        breaks: why the path breaks here.
        notes: what else there is to know about it.
    """

    kind: Literal["class", "background", "ignored", "dropped", "unused"]
    values: Tuple[Union[int, str], ...] = ()
    name: Optional[str] = None
    label: Optional[int] = None
    channel: Optional[int] = None
    evaluated_as: Optional[str] = None
    counts: Dict[str, int] = field(default_factory=dict)
    breaks: Tuple[str, ...] = ()
    notes: Tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelTable:
    """A config's label path. `unit` is what the rows count, and `splits` are those that were read."""

    config: str
    unit: str
    splits: Tuple[str, ...]
    rows: Tuple[LabelRow, ...]


@dataclass(frozen=True)
class PlannedPart:
    """A direct child of the model at the first step. Each count is of the numbers in its parameters.

    Attributes:
        loaded: how many come from each checkpoint. The rest are random, unless the job has a `download` for them.
    """

    name: str
    values: int
    loaded: Dict[str, int] = field(default_factory=dict)
    frozen: int = 0
    download: Optional[str] = None


@dataclass(frozen=True)
class PlannedStage:
    """What a hook changes after `iteration` iterations. `unheeded` is why that won't reach the training, if so."""

    iteration: int
    changes: Tuple[str, ...]
    hook: str = ""
    unheeded: Optional[str] = None


@dataclass(frozen=True)
class Plan:
    """What a job will do. docs/plan.md describes each field. None means unknown, and `unknown` then says why.

    A time is the number of iterations that are done by then.
    """

    config: str
    splits: Tuple[CheckedSplit, ...] = ()
    gpus: Optional[int] = None
    only_tests: bool = False
    epochs: Optional[int] = None
    epoch_length: Optional[int] = None
    iterations: Optional[int] = None
    accumulation: Optional[int] = None
    steps: Optional[int] = None
    resumes_from: Optional[str] = None
    resumes_at: Optional[int] = None
    batch_size: Optional[int] = None
    base_batch_size: Optional[int] = None
    scales_lr: bool = False
    config_lr: Optional[float] = None
    has_own_lr: bool = False
    peak_lr: Optional[float] = None
    final_lr: Optional[float] = None
    main_peak_lr: Optional[float] = None
    lr_follows_metric: bool = False
    lr_curve: Tuple[Tuple[int, float], ...] = ()
    parts: Optional[Tuple[PlannedPart, ...]] = None
    stages: Optional[Tuple[PlannedStage, ...]] = None
    has_all_stages: bool = False
    validations: Optional[Tuple[int, ...]] = None
    checkpoints: Optional[Tuple[int, ...]] = None
    checkpoints_kept: Optional[int] = None
    checkpoint_bytes: Optional[int] = None
    best_checkpoint_bytes: Optional[int] = None
    disk_bytes: Optional[int] = None
    peak_memory_mb: Optional[float] = None
    sharded: Optional[str] = None
    seconds_per_iteration: Optional[float] = None
    estimated_seconds: Optional[float] = None
    time_limit_seconds: Optional[int] = None
    unknown: Dict[PlanSubject, str] = field(default_factory=dict)


@dataclass
class Report:
    """The outcome of a run.

    Attributes:
        failures: work that was asked for and could not be done.
        baselined: how many findings the baseline held back.
        plans: one for each job that had a dry run, or for every job if `wants_plans`, as `cfglint plan` does.
        rule_pages: each rule's page, by its name.
        stops_on: the kinds of skip that give exit status 2.
    """

    findings: List[Finding] = field(default_factory=list)
    skipped: List[Skipped] = field(default_factory=list)
    dry_runs: List[DryRun] = field(default_factory=list)
    checked: List[Checked] = field(default_factory=list)
    failures: List[str] = field(default_factory=list)
    python: Optional[str] = None
    python_source: Optional[str] = None
    strict: bool = False
    baselined: int = 0
    label_tables: List[LabelTable] = field(default_factory=list)
    object_sizes: List[ObjectSizes] = field(default_factory=list)
    plans: List[Plan] = field(default_factory=list, repr=False)
    sheets: List[Sheet] = field(default_factory=list, repr=False)
    wants_plans: bool = False
    rule_pages: Dict[str, str] = field(default_factory=dict, repr=False)
    stops_on: Tuple[SkipKind, ...] = ("unfinished",)

    def is_blocked_by(self, finding: Finding) -> bool:
        return finding.severity == "error" or (self.strict and finding.severity == "warning")

    @property
    def verdict(self) -> Verdict:
        if any(map(self.is_blocked_by, self.findings)):
            return "failed"
        if self.failures or any(skipped.kind in INCOMPLETE for skipped in self.skipped):
            return "incomplete"
        return "passed"

    @property
    def exit_code(self) -> int:
        """0 if the job may start, 1 if a finding blocks it, 2 if cfglint could not do its work."""
        if self.failures:
            return 2
        if self.verdict == "failed":
            return 1
        return 2 if any(skipped.kind in self.stops_on for skipped in self.skipped) else 0

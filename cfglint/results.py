"""What a run produces. Nothing here knows about terminals or frameworks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Tuple, Union

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
KeyPath = Tuple[Union[str, int], ...]
Verdict = Literal["passed", "failed", "incomplete"]
SkipKind = Literal["needless", "chosen", "partial", "queued", "unavailable", "unfinished"]
INCOMPLETE: tuple[SkipKind, ...] = ("unfinished", "unavailable", "queued")


def spell_key(path: KeyPath) -> str:
    """A key path as `--cfg-options` spells it."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Location:
    """A place in a file, or the `--cfg-options` entry that set a value. Lines and columns count from 1."""

    file: str | None = None
    line: int | None = None
    column: int | None = None
    end_column: int | None = None
    override: str | None = None

    def __str__(self) -> str:
        if self.override is not None:
            return f"--cfg-options {self.override}"
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


@dataclass(frozen=True)
class Fix:
    """The change to the merged config that removes a finding: values to assign and keys to remove.

    A safe fix has one right answer given the data and the user's class names. Any other chooses for the user.
    """

    assign: dict[KeyPath, Any] = field(default_factory=dict)
    remove: tuple[KeyPath, ...] = ()
    safe: bool = False


@dataclass(frozen=True)
class Evidence:
    """A sample that shows a finding: the raw `values` to highlight in `mask`, or a `box` as x1, y1, x2, y2."""

    image: str | None
    caption: str = ""
    mask: str | None = None
    values: tuple[int, ...] = ()
    box: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class Finding:
    """One fault. `summary` is its headline, and `details` give the counts and the first files at fault."""

    rule: str
    severity: Severity
    summary: str
    details: tuple[str, ...] = ()
    otherwise: str | None = None
    help: str | None = None
    config: str | None = None
    key: str | None = None
    location: Location = Location()
    related: tuple[tuple[str, Location], ...] = ()
    traceback: tuple[str, ...] = ()
    fix: Fix | None = None
    evidence: tuple[Evidence, ...] = ()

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
        needless: checking it could not change the verdict, as after an error or a remembered pass.
        chosen: the user turned it off.
        partial: one part is out of cfglint's sight, and the checks around it ran.
        queued: it will be checked before the job starts, somewhere else.
        unavailable: it needs what isn't here, such as a framework or a GPU.
        unfinished: it began, and hung, was killed, or met a limit of cfglint's.
    """

    config: str | None
    what: str
    why: str
    kind: SkipKind = "partial"


@dataclass(frozen=True)
class DryRun:
    """A dry run that took place."""

    config: str
    status: Literal["passed", "failed"]
    device: str
    seconds: float = 0.0
    seconds_per_step: float | None = None
    peak_memory_mb: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckedSplit:
    """What the job gets of one split. `annotations` counts in `unit`s, and both counts are None if it was not read.

    `left_out` is how many more images the files list, which the dataset filters out.
    """

    name: str
    images: int | None
    annotations: int | None
    unit: str
    left_out: int = 0


@dataclass(frozen=True)
class Checked:
    """What the static checks covered in one config."""

    config: str
    framework: str
    heads: int
    classes: int | None
    splits: tuple[CheckedSplit, ...]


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
    values: tuple[int | str, ...] = ()
    name: str | None = None
    label: int | None = None
    channel: int | None = None
    evaluated_as: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    breaks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelTable:
    """A config's label path. `unit` is what the rows count, and `splits` are those that were read."""

    config: str
    unit: str
    splits: tuple[str, ...]
    rows: tuple[LabelRow, ...]


@dataclass
class Report:
    """The outcome of a run.

    Attributes:
        failures: work that was asked for and could not be done.
        baselined: how many findings the baseline held back.
        rule_pages: each rule's page, by its name.
        dry_run_inputs: for each config whose dry run finished, a stamp of every file that it imported or opened.
        stops_on: the kinds of skip that give exit status 2.
    """

    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    dry_runs: list[DryRun] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    python: str | None = None
    python_source: str | None = None
    strict: bool = False
    baselined: int = 0
    label_tables: list[LabelTable] = field(default_factory=list)
    rule_pages: dict[str, str] = field(default_factory=dict, repr=False)
    dry_run_inputs: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    stops_on: tuple[SkipKind, ...] = ("unfinished",)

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

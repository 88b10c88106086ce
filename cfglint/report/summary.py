"""The sentences that say what a run covered and how it ended."""

from __future__ import annotations

from collections import Counter

from ..results import INCOMPLETE, SEVERITIES, Checked, DryRun, Finding, Report, Skipped
from ..system.printable import printable
from ..wording import count, listing
from .finding import fix_flags

CONFIGS_LISTED = 5
GAPS_LISTED = 2
REMEMBERED = "remembered from an earlier check (--no-cache runs it again)"
SCRIPT_ORIGINS = {"named": "as given", "project": "found in the project", "framework": "the framework's own"}


def describe_coverage(checked: Checked) -> str:
    parts = [checked.framework]
    if checked.heads:
        parts.append(count(checked.heads, "head"))
    if checked.classes is not None:
        parts.append(count(checked.classes, "class"))
    splits = [
        f"{split.name}: {count(split.images, 'image')}"
        + ("" if split.annotations is None else f", {count(split.annotations, split.unit)}")
        + (f" ({count(split.left_out, 'more image')} filtered out)" if split.left_out else "")
        for split in checked.splits
        if split.images is not None
    ]
    return f"checked {checked.config}: " + "; ".join([", ".join(parts), *splits])


def describe_dry_run(run: DryRun) -> str:
    parts = [f"dry run {run.status} on {run.device}"]
    if run.seconds_per_step is not None:
        parts.append(f"{float(format(run.seconds_per_step, '.2g')):g} s a step")
    if run.peak_memory_mb is not None:
        parts.append(f"peak memory {run.peak_memory_mb:,.0f} MB")
    return "; ".join([", ".join(parts), *([REMEMBERED] if run.remembered else []), *run.notes])


def remembered_lines(report: Report) -> list[str]:
    """For a form that doesn't describe each dry run: one line if any was remembered."""
    number = sum(run.remembered for run in report.dry_runs)
    if number > 1:
        return [f"{count(number, 'dry run')} were remembered from earlier checks (--no-cache runs them again)"]
    return [f"{'a' if len(report.dry_runs) > 1 else 'the'} dry run was {REMEMBERED}"] * number


def configs_of(report: Report) -> list[str]:
    """Every config that the report speaks of."""
    items: list[Checked | Finding | DryRun | Skipped]
    items = [*report.checked, *report.findings, *report.dry_runs, *report.skipped]
    return list(dict.fromkeys(item.config for item in items if item.config))


def coverage_lines(report: Report) -> list[str]:
    """What was checked and what was skipped: for each config, or in sum when there are many."""
    if len(report.checked) > CONFIGS_LISTED:
        lines = [f"checked {count(len(report.checked), 'config')}"]
        outcomes = Counter(f"{run.status} on {run.device}" for run in report.dry_runs)
        lines += [f"{count(number, 'dry run')} {ending}" for ending, number in outcomes.items()]
        lines += remembered_lines(report)
    else:
        lines = [*checked_lines(report), *dry_run_lines(report)]
    interpreter = [f"interpreter: {report.python} ({report.python_source})"] if report.python else []
    return [*lines, *skipped_lines(report), *script_lines(report), *interpreter]


def checked_lines(report: Report) -> list[str]:
    return [describe_coverage(checked) for checked in report.checked]


def script_lines(report: Report) -> list[str]:
    """Each training script that was taken, once."""
    taken = [(checked.script, checked.script_origin) for checked in report.checked]
    return [f"script: {file} ({SCRIPT_ORIGINS[origin]})" for file, origin in dict.fromkeys(taken) if origin]


def dry_run_lines(report: Report) -> list[str]:
    many = len(configs_of(report)) > 1
    return [(f"{run.config}: " if many else "") + describe_dry_run(run) for run in report.dry_runs]


def skipped_lines(report: Report) -> list[str]:
    """Each gap once, however many configs have it."""
    many = len(configs_of(report)) > 1
    gaps: dict[tuple[str, str], list[str]] = {}
    for skipped in report.skipped:
        gaps.setdefault((skipped.what, skipped.why), []).extend(filter(None, [skipped.config]))
    return [
        f"skipped {what}" + (f" in {listing(configs, limit=1)}" if many and configs else "") + f": {why}"
        for (what, why), configs in gaps.items()
    ]


def last_line(report: Report) -> str:
    """The verdict in words. It is "no problems found" alone only when nothing was left out."""
    parts = [_what_was_found(report), _what_was_left_out(report)]
    fixes = Counter(fix_flags(finding.fix) for finding in report.findings if finding.fix)
    parts += [f"{number:,} fixable with {flags}" for flags, number in sorted(fixes.items())]
    if report.baselined:
        parts.append(f"{report.baselined:,} in the baseline")
    line = "; ".join(filter(None, parts))
    return printable(f"incomplete: {line}" if report.verdict == "incomplete" else line)


def _gaps(report: Report) -> list[Skipped]:
    """The skips that qualify the verdict. No skip can make a failure less certain."""
    if report.verdict == "failed":
        return []
    return [skipped for skipped in report.skipped if skipped.kind != "needless"]


def _what_was_found(report: Report) -> str:
    """Such as "found 1 warning in the static checks". Empty if nothing was checked."""
    found = Counter(finding.severity for finding in report.findings)
    counts = [count(found[level], "note" if level == "info" else level) for level in SEVERITIES if found[level]]
    if counts:
        words = f"found {listing(counts)}"
    elif report.verdict == "incomplete":
        words = "found nothing" if report.checked or report.dry_runs else ""
    else:
        words = "no new problems found" if report.baselined else "no problems found"
    stages = [name for name, ran in [("the static checks", report.checked), ("the dry run", report.dry_runs)] if ran]
    if _gaps(report) and stages and (not counts or report.verdict == "passed"):
        return f"{words} in {listing(stages)}"
    return words


def _what_was_left_out(report: Report) -> str:
    """What makes the check incomplete, with its reason; or else the names of the gaps. Empty if there are none."""
    if report.failures:
        return "not finished"
    gaps = _gaps(report)
    for kind in INCOMPLETE:
        for gap in gaps:
            if gap.kind == kind:
                return f"skipped {gap.what}, since {gap.why}"
    names = list(dict.fromkeys(gap.what for gap in gaps))
    return f"skipped {listing(names, limit=GAPS_LISTED)}" if names else ""


def outcome(report: Report) -> str:
    """The verdict's colour."""
    if report.exit_code:
        return "error"
    warns = any(finding.severity == "warning" for finding in report.findings)
    return "warning" if warns or report.verdict == "incomplete" else "good"

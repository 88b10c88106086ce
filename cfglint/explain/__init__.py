"""Turns a crash log into a finding about its first cause."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Sequence

from ..engine.log_rules import DEVICE_SIDE_ASSERT, LABEL_EXCEPTION
from ..results import Finding, Location
from ..wording import count, listing
from .crashes import ASSERT_REPORTS, CLASS_INDEX, CRASHES, FALLOUT, INDEX, Crash
from .log import Log, Match
from .setting import Setting

_PIXEL_LOSSES = ("SpatialClassNLLCriterion", "NLLLoss2d", "nll_loss2d")
_OLD_CPU_ASSERT = "RuntimeError: Assertion"
_KERNEL_ASSERT = "thread: [{x},{y},{z}] Assertion"


@dataclass(frozen=True)
class Diagnosis:
    """A log's first crash: what it means, its likely causes in order, and the finding that says it all."""

    meaning: str
    causes: tuple[str, ...]
    finding: Finding

    def cause_lines(self) -> list[str]:
        return _cause_lines(self.causes)


def explain(text: str, file: str | None = None) -> list[Finding]:
    """The finding for the first crash in a log, placed in `file`; none if the log holds no crash that is known."""
    diagnosis = diagnose(text, file)
    return [diagnosis.finding] if diagnosis else []


def diagnose(text: str, file: str | None = None) -> Diagnosis | None:
    """None if the log holds no crash that is known."""
    log = Log(text)
    known = min(_known_crashes(log), key=lambda found: found[0].position, default=None)
    if known:
        match, crash, wording = known
        if not _is_preceded_by_another_assert(log, match):
            return _explained(log, match, crash, wording, file)
    unknown = log.first(_KERNEL_ASSERT, *ASSERT_REPORTS)
    if unknown is None:
        return None
    finding = _unexplained(log, unknown, file)
    return Diagnosis(finding.summary, (), finding)


def _cause_lines(causes: Sequence[str]) -> list[str]:
    return [f"{'likely cause' if position == 0 else 'or'}: {cause}" for position, cause in enumerate(causes)]


def _known_crashes(log: Log) -> Iterator[tuple[Match, Crash, str]]:
    for crash in CRASHES:
        for wording in (*crash.asserts, *crash.exceptions):
            matches = (match for match in log.find(wording) if not crash.after or log.leads_up_to(match, *crash.after))
            if match := next(matches, None):
                yield match, crash, wording


def _is_preceded_by_another_assert(log: Log, match: Match) -> bool:
    """Ranks interleave, so only a kernel's own message, whole and earlier, outranks a crash that is known."""
    first = log.first(_KERNEL_ASSERT)
    end = log.first("failed", start=first.position) if first else None
    return end is not None and end.position < match.position


def _explained(log: Log, match: Match, crash: Crash, wording: str, file: str | None) -> Diagnosis:
    setting, value = Setting.of(log), match.numbers.get("value")
    is_assert = wording in crash.asserts and not log.leads_up_to(match, _OLD_CPU_ASSERT, within=len(_OLD_CPU_ASSERT))
    in_mask = crash is CLASS_INDEX and log.leads_up_to(match, *_PIXEL_LOSSES)
    causes = list(crash.causes)
    if crash.wrong_label:
        causes = [*setting.causes_of_wrong_label(in_mask, value), *causes]
    if (
        crash is INDEX
        and setting.framework
        and setting.framework.name == "mmseg"
        and _indexes_class_weight(log, setting)
    ):
        causes.insert(0, "mmseg 1.2.2 indexes class_weight by every label, so ignored or padded pixels (255) crash it")
    repeats = log.count(wording)
    details = list(_evidence(match, wording if is_assert else None, repeats))
    if setting.counts:
        details.append(f"the log's config has num_classes={listing(setting.counts, limit=5)}")
    details += [*_cause_lines(causes), *_fallout(log, match, is_assert)]
    finding = Finding(
        (DEVICE_SIDE_ASSERT if is_assert else LABEL_EXCEPTION).name,
        "error",
        crash.meaning.replace("a label", "a mask label", in_mask),
        tuple(details),
        help=setting.commands(crash.wrong_label or crash.in_data, in_mask),
        location=Location(file, match.line if file else None),
    )
    return Diagnosis(finding.summary, tuple(causes), finding)


def _indexes_class_weight(log: Log, setting: Setting) -> bool:
    return setting.has_class_weight or log.first("class_weight[cls]", "label_weights.sum()") is not None


def _evidence(match: Match, condition: str | None, repeats: int) -> Iterator[str]:
    again = f", and {count(repeats - 1, 'more time')}" if repeats > 1 else ""
    what = f"the first assert is `{condition}`" if condition else "the error is"
    yield f"{what} on line {match.line:,}{again}"
    value, size = match.numbers.get("value"), match.numbers.get("size")
    if value is not None:
        yield f"the value is {value}" + ("" if size is None else f", and only 0 to {size - 1} are valid")


def _fallout(log: Log, match: Match, is_assert: bool) -> Iterator[str]:
    # stderr and the kernels' output are buffered apart, so what follows an assert may be printed before it.
    start = 0 if is_assert else match.position
    seen = [name for name, wordings in FALLOUT.items() if log.first(*wordings, start=start)]
    if seen:
        yield f"fallout, with no cause of its own: {listing(seen, limit=len(seen))}"
    if is_assert and log.first("Traceback (most recent call last)"):
        yield "kernels run behind Python, so without CUDA_LAUNCH_BLOCKING=1 the traceback may show a later line"


def _unexplained(log: Log, match: Match, file: str | None) -> Finding:
    kernel = log.first(_KERNEL_ASSERT)
    if kernel:
        why = f"the first assert is on line {kernel.line:,}, and is not one that cfglint knows"
    else:
        why = "the log lacks the kernel's own `Assertion ... failed` line, which is in the process's stderr"
    return Finding(
        DEVICE_SIDE_ASSERT.name,
        "error",
        "a CUDA kernel stopped on an assert",
        (why, *_fallout(log, match, True)),
        help=Setting.of(log).commands(data_can_tell=False, in_mask=False),
        location=Location(file, (kernel or match).line if file else None),
    )

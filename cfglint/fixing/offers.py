"""Makes a report offer only the fixes that `--fix` would make, by trying them on a draft."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Collection, Sequence

from ..results import Finding
from .files import obstacle_to_editing
from .fixer import Fixer, Outcome, identity_of, observed_fixes

if TYPE_CHECKING:
    from .checker import Checker


def with_real_offers(
    linter: Checker, findings: Sequence[Finding], named: Collection[str], bases: set[str]
) -> list[Finding]:
    """The findings, with each fix marked safe, marked unsafe or taken away, as `--fix` on the `named` configs goes."""
    offered, observed = list(findings), observed_fixes(linter, findings)
    for file in dict.fromkeys(finding.config for finding in findings if finding.fix):
        own = {at: finding for at, finding in enumerate(findings) if finding.fix and finding.config == file}
        if file is None or file not in named or obstacle_to_editing(file, bases):
            safe = unsafe = None
        else:
            has_safe = any(finding.fix and finding.fix.safe for finding in own.values())
            safe = Fixer(linter, unsafe=False).fix(file, observed) if has_safe else None
            is_done = safe is not None and all(map(safe.mends, own.values()))
            unsafe = safe if is_done else Fixer(linter, unsafe=True).fix(file, observed)
        for at, finding in own.items():
            offered[at] = _offer(finding, safe, unsafe)
    return offered


def _offer(finding: Finding, safe: Outcome | None, unsafe: Outcome | None) -> Finding:
    assert finding.fix
    if safe and safe.mends(finding):
        return replace(finding, fix=replace(finding.fix, safe=True))
    fix = replace(finding.fix, safe=False) if unsafe and unsafe.mends(finding) else None
    if finding.location.override:
        return replace(finding, fix=fix)
    refusals = [refusal for outcome in (safe, unsafe) if outcome for refusal in outcome.refused]
    reasons = [
        f"--fix leaves it, because {why}" for other, why in refusals if identity_of(other) == identity_of(finding)
    ]
    return replace(finding, fix=fix, help="; ".join(filter(None, [finding.help, *reasons[:1]])) or None)

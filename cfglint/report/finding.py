"""What the formats say about a finding, in the same words."""

from __future__ import annotations

import os

from ..results import Finding, Fix, Location
from ..system.printable import printable
from ..wording import short_path


def fix_flags(fix: Fix) -> str:
    return "--fix" if fix.safe else "--fix --unsafe-fixes"


def notes(finding: Finding) -> list[str]:
    """The context: the details, the other places that bear on it, and what the job would do."""
    lines = [*finding.details, *(f"{what}: {where}" for what, where in finding.related)]
    if finding.config and finding.file and os.path.abspath(finding.config) != os.path.abspath(finding.file):
        lines.append(f"while checking {finding.config}")
    if finding.doubt:
        lines.append(f"in doubt, since {finding.doubt}")
    return lines + ([f"otherwise: {finding.otherwise}"] if finding.otherwise else [])


def remedies(finding: Finding) -> list[tuple[str, str]]:
    """The help, and whether cfglint can make the change, each with its label."""
    lines = [("help", finding.help)] if finding.help else []
    if finding.fix:
        caution = "" if finding.fix.safe else ", since it chooses for you"
        lines.append(("fix", f"{'available with' if finding.fix.safe else 'needs'} {fix_flags(finding.fix)}{caution}"))
    return lines


def plain_lines(finding: Finding) -> list[str]:
    """All of a finding but its rule and its excerpt, as printable lines."""
    place = "  ".join(filter(None, [str(finding.location), finding.key]))
    lines = [finding.summary, *notes(finding), *finding.traceback]
    if place:
        lines.insert(1, f"at {place}")
    return [printable(line) for line in [*lines, *map(": ".join, remedies(finding))]]


def anchor(finding: Finding) -> Location:
    """The file to open for a finding. For a value from `--cfg-options`, that is the config."""
    return finding.location if finding.file else Location(finding.config)


def project_path(file: str) -> str:
    """A path from the current folder, or an absolute one if the file lies outside it."""
    return short_path(os.path.abspath(file))


def anchor_in_project(finding: Finding) -> Location:
    """A code host shows only its own files, so a finding in an installed base goes on the config that inherits it."""
    place = anchor(finding)
    is_outside = place.file and (os.path.isabs(project_path(place.file)) or "/site-packages/" in place.file)
    return Location(finding.config) if is_outside and finding.config not in (None, place.file) else place

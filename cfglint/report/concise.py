"""One line a finding, for editors and logs."""

from __future__ import annotations

from ..results import Report
from ..system.printable import printable
from .finding import anchor, fix_flags
from .summary import last_line, remembered_lines
from .terminal import paint


def render(report: Report, colour: bool) -> str:
    lines = []
    for finding in report.findings:
        label = paint(f"{finding.severity}[{finding.rule}]", finding.severity, colour)
        fix = f" [{fix_flags(finding.fix)}]" if finding.fix else ""
        lines.append(f"{printable(str(anchor(finding)) or 'cfglint')}: {label} {printable(finding.message)}{fix}")
    return "\n".join([*lines, *remembered_lines(report), last_line(report)]) + "\n"

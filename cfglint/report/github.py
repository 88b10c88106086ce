"""Workflow commands, which GitHub Actions shows as annotations on the lines at fault."""

from __future__ import annotations

from ..results import Finding, Report
from ..system.printable import printable
from .finding import anchor_in_project, plain_lines, project_path
from .summary import coverage_lines, last_line

COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
MESSAGE_ESCAPES = {ord("%"): "%25", ord("\n"): "%0A"}
PROPERTY_ESCAPES = {**MESSAGE_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def render(report: Report, colour: bool) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    lines += [_command("error", {"title": "cfglint"}, printable(failure)) for failure in report.failures]
    return "\n".join([*lines, *map(printable, coverage_lines(report)), last_line(report)]) + "\n"


def _annotation(finding: Finding) -> str:
    place = anchor_in_project(finding)
    properties = {
        "title": f"cfglint ({finding.rule})",
        "file": place.file and printable(project_path(place.file)),
        "line": place.line,
        "col": place.column,
        "endColumn": place.end_column,
    }
    return _command(COMMANDS[finding.severity], properties, "\n".join(plain_lines(finding)))


def _command(name: str, properties: dict[str, str | int | None], message: str) -> str:
    pairs = (f"{key}={str(value).translate(PROPERTY_ESCAPES)}" for key, value in properties.items() if value)
    return f"::{name} {','.join(pairs)}::{message.translate(MESSAGE_ESCAPES)}"

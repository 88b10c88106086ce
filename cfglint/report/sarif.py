"""SARIF 2.1.0, for code scanning services and editors."""

from __future__ import annotations

import os
import re
import textwrap
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .. import __version__
from ..results import Finding, Location, Report
from ..system.printable import printable
from .finding import anchor_in_project, plain_lines, project_path
from .json_format import dump
from .summary import REMEMBERED

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {"error": "error", "warning": "warning", "info": "note"}
ROOT = "%SRCROOT%"
LONGEST_DESCRIPTION = 1024


def render(report: Report, colour: bool) -> str:
    rules = sorted({finding.rule for finding in report.findings})
    notifications = [_notification("error", failure) for failure in report.failures]
    notifications += [_notification("note", f"skipped {gap.what}: {gap.why}", gap.config) for gap in report.skipped]
    remembered = [run.config for run in report.dry_runs if run.remembered]
    notifications += [_notification("note", f"the dry run was {REMEMBERED}", config) for config in remembered]
    driver = {"name": "cfglint", "version": __version__, "rules": [_rule(name, report) for name in rules]}
    invocation = {
        "executionSuccessful": report.exit_code != 2,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "originalUriBaseIds": {ROOT: {"uri": Path.cwd().as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, rules.index(finding.rule)) for finding in report.findings],
    }
    return dump({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(name: str, report: Report) -> dict[str, object]:
    """GitHub requires both descriptions and the help, and takes none of them empty."""
    page = report.rule_pages.get(name) or name
    prose = page.partition("\n```")[0].split("\n\n")
    paragraphs = [" ".join(paragraph.split()) for paragraph in prose if not paragraph.startswith("#")] or [name]
    return {
        "id": name,
        "name": name,
        "shortDescription": _description(paragraphs[0]),
        "fullDescription": _description(" ".join(paragraphs)),
        "help": {**_message(*page.splitlines()), "markdown": _without_placeholders(page)},
    }


def _description(text: str) -> dict[str, str]:
    return {"text": textwrap.shorten(_message(text)["text"], LONGEST_DESCRIPTION, placeholder=" ...")}


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    place = anchor_in_project(finding)
    related = list(finding.related)
    if place != finding.location:
        related.insert(0, ("set here", finding.location))
    key = {"logicalLocations": [{"fullyQualifiedName": printable(finding.key)}]} if finding.key else {}
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": LEVELS[finding.severity],
        "message": _message(*plain_lines(finding)),
        "locations": [{**location, **key} for location in _locations(place)],
        "relatedLocations": [
            {"id": number, "message": _message(label), **location}
            for number, (label, other) in enumerate(related)
            for location in _locations(other)
        ],
    }


def _notification(level: str, text: str, file: str | None = None) -> dict[str, Any]:
    return {"level": level, "message": _message(text), "locations": _locations(Location(file))}


def _locations(place: Location) -> list[dict[str, Any]]:
    """The place as a list of one, or of none if it is in no file."""
    if not place.file:
        return []
    path, target = project_path(place.file), project_path(os.path.realpath(place.file))
    if not os.path.isabs(target):
        path = target  # GitHub shows no result in a link.
    uri = quote(os.fsencode(path))
    artifact = {"uri": f"file://{uri}"} if os.path.isabs(path) else {"uri": uri, "uriBaseId": ROOT}
    line, column = place.line or 1, place.column or 1
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": place.end_column or column + 1}
    return [{"physicalLocation": {"artifactLocation": artifact, "region": region}}]


def _message(*lines: str) -> dict[str, str]:
    """Even a plain SARIF message gives `[text](target)` and `{0}` a meaning, so both are escaped."""
    text = "\n".join(map(printable, lines))
    return {"text": _without_placeholders(re.sub(r"([\\\[\]])", r"\\\1", text) if "](" in text else text)}


def _without_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")

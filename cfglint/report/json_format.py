"""One JSON object, for programs. Fields may be added under the same `schema`, and are never removed."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from ..results import Finding, Report

SCHEMA = 1


def render(report: Report, colour: bool) -> str:
    document: dict[str, object] = {
        "schema": SCHEMA,
        "verdict": report.verdict,
        "findings": [_finding(finding) for finding in report.findings],
        "skipped": [asdict(skipped) for skipped in report.skipped],
        "dry_runs": [asdict(run) for run in report.dry_runs],
        "checked": [asdict(checked) for checked in report.checked],
        "baselined": report.baselined,
        "failures": report.failures,
        "python": report.python,
    }
    if report.label_tables:
        document["labels"] = list(map(asdict, report.label_tables))
    if report.wants_plans or any(plan.time_limit_seconds for plan in report.plans):
        document["plans"] = list(map(asdict, report.plans))
    return dump(document)


def dump(document: object) -> str:
    """JSON that every parser takes: a file name's undecodable bytes are spelled out, not left as lone surrogates."""
    return json.dumps(_valid_unicode(document), indent=1) + "\n"


def _valid_unicode(value: object) -> object:
    if isinstance(value, dict):
        return {key: _valid_unicode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_valid_unicode(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "config": finding.config,
        "key": finding.key,
        "file": finding.file,
        "line": finding.line,
        "column": finding.location.column,
        "override": finding.location.override,
        "message": finding.message,
        "doubt": finding.doubt,
        "otherwise": finding.otherwise,
        "help": finding.help,
        "fix": finding.fix and ("safe" if finding.fix.safe else "unsafe"),
        "traceback": finding.traceback,
    }

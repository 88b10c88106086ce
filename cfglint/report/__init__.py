"""Output formats. Each is a module here with a `render(report, colour)` function."""

from __future__ import annotations

from importlib import import_module

from ..results import Report

FORMATS = {
    "text": "text",
    "concise": "concise",
    "json": "json_format",
    "sarif": "sarif",
    "github": "github",
    "junit": "junit",
    "html": "html",
}


def render(report: Report, format_name: str, colour: bool = False) -> str:
    module = FORMATS[format_name]
    if format_name == "text" and report.wants_plans and report.plans:
        module = "plan_text"
    elif format_name == "text" and report.label_tables:
        module = "label_text"
    return str(import_module(f"{__name__}.{module}").render(report, colour))

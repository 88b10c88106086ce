"""JUnit XML: a suite for each config, with a test case for each finding, gap and dry run.

A case fails only if its finding blocks the job, so the file agrees with the exit status.
"""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..results import Finding, Report
from ..system.printable import printable
from .finding import anchor, plain_lines
from .summary import describe_coverage, describe_dry_run

NO_CONFIG = "cfglint"
TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, colour: bool) -> str:
    suites = _Suites()
    for finding in report.findings:
        _add_finding(suites, finding, report.is_blocked_by(finding))
    blocked = {finding.config for finding in report.findings if report.is_blocked_by(finding)}
    for checked in report.checked:
        if checked.config not in blocked:
            _add_output(suites.case(checked.config, "static checks"), printable(describe_coverage(checked)))
    for run in report.dry_runs:
        if run.status == "passed":
            case = suites.case(run.config, "dry run", time=f"{run.seconds:.3f}")
            _add_output(case, printable(describe_dry_run(run)))
    for skipped in report.skipped:
        tag = "error" if skipped.kind in report.stops_on else "skipped"
        SubElement(suites.case(skipped.config, skipped.what), tag, message=printable(skipped.why))
    for failure in report.failures:
        SubElement(suites.case(None, "not finished"), "error", message=printable(failure))
    if not len(suites.root):
        suites.case(None, "no problems found")
    for element in (suites.root, *suites.root):
        element.attrib.update({total: str(len(element.findall(f".//{tag}"))) for total, tag in TOTALS.items()})
    body = ElementTree.tostring(suites.root, encoding="us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


class _Suites:
    def __init__(self) -> None:
        self.root = Element("testsuites", name="cfglint")
        self._suites: dict[str, Element] = {}
        self._names: Counter[tuple[str, str]] = Counter()

    def case(self, config: str | None, name: str, **attributes: str) -> Element:
        """A new test case. A repeated name is numbered, since CI services merge cases that share one."""
        suite = printable(config or NO_CONFIG)
        if suite not in self._suites:
            self._suites[suite] = SubElement(self.root, "testsuite", name=suite)
        self._names[suite, name] += 1
        name += f" ({self._names[suite, name]})" if self._names[suite, name] > 1 else ""
        return SubElement(self._suites[suite], "testcase", attributes, name=printable(name), classname=suite)


def _add_finding(suites: _Suites, finding: Finding, blocks: bool) -> None:
    place = anchor(finding)
    attributes = {key: printable(str(value)) for key, value in [("file", place.file), ("line", place.line)] if value}
    case = suites.case(finding.config, " ".join(filter(None, [finding.rule, finding.key])), **attributes)
    text = "\n".join(plain_lines(finding))
    if blocks:
        SubElement(case, "failure", message=printable(finding.message), type=finding.severity).text = text
    else:
        _add_output(case, f"{finding.severity}: {text}")


def _add_output(case: Element, text: str) -> None:
    SubElement(case, "system-out").text = text

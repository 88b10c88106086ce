import json
from xml.etree import ElementTree

import pytest

from cfglint.report import render
from cfglint.results import Checked, DryRun, Finding, Report, Skipped

CHECKED = Checked("c.py", "mmdet 3.3.0", 1, 3, ())
PASSED = DryRun("c.py", "passed", "cpu")
ERROR = Finding("num-classes-mismatch", "error", "wrong", config="c.py")
WARNING = Finding("class-unused", "warning", "odd", config="c.py")


def without_dry_run(kind, *findings, **more):
    return Report(list(findings), [Skipped("c.py", "dry run", "it can't be", kind)], checked=[CHECKED], **more)


INCOMPLETE = "incomplete: found nothing in the static checks; skipped dry run, since it can't be"
CASES = {
    "whole": (Report(checked=[CHECKED], dry_runs=[PASSED]), "passed", 0, "no problems found"),
    "remembered": (without_dry_run("needless"), "passed", 0, "no problems found"),
    "turned off": (without_dry_run("chosen"), "passed", 0, "no problems found in the static checks; skipped dry run"),
    "turned off, with a warning": (
        without_dry_run("chosen", WARNING),
        "passed",
        0,
        "found 1 warning in the static checks; skipped dry run",
    ),
    "a part out of sight": (
        Report(skipped=[Skipped("c.py", "the data of d", "no reader")], checked=[CHECKED], dry_runs=[PASSED]),
        "passed",
        0,
        "no problems found in the static checks and the dry run; skipped the data of d",
    ),
    "no GPU here": (without_dry_run("unavailable"), "incomplete", 0, INCOMPLETE),
    "no GPU here, at a launch": (
        without_dry_run("unavailable", stops_on=("unavailable",)),
        "incomplete",
        2,
        INCOMPLETE,
    ),
    "queued": (without_dry_run("queued"), "incomplete", 0, INCOMPLETE),
    "hung": (without_dry_run("unfinished"), "incomplete", 2, INCOMPLETE),
    "hung, but allowed": (without_dry_run("unfinished", stops_on=()), "incomplete", 0, INCOMPLETE),
    "an error is certain whatever else hung": (without_dry_run("unfinished", ERROR), "failed", 1, "found 1 error"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_status_the_last_line_and_json_agree(case):
    report, verdict, status, last_line = CASES[case]
    assert (report.verdict, report.exit_code) == (verdict, status)
    assert json.loads(render(report, "json"))["verdict"] == verdict
    for name in ("text", "concise", "github"):
        assert render(report, name).splitlines()[-1] == last_line


def test_an_incomplete_page_does_not_look_like_a_pass():
    page = render(without_dry_run("unavailable"), "html")
    assert '<h1 id="verdict">The check is incomplete</h1>' in page
    assert '<header class="warning">' in page


@pytest.mark.parametrize(("kind", "errors"), [("unavailable", "0"), ("unfinished", "1")])
def test_junit_and_sarif_agree_with_the_status(kind, errors):
    report = without_dry_run(kind)
    assert ElementTree.fromstring(render(report, "junit")).get("errors") == errors
    (invocation,) = json.loads(render(report, "sarif"))["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] is (errors == "0")

import gzip
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote_to_bytes

import jsonschema
import pytest
from junitparser import Error, Failure, JUnitXml
from junitparser import Skipped as SkippedCase

from cfglint.report import FORMATS, render
from cfglint.results import Checked, DryRun, Finding, Fix, LabelRow, LabelTable, Location, Report, Skipped

SARIF_SCHEMA = json.loads(gzip.decompress(Path(__file__).with_name("sarif-schema-2.1.0.json.gz").read_bytes()))
HOSTILE = (
    "::error::a\"b'c\n::set-env name=X::1\r$(touch owned) ##[error]x %0A,y=1 \x1b[2J\x07\x00\x85"
    "<script>alert(1)</script> ]]> &amp; [link](https://example.invalid) {0} {{x}} \u202e\uffff\udcff"
)
CONFIG = "model = dict(\n    decode_head=dict(num_classes=19),\n)\n"
FINDING = Finding(
    "label-out-of-range",
    "error",
    "label 19 reaches a head that has 19 classes (0 to 18)",
    ("found in 2 of 2,975 training masks",),
    otherwise="training stops",
    help="set num_classes=20",
    config="roads.py",
    key="model.decode_head.num_classes",
    location=Location("roads.py", 2, 22, 36),
    fix=Fix(),
)
WARNING = Finding("class-empty", "warning", "a class is empty", config="roads.py", location=Location(override="a=1"))
WITHOUT_CONFIG = Finding("device-side-assert", "info", "a label is out of range")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "roads.py").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hostile():
    """A report with the hostile text wherever users' text can get, and as the name and content of a real file."""
    file = HOSTILE.replace("/", "|").replace("\0", "")
    Path(file).write_bytes(os.fsencode(HOSTILE.replace("\n", "").replace("\r", "")))
    place = Location(file, 1, 2, 9)
    text = HOSTILE
    finding = Finding("a-rule", "error", text, (text,), text, text, file, text, place, ((text, place),), (text,))
    row = LabelRow("class", (text,), text + "!", 0, 0, text, {"train": 1}, (text,), (text + "?",))
    return Report(
        findings=[finding],
        skipped=[Skipped(file, text, text)],
        dry_runs=[DryRun(file, "passed", "cpu", notes=(text,))],
        checked=[Checked(file, text, 1, 1, ())],
        failures=[text],
        python=text,
        label_tables=[LabelTable(file, "pixel", ("train",), (row,))],
    )


def sarif(report):
    document = json.loads(render(report, "sarif"))
    jsonschema.Draft4Validator(SARIF_SCHEMA).validate(document)
    return document["runs"][0]


def annotations(report):
    """The workflow commands, read as GitHub's runner reads them."""

    def unescaped(text, codes):
        return re.sub(f"%({codes})", lambda match: chr(int(match[1], 16)), text)

    for line in re.split("[\r\n]", render(report, "github")):
        if line.lstrip().startswith("::"):
            head, message = line.lstrip()[2:].split("::", 1)
            name, properties = head.split(" ", 1)
            pairs = (pair.split("=", 1) for pair in properties.split(","))
            yield name, {key: unescaped(text, "0A|0D|25|3A|2C") for key, text in pairs}, unescaped(message, "0A|0D|25")


def junit(report):
    suites = JUnitXml.fromstring(render(report, "junit").encode())
    return suites, {(suite.name, case.name): list(map(type, case.result)) for suite in suites for case in suite}


def test_text_shows_the_line_the_context_and_the_remedies():
    assert render(Report([FINDING], [Skipped("roads.py", "dry run", "errors")]), "text").splitlines() == [
        "error[label-out-of-range]: label 19 reaches a head that has 19 classes (0 to 18)",
        "  --> roads.py:2:22  model.decode_head.num_classes",
        "   |",
        " 2 |     decode_head=dict(num_classes=19),",
        "   |                      ^^^^^^^^^^^^^^",
        "   = found in 2 of 2,975 training masks",
        "   = otherwise: training stops",
        "  help: set num_classes=20",
        "   fix: needs --fix --unsafe-fixes, since it chooses for you",
        "",
        "skipped dry run: errors",
        "found 1 error; 1 fixable with --fix --unsafe-fixes",
    ]


def test_json_says_which_findings_have_a_fix():
    findings = [FINDING, Finding("a", "error", "a", fix=Fix(safe=True)), WARNING]
    assert [item["fix"] for item in json.loads(render(Report(findings), "json"))["findings"]] == [
        "unsafe",
        "safe",
        None,
    ]


def test_concise_starts_each_line_with_a_place():
    lines = render(Report([FINDING, WARNING, WITHOUT_CONFIG]), "concise").splitlines()
    assert [line.split(": ")[0] for line in lines[:3]] == ["roads.py:2:22", "roads.py", "cfglint"]


def test_an_unfinished_run_never_reads_as_clean():
    assert render(Report(failures=["no GPU"]), "text") == "incomplete: not finished\n"
    assert sarif(Report(failures=["no GPU"]))["invocations"][0]["executionSuccessful"] is False
    assert list(annotations(Report(failures=["no GPU"]))) == [("error", {"title": "cfglint"}, "no GPU")]
    assert list(junit(Report(failures=["no GPU"]))[1].values()) == [[Error]]


def test_sarif_places_and_describes_each_finding():
    pages = {FINDING.rule: "A label is\npast the head.\n\n## Why it matters"}
    run = sarif(Report([FINDING, WARNING, WITHOUT_CONFIG], [Skipped(None, "a", "b")], rule_pages=pages))
    first, second, third = run["results"]
    assert [result["level"] for result in run["results"]] == ["error", "warning", "note"]
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "roads.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 2, "startColumn": 22, "endLine": 2, "endColumn": 36},
    }
    rule = run["tool"]["driver"]["rules"][first["ruleIndex"]]
    assert (rule["id"], rule["shortDescription"]["text"]) == (FINDING.rule, "A label is past the head.")
    assert "--cfg-options a=1" in second["message"]["text"]
    assert third["locations"] == []
    assert sarif(Report())["results"] == []


def test_sarif_has_all_that_github_requires():
    long = "Too long.\n\n## Why it matters\n\n" + "Words. " * 200 + "\n\n## Wrong\n\n```python a.py\nx = 1\n```"
    Path("link.py").symlink_to("roads.py")
    findings = [Finding(name, "error", "a", location=Location("link.py")) for name in ("long", "pageless")]
    run = sarif(Report(findings, rule_pages={"long": long}))
    described, bare = run["tool"]["driver"]["rules"]
    full = described["fullDescription"]["text"]
    assert full.startswith("Too long. Words.")
    assert 1000 < len(full) <= 1024
    assert "x = 1" in described["help"]["text"]
    assert [bare[part]["text"] for part in ("shortDescription", "fullDescription", "help")] == ["pageless"] * 3
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["region"] == {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}
    assert place["artifactLocation"]["uri"] == "roads.py"


@pytest.mark.parametrize("base", ["/opt/mmdet/base.py", ".venv/lib/site-packages/mmdet/base.py"])
def test_a_finding_in_an_installed_base_is_shown_on_the_config(base):
    report = Report([Finding("a", "error", "a", config="roads.py", location=Location(base, 7))])
    [(_, properties, message)] = annotations(report)
    assert properties == {"title": "cfglint (a)", "file": "roads.py"}
    assert f"at {base}:7" in message
    [result] = sarif(report)["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "roads.py"
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith(base)


def test_github_annotates_the_span():
    first, second, third = annotations(Report([FINDING, WARNING, WITHOUT_CONFIG]))
    span = {"file": "roads.py", "line": "2", "col": "22", "endColumn": "36"}
    assert first[:2] == ("error", {"title": "cfglint (label-out-of-range)", **span})
    assert "help: set num_classes=20" in first[2].splitlines()
    assert (second[0], third[0]) == ("warning", "notice")


@pytest.mark.parametrize("strict", [False, True])
def test_junit_fails_what_blocks_the_job(strict):
    report = Report(
        [FINDING, WARNING, WARNING],
        [Skipped("roads.py", "dry run", "errors")],
        [DryRun("ok.py", "passed", "cpu")],
        [Checked("roads.py", "mmseg", 1, 19, ()), Checked("ok.py", "mmseg", 1, 19, ())],
        strict=strict,
    )
    suites, cases = junit(report)
    assert cases == {
        ("roads.py", "label-out-of-range model.decode_head.num_classes"): [Failure],
        ("roads.py", "class-empty"): [Failure] * strict,
        ("roads.py", "class-empty (2)"): [Failure] * strict,
        ("roads.py", "dry run"): [SkippedCase],
        ("ok.py", "static checks"): [],
        ("ok.py", "dry run"): [],
    }
    assert (suites.tests, suites.failures, suites.errors, suites.skipped) == (6, 3 if strict else 1, 0, 1)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_serves_a_command_without_a_config(name):
    output = render(Report([WITHOUT_CONFIG], [Skipped(None, "images", "none are named")]), name)
    assert "a label is out of range" in output
    assert "None" not in output


@pytest.mark.parametrize("with_table", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_hostile_text_reaches_no_terminal_or_log(hostile, name, with_table):
    hostile.label_tables *= with_table
    output = render(hostile, name)
    output.encode("utf-8")
    assert "owned" in output
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\uffff]", output)
    assert not re.search(r"^\s*::(?!error title=cfglint)", output, re.MULTILINE)
    assert name == "json" or "##[" not in output


def test_hostile_text_survives_json(hostile):
    message = json.loads(render(hostile, "json"))["findings"][0]["help"]
    assert message == HOSTILE.replace("\udcff", "\\udcff")


def test_hostile_text_makes_no_github_command(hostile):
    (_, properties, message), _ = annotations(hostile)
    assert set(properties) == {"title", "file", "line", "col", "endColumn"}
    assert "%0A,y=1" in properties["file"]
    assert "%0A,y=1" in message.splitlines()[0]


def test_hostile_text_makes_no_sarif_link_or_placeholder(hostile):
    [result] = sarif(hostile)["results"]
    assert r"\[link\](https://example.invalid) {{0}} {{{{x}}}}" in result["message"]["text"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%.~-]+", uri, re.ASCII)
    assert os.path.isfile(unquote_to_bytes(uri))


def test_hostile_text_makes_no_xml_or_html(hostile):
    suites, cases = junit(hostile)
    assert list(cases.values()) == [[Failure], [], [SkippedCase], [Error]]
    assert "<script>alert(1)</script> ]]> &amp;" in next(iter(next(iter(suites)))).result[0].message
    assert "<script" not in render(hostile, "html")


def test_a_hostile_class_name_in_a_real_config_stays_text(check):
    report = check(
        f"_base_ = 'sample_configs/segmenter.py'\nmetainfo = dict(classes=({HOSTILE!a}, 'b', 'c'))\n"
        "train_dataloader = val_dataloader = dict(dataset=dict(metainfo=metainfo))\n",
        label_tables=True,
    )
    plain = [render(replace(report, label_tables=[]), name) for name in FORMATS]
    assert all("touch owned" in output for output in plain)
    for output in [*plain, *(render(report, name) for name in FORMATS)]:
        assert not re.search(r"[\x1b\udcff]|^\s*::(?!\w+ title=cfglint)", output, re.MULTILINE)

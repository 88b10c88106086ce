import re
import runpy
import sys

from support import REPOSITORY

from cfglint.settings import TYPES

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def test_the_rule_pages_are_current():
    documents = runpy.run_path(str(REPOSITORY / "scripts/make_rules_page.py"))["documents"]()
    stale = [file.name for file, text in documents.items() if file.read_text(encoding="utf-8") != text]
    stale += [file.name for file in (REPOSITORY / "docs/rules").iterdir() if file not in documents]
    assert not stale, "run scripts/make_rules_page.py"


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_every_setting_is_documented():
    text = (REPOSITORY / "docs/settings.md").read_text()
    assert [name for name in TYPES if f"`{name}`" not in text] == []


def test_the_readmes_finding_is_what_cfglint_prints(cli):
    command, shown = re.search(r"^\$ cfglint (.+)\n((?s:.+?))```", PAGES[0].read_text(), re.MULTILINE).groups()
    assert cli(*command.split(), "--python", sys.executable).stdout.startswith(shown)

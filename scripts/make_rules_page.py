"""Writes docs/rules.md and docs/rules/ from the rules' own pages."""

from __future__ import annotations

import re
from pathlib import Path

import cfglint_rules

from cfglint.engine.plugins import load_built_in
from cfglint.engine.rules import Rule

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- Written by scripts/make_rules_page.py from the rules' docstrings. -->\n"
INTRODUCTION = """# Rules

`cfglint rules NAME` prints a rule's page. Each example is a file that stands beside a copy of `sample_configs/`.
"""


def topic_of(rule: Rule) -> str:
    return rule.origin.split(".")[1] if rule.origin.startswith(cfglint_rules.__name__) else "running"


def page(rule: Rule) -> str:
    """A code block's file name goes above it, where Markdown shows it."""
    text = re.sub(r"^```(\w+) (.+)$", r"`\2`:\n\n```\1", rule.page, flags=re.MULTILINE)
    return f"## {rule.name}\n\n" + re.sub(r"^## (.+)$", r"**\1**", text, flags=re.MULTILINE) + "\n"


def documents() -> dict[Path, str]:
    rules = sorted(load_built_in().rules.values(), key=lambda rule: rule.name)
    index, files = [NOTICE + INTRODUCTION], {}
    for topic in sorted(set(map(topic_of, rules))):
        own = [rule for rule in rules if topic_of(rule) == topic]
        rows = [f"| [{rule.name}](rules/{topic}.md#{rule.name}) | {rule.summary} |\n" for rule in own]
        index.append(f"## {topic.capitalize()}\n\n| Rule | Finds |\n|---|---|\n{''.join(rows)}")
        files[DOCS / "rules" / f"{topic}.md"] = "\n".join([f"{NOTICE}# Rules: {topic}\n", *map(page, own)])
    return {DOCS / "rules.md": "\n".join(index), **files}


if __name__ == "__main__":
    (DOCS / "rules").mkdir(exist_ok=True)
    for old in (DOCS / "rules").glob("*.md"):
        old.unlink()
    for file, text in documents().items():
        file.write_text(text, encoding="utf-8")

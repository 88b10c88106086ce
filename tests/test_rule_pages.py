import sys

import pytest

from cfglint.engine.plugins import load_plugins
from cfglint.testing import check_examples

RULES = load_plugins().rules
STATIC = sorted(name for name, rule in RULES.items() if rule.check or name == "config-unloadable")
STATIC = [name for name in STATIC if not RULES[name].observes]
STATIC.remove("record-malformed")  # Only a dry run has records. See dryrun/test_records.py.


@pytest.mark.sweep
@pytest.mark.parametrize("name", STATIC)
def test_examples_hold(name, tmp_path, sample_copies, warm_loader):
    wrong, right = tmp_path / "wrong", tmp_path / "right"
    with sample_copies.lent_to(wrong), sample_copies.lent_to(right):
        check_examples(name, RULES[name].page, wrong, right, python=sys.executable)


def test_every_page_says_why():
    assert [name for name, rule in RULES.items() if "## Why it matters" not in rule.page] == []


def test_rules_refer_to_rules_that_exist():
    assert {name for rule in RULES.values() for name in (*rule.follows, *rule.explains)} - set(RULES) == {"*"}

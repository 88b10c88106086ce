"""The built-in rules read nothing that a plugin can't. Members are matched by name, whichever class has them."""

import ast
import inspect
import re
from typing import NamedTuple

import pytest
from support import REPOSITORY

from cfglint import plugin

INTERNAL = {"extra", "options"}
NAMED_TUPLE_METHODS = {"_replace", "_asdict"}
PUBLIC_ROOMS = ("model/**/*.py", "config/node.py", "source/*.py", "results.py")


class Member(NamedTuple):
    owner: str
    name: str
    annotation: str
    is_documented: bool


def parsed(folder, *patterns):
    files = [file for pattern in patterns for file in sorted((REPOSITORY / folder).glob(pattern))]
    return {file: ast.parse(file.read_text(encoding="utf-8")) for file in files}


@pytest.fixture(scope="module")
def reads():
    """Each attribute that a rule reads, and one place where it does."""
    return {
        node.attr: f"{file.name}:{node.lineno}"
        for file, tree in parsed("rules", "**/*.py").items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) != "self"
    }


def members_of(cls):
    mentioned = set(re.findall(r"\w+", ast.get_docstring(cls) or ""))
    for node in cls.body:
        if isinstance(node, ast.FunctionDef) and node.returns:
            is_documented = bool(ast.get_docstring(node)) or node.name in mentioned
            yield Member(cls.name, node.name, ast.dump(node.returns), is_documented)
        elif isinstance(node, ast.AnnAssign):
            yield Member(cls.name, node.target.id, ast.dump(node.annotation), node.target.id in mentioned)
    for node in ast.walk(cls):
        is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_set and getattr(node.value, "id", None) == "self":
            yield Member(cls.name, node.attr, "", node.attr in mentioned)


@pytest.fixture(scope="module")
def members_read(reads):
    """The members that rules read, of the classes in `cfglint.plugin` and of those that these members lead to."""
    trees = parsed("cfglint", *PUBLIC_ROOMS)
    classes = {}
    for file, tree in trees.items():
        for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            exported = getattr(plugin, cls.name, None)
            if exported is None or file.samefile(inspect.getfile(exported)):
                classes[cls.name] = cls
    reached, found = [name for name in plugin.__all__ if name in classes], []
    for name in reached:
        for member in members_of(classes[name]):
            if member.name in reads and not member.name.endswith("__"):
                found.append(member)
                named = dict.fromkeys(re.findall(r"id='(\w+)'", member.annotation))
                reached += [other for other in named if other in classes and other not in reached]
    return found


def test_rules_read_nothing_private(reads):
    private = {name for name in reads if name.startswith("_") and not name.endswith("__")} - NAMED_TUPLE_METHODS
    assert {name: reads[name] for name in private | (INTERNAL & set(reads))} == {}


def test_what_rules_read_is_documented(members_read):
    assert {"Node.written", "Installation.version"} <= {f"{one.owner}.{one.name}" for one in members_read}
    assert sorted({f"{one.owner}.{one.name}" for one in members_read if not one.is_documented}) == []


def test_few_lines_of_the_rules_test_the_generation():
    lines = {
        f"{file.name}:{node.lineno}"
        for file, tree in parsed("rules", "**/*.py").items()
        for node in ast.walk(tree)
        if "era" in (getattr(node, "attr", None), getattr(node, "id", None))
    }
    assert len(lines) <= 30, f"ask job.framework.description for the fact instead: {sorted(lines)}"

"""`test`, `[` and `[[`, and the questions that reading a script leaves open. None means that it can't be told."""

from __future__ import annotations

import fnmatch
import operator
import os
import re
from dataclasses import dataclass, field
from typing import Callable, Mapping, NamedTuple, Sequence

from .gaps import GAP, is_known
from .state import Shell

COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
FILE_TESTS: dict[str, Callable[[str], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-L": os.path.islink,
    "-r": lambda path: os.access(path, os.R_OK),
    "-x": lambda path: os.access(path, os.X_OK),
    "-s": lambda path: os.path.exists(path) and os.path.getsize(path) > 0,
}


class Question(NamedTuple):
    """`kind` is "file" (will this absent one exist?), "condition" (will it hold?) or "index" (of an array job)."""

    kind: str
    subject: str


@dataclass
class Questions:
    """`answers` are those that this reading assumes; `open` gives the possible answers to the others."""

    answers: Mapping[Question, int] = field(default_factory=dict)
    open: dict[Question, Sequence[int]] = field(default_factory=dict)

    def choose(self, question: Question, possible: Sequence[int]) -> int | None:
        if len(possible) == 1:
            return possible[0]
        if question not in self.answers:
            self.open.setdefault(question, possible)
        return self.answers.get(question)

    def holds(self, kind: str, subject: str) -> bool | None:
        answer = self.choose(Question(kind, subject), (False, True))
        return None if answer is None else bool(answer)

    def has_text(self, value: str) -> bool | None:
        if is_known(value) or any(value.split(GAP)[::2]):
            return bool(value)
        return self.holds("condition", f"-n {value}")

    @property
    def files(self) -> list[str]:
        """The absent files that the script has looked for."""
        return [question.subject for question in (*self.answers, *self.open) if question.kind == "file"]


def negated(status: bool | None) -> bool | None:
    return None if status is None else not status


def test(arguments: list[str], shell: Shell, questions: Questions, patterns: bool) -> bool | None:
    """`test` and `[`, or with `patterns`, `[[`."""
    if {"(", ")"} & set(arguments):
        return None
    for joiners, decisive in ((("||", "-o"), True), (("&&", "-a"), False)):
        cut = next((place for place, word in enumerate(arguments) if place and word in joiners), None)
        if cut is not None:
            sides = [test(side, shell, questions, patterns) for side in (arguments[:cut], arguments[cut + 1 :])]
            return decisive if decisive in sides else None if None in sides else not decisive
    if len(arguments) < 2:
        return questions.has_text("".join(arguments))
    if arguments[0] == "!":
        return negated(test(arguments[1:], shell, questions, patterns))
    if len(arguments) == 2:
        return _unary(arguments[0], arguments[1], shell, questions)
    if len(arguments) > 3 or not is_known(*arguments):
        return None
    left, comparison, right = arguments
    if comparison in ("=", "==", "!="):
        return (fnmatch.fnmatchcase(left, right) if patterns else left == right) == (comparison != "!=")
    if comparison in COMPARISONS and all(re.fullmatch(r"-?[0-9]+", side) for side in (left, right)):
        return bool(COMPARISONS[comparison](int(left), int(right)))
    return None


def _unary(flag: str, operand: str, shell: Shell, questions: Questions) -> bool | None:
    if flag in ("-z", "-n"):
        has_text = questions.has_text(operand)
        return has_text if flag == "-n" else negated(has_text)
    if flag == "-v" and is_known(*shell.items(operand)):
        return bool(shell.items(operand))
    path = shell.path(operand)
    if flag not in FILE_TESTS or not is_known(path):
        return None
    if not operand or os.path.exists(path):
        return bool(operand and FILE_TESTS[flag](path))
    return questions.holds("file", path)  # It may have been made by the time that the script gets here.

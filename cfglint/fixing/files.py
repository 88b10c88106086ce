"""Decides which configs may be edited, and writes or shows the result."""

from __future__ import annotations

import difflib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Sequence

from ..errors import CfglintError
from ..system.writing import write_whole
from .combining import equal_ends
from .fixer import Fixer, Outcome

if TYPE_CHECKING:
    from ..results import Finding
    from .checker import Checker

# difflib goes through the file once for each change, and a class list in a new order has one on each line.
MOST_CHANGES_TOLD_APART = 200
CONTEXT_LINES = 3


def fix_files(
    linter: Checker, named: Sequence[str], unsafe: bool, write: bool, observed: Sequence[Finding] = ()
) -> tuple[str, list[str]]:
    """The diff, and a line for each fix that was made or refused. `observed` are a dry run's findings."""
    outcomes = {file: Fixer(linter, unsafe).fix(file, observed) for file in named if not os.path.isdir(file)}
    bases = {os.path.realpath(base) for outcome in outcomes.values() if outcome for base in outcome.bases}
    diff, notes = (
        "",
        [f"{path}: only a config that is named itself is edited" for path in named if path not in outcomes],
    )
    for file, outcome in outcomes.items():
        if outcome is None:
            continue
        obstacle = obstacle_to_editing(file, bases) if outcome.applied else None
        if obstacle:
            notes.append(f"{file}: not edited, because {obstacle}")
            continue
        if write and outcome.applied:
            _write(file, outcome)
        diff += "".join(_diff(file, outcome))
        notes += [f"{file}: {'fixed' if write else 'would fix'} [{f.rule}] {f.summary}" for f in outcome.applied]
        notes += [f"{file}: can't fix [{finding.rule}], because {reason}" for finding, reason in outcome.refused]
    return diff, notes


def obstacle_to_editing(file: str, bases: set[str]) -> str | None:
    real = os.path.realpath(file)
    if real in bases:
        return "it is a base of another of these configs"
    if {"site-packages", "dist-packages"} & set(real.split(os.sep)):
        return "it belongs to an installed package; name it as the `_base_` of a config of your own"
    return None if os.access(real, os.W_OK) else "you may not write to it"


def _diff(file: str, outcome: Outcome) -> Iterator[str]:
    before, after = (
        [line.decode() for line in text.encode().splitlines(True)] for text in (outcome.before, outcome.after)
    )
    new_joins = set(zip(after, after[1:])).difference(zip(before, before[1:]))
    if len(new_joins) > MOST_CHANGES_TOLD_APART:
        lines = _as_one_change(file, before, after)
    else:
        lines = difflib.unified_diff(before, after, file, file)
    for line in lines:
        yield line if line.endswith(("\n", "\r")) else line + "\n\\ No newline at end of file\n"


def _as_one_change(file: str, before: list[str], after: list[str]) -> Iterator[str]:
    """A diff that replaces everything from the first line that differs to the last."""
    head, tail = equal_ends(before, after)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    above, below = before[:head][-CONTEXT_LINES:], before[head + len(old) :][:CONTEXT_LINES]
    first, context = head - len(above) + 1, len(above) + len(below)
    yield f"--- {file}\n+++ {file}\n@@ -{first},{len(old) + context} +{first},{len(new) + context} @@\n"
    for mark, lines in (" ", above), ("-", old), ("+", new), (" ", below):
        yield from (mark + line for line in lines)


def _write(file: str, outcome: Outcome) -> None:
    try:
        if Path(file).read_bytes() != outcome.before.encode():
            raise CfglintError(f"{file} changed while it was being fixed, and is left as it is")
        write_whole(file, outcome.after.encode())
    except OSError as error:
        raise CfglintError(f"can't write {file}: {error.strerror}") from None

"""Decides which configs may be edited, and writes or shows the result."""

from __future__ import annotations

import difflib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Sequence

from ..errors import CfglintError
from ..system.writing import write_whole
from .fixer import Fixer, Outcome

if TYPE_CHECKING:
    from ..results import Finding
    from .checker import Checker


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
    for line in difflib.unified_diff(before, after, file, file):
        yield line if line.endswith(("\n", "\r")) else line + "\n\\ No newline at end of file\n"


def _write(file: str, outcome: Outcome) -> None:
    try:
        if Path(file).read_bytes() != outcome.before.encode():
            raise CfglintError(f"{file} changed while it was being fixed, and is left as it is")
        write_whole(file, outcome.after.encode())
    except OSError as error:
        raise CfglintError(f"can't write {file}: {error.strerror}") from None

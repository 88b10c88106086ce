"""A script's environment set-up, as lines of bash that repeat it and do nothing else."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Mapping

from .gaps import is_known, shown

UNDECIDED = "the job's environment depends on a condition that only the job can tell"
NOT_REPEATED = ("SLURM_", "CFGLINT_")


def is_repeated(name: str, value: str | None) -> bool:
    """Whether the checks get a variable. A path with a gap is kept as it is spelled, so `--path-map` can name it."""
    return is_known(name) and not name.startswith(NOT_REPEATED) and (not value or is_known(value) or "/" in value)


@dataclass(frozen=True)
class Setup:
    """Exports are written out only before a command and at the end, so their values are in terms of the last command's.

    Attributes:
        lines: the commands, and the exports before each.
        required: those of the lines whose failure is the job's.
        exported, folder: what the shell has after the lines, as far as reading tells.
        spellings: for each variable that was assigned since, its value, and a word of bash that gives it.
        has_commands: whether it takes running the lines to know their effect.
        obstacle: what keeps the set-up from being repeated.
    """

    exported: Mapping[str, str]
    folder: str = ""
    lines: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    spellings: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    has_commands: bool = False
    obstacle: str | None = None

    def spelling(self, name: str, value: str | None) -> str | None:
        """The word that gives a variable's value, or None if no line since the last command has changed it."""
        assigned, word = self.spellings.get(name, (None, ""))
        if value is not None and assigned == value:
            return word
        is_as_found = self.exported.get(name) == value and not name.startswith(NOT_REPEATED)
        return None if is_as_found else shlex.quote(value or "")

    def assigning(self, name: str, value: str, word: str) -> Setup:
        return replace(self, spellings={**self.spellings, name: (value, word)})

    def restoring(self, name: str, earlier: Setup) -> Setup:
        """With a variable spelled as it was, after a command that had it set for itself alone."""
        spellings = {other: spelling for other, spelling in self.spellings.items() if other != name}
        if name in earlier.spellings:
            spellings[name] = earlier.spellings[name]
        return replace(self, spellings=spellings)

    def caught_up(self, environment: Mapping[str, str], folder: str) -> Setup:
        """With the lines that lead to this environment and folder."""
        names = [name for name in sorted({*environment, *self.exported}) if re.fullmatch(r"[A-Za-z_]\w*", name)]
        names = [name for name in names if is_repeated(name, environment.get(name))]
        words = {name: self.spelling(name, environment[name]) for name in names if name in environment}
        exports = [f"{name}={shown(word)}" for name, word in words.items() if word is not None]
        removed = [name for name in names if name not in environment]
        lines = list(self.lines)
        if exports:
            lines.append(f"export {' '.join(exports)}")
        if removed:
            lines.append(f"unset {' '.join(removed)}")
        if folder != self.folder and is_known(folder):
            lines.append(f"cd {shlex.quote(folder)}")
        spellings = {name: spelling for name, spelling in self.spellings.items() if name not in environment}
        return replace(self, exported=environment, folder=folder, lines=tuple(lines), spellings=spellings)

    def running(self, line: str, is_required: bool) -> Setup:
        if not is_known(line):
            return self.obstructed(f"only the job knows what `{shown(line)}` does")
        required = (*self.required, line) if is_required else self.required
        return replace(self, lines=(*self.lines, line), required=required, has_commands=True)

    def obstructed(self, why: str) -> Setup:
        return replace(self, obstacle=self.obstacle or why)

    def merged(self, other: Setup) -> Setup:
        """The set-up after one of two branches."""
        if self.lines != other.lines:
            return self.obstructed(UNDECIDED)
        return replace(self, obstacle=self.obstacle or other.obstacle)

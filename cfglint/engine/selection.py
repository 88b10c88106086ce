"""Decides which rules count: `--select`, `--ignore`, per-file ignores, ignore comments and the baseline."""

from __future__ import annotations

import io
import os
import re
import tokenize
from fnmatch import fnmatchcase
from typing import Iterable, Mapping, Sequence

from ..errors import CfglintError
from ..options import Options
from ..results import Finding, Location
from ..system.text import read_source
from ..wording import near_match
from .baseline import Baseline
from .rules import Rule

COMMENT = re.compile(r"#\s*cfglint:\s*(ignore|ignore-file)\[([^\]]*)\]")
WHOLE_FILE = 0


def matching(patterns: Iterable[str], rules: Mapping[str, Rule]) -> set[str]:
    """The rules that these names, leading words or globs stand for."""
    names: set[str] = set()
    for pattern in patterns:
        glob = pattern if pattern in rules or "*" in pattern else pattern.rstrip("-") + "-*"
        found = {name for name in rules if fnmatchcase(name, glob)}
        if not found:
            meant = near_match(pattern, rules)
            advice = f"did you mean {meant}?" if meant else "`cfglint rules` lists them"
            raise CfglintError(f"there is no rule {pattern!r}; {advice}")
        names |= found
    return names


class Selection:
    def __init__(self, rules: Mapping[str, Rule], options: Options) -> None:
        self._selected = (matching(options.select, rules) or set(rules)) - matching(options.ignore, rules)
        self._per_file = {glob: matching(names, rules) for glob, names in options.per_file_ignores.items()}
        self._comments: dict[str, dict[int, set[str]]] = {}
        self.baseline = Baseline(options.baseline, options.write_baseline) if options.baseline else None

    def are_new(self, findings: Sequence[Finding]) -> list[bool]:
        """For all that one rule found in one job, whether the baseline lacks each."""
        return [not known for known in self.baseline.covers(findings)] if self.baseline else [True] * len(findings)

    def for_config(self, config: str) -> set[str]:
        spellings = (os.path.abspath(config), os.path.basename(config))
        globs = [glob for glob in self._per_file if any(fnmatchcase(spelling, glob) for spelling in spellings)]
        return self._selected.difference(*(self._per_file[glob] for glob in globs))

    def read_comments(self, file: str, draft: str | None) -> None:
        """Take a file's ignore comments from a draft of it, or from the disk."""
        self._comments[file] = _ignore_comments(file, draft)

    def is_suppressed(self, rule: str, config: str | None, places: Sequence[Location]) -> bool:
        """Whether a comment on one of these lines, or a file-wide one in their files or the config, names the rule."""
        for place in [*places, Location(config)]:
            if place.file and place.file.endswith((".py", ".yaml", ".yml")):
                if place.file not in self._comments:
                    self.read_comments(place.file, None)
                if any(rule in self._comments[place.file].get(line or WHOLE_FILE, ()) for line in (place.line, None)):
                    return True
        return False


def _ignore_comments(file: str, draft: str | None) -> dict[int, set[str]]:
    ignored: dict[int, set[str]] = {}
    lines = io.StringIO(read_source(file) if draft is None else draft).readlines()
    try:
        comments = [(number, line) for number, line in enumerate(lines, 1) if "cfglint:" in line]
        if comments and file.endswith(".py"):
            tokens = tokenize.generate_tokens(iter(lines).__next__)
            comments = [(token.start[0], token.string) for token in tokens if token.type == tokenize.COMMENT]
    except (SyntaxError, tokenize.TokenError):
        return ignored
    for number, comment in comments:
        for form, names in COMMENT.findall(comment):
            ignored.setdefault(number if form == "ignore" else WHOLE_FILE, set()).update(re.findall(r"[\w-]+", names))
    return ignored

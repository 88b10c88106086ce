"""The findings that a project has accepted for now, so that only new ones block it."""

from __future__ import annotations

import json
import operator
import os
import re
from collections import defaultdict
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Iterable, List, Optional, Sequence

from ..errors import CfglintError
from ..results import SEVERITIES, Finding, Severity
from ..system.writing import write_whole
from .rewording import is_rewording

FORMAT_VERSION = 1
# What may change in a message while the fault stays the same: a line number, and the size of the data around it.
INCIDENTAL = re.compile(
    r"""(?:\.[A-Za-z]+:|\blines?\ |\bcolumn\ )(\d+(?::\d+|(?:,\d{3})*))
      | \d\ (?:[a-z]+\ )?of\ (?:the\ |its\ )?(\d+(?:,\d{3})*)
      | (\d[\d.]*)%""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Entry:
    """A finding without its line. `at` is its key, or else its file. Paths start at the baseline."""

    config: str
    rule: str
    at: Optional[str]
    severity: Severity
    message: str


class Baseline:
    """When `recording`, it covers every finding, and `save` then writes them."""

    def __init__(self, file: str, recording: bool = False) -> None:
        self._file = file
        self._folder = os.path.dirname(os.path.realpath(file))
        self._recording = recording
        self._entries = set() if recording and not os.path.exists(file) else _read(file)
        self._by_place: defaultdict[tuple[str, str, str | None], list[Entry]] = defaultdict(list)
        for entry in sorted(self._entries, key=_order):
            self._by_place[_place(entry)].append(entry)
        self.covered: set[Entry] = set()

    def covers(self, findings: Sequence[Finding]) -> list[bool]:
        """For all that one rule found in one job, whether the same fault was accepted, at this severity or a higher.

        Each accepted fault covers one of them at most.
        """
        entries = list(map(self._entry, findings))
        covered = set(entries) if self._recording else self._paired(list(dict.fromkeys(entries)))
        self.covered |= covered
        return [entry in covered for entry in entries]

    def _paired(self, found: list[Entry]) -> set[Entry]:
        """Those that an accepted entry stands for. The same wording is paired first, and then any other."""
        paired, accepted = set(), {place: list(self._by_place[place]) for place in set(map(_place, found))}
        for is_same in (operator.eq, is_rewording):
            for new in (entry for entry in found if entry not in paired):
                candidates = (old for old in accepted[_place(new)] if _may_cover(old, new))
                old = next((old for old in candidates if is_same(old.message, new.message)), None)
                if old:
                    accepted[_place(new)].remove(old)
                    paired.add(new)
        return paired

    def save(self, configs: Iterable[str]) -> None:
        """Replace the entries of these configs, and keep those of any other that still exists."""
        checked = set(map(self._relative, configs))
        others = {entry for entry in self._entries if entry.config not in checked}
        entries = self.covered | {entry for entry in others if Path(self._folder, entry.config).exists()}
        ordered = sorted(entries, key=_order)
        document = {"version": FORMAT_VERSION, "findings": [asdict(entry) for entry in ordered]}
        try:
            write_whole(self._file, json.dumps(document, indent=2).encode() + b"\n")
        except OSError as error:
            raise CfglintError(f"can't write the baseline {self._file}: {error.strerror}") from None

    def _entry(self, finding: Finding) -> Entry:
        message = (
            finding.message.replace(os.path.join(self._folder, ""), "") if self._folder != "/" else finding.message
        )
        message = INCIDENTAL.sub(_blanked, message)
        at = finding.key or (finding.file and self._relative(finding.file))
        return Entry(self._relative(finding.config or "."), finding.rule, at, finding.severity, message)

    def _relative(self, file: str) -> str:
        folder, name = os.path.split(file)
        return os.path.relpath(os.path.join(os.path.realpath(folder), name), self._folder)


def _order(entry: Entry) -> list[str]:
    return [part or "" for part in astuple(entry)]


def _place(entry: Entry) -> tuple[str, str, str | None]:
    return entry.config, entry.rule, entry.at


def _may_cover(old: Entry, new: Entry) -> bool:
    return SEVERITIES.index(old.severity) <= SEVERITIES.index(new.severity)


def _blanked(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    return f"{match.string[match.start() : start]}#{match.string[end : match.end()]}"


def _read(file: str) -> set[Entry]:
    import msgspec

    try:
        document = json.loads(Path(file).read_bytes())
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise CfglintError(f"{file} has baseline version {version}, which needs a newer cfglint")
        if version != FORMAT_VERSION:
            raise ValueError("it has no baseline version")
        return set(msgspec.convert(document.get("findings"), List[Entry]))
    except FileNotFoundError:
        raise CfglintError(f"there is no baseline {file}; add --write-baseline to write it") from None
    except OSError as error:
        raise CfglintError(f"can't read the baseline {file}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise CfglintError(f"{file} is not a cfglint baseline: {error}") from None

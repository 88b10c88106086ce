"""Applies fixes to a draft of a config, and keeps only what loading and checking the draft confirms."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Collection, Optional, Sequence, Tuple

from ..config.loader import Config
from ..engine.redefinitions import SETTING
from ..engine.runner import check_job
from ..engine.selection import Selection
from ..options import Options
from ..results import Finding, KeyPath, spell_key
from .combining import combined
from .document_edits import DocumentEdits
from .goal import differences, goal_of
from .python_edits import PythonEdits

if TYPE_CHECKING:
    from .checker import Checker

MOST_FIXES = 50
# Each edit loads the whole config, so a key that many datasets need is set in all of them at once.
MOST_ONE_BY_ONE = 8
Identity = Tuple[str, Optional[str]]


class Refused(Exception):
    """Why a fix can't be made."""


@dataclass
class State:
    """A draft of the config.

    Attributes:
        findings: what a report on it would show.
        known: what can speak against a fix. For a safe fix, that includes the findings that the user has turned off.
        observed: those of the findings that only a dry run gives, which stay until their own fix is made.
        fixed: the finding whose fix made it from the draft before.
    """

    config: Config
    era: int
    findings: list[Finding]
    known: list[Finding]
    observed: Sequence[Finding]
    fixed: Finding | None = None

    @property
    def errors(self) -> dict[Identity, Finding]:
        return {identity_of(finding): finding for finding in self.known if finding.severity == "error"}


@dataclass
class Outcome:
    before: str
    after: str
    applied: list[Finding]
    refused: list[tuple[Finding, str]]
    left: list[Finding]
    bases: set[str]

    def mends(self, finding: Finding) -> bool:
        return identity_of(finding) not in map(identity_of, self.left)


def identity_of(finding: Finding) -> Identity:
    return finding.rule, finding.key


def observed_fixes(linter: Checker, findings: Sequence[Finding]) -> list[Finding]:
    """The findings that have a fix, and that a draft can't show since it gets no dry run."""
    return [finding for finding in findings if finding.fix and linter.plugins.rules[finding.rule].observes]


class Fixer:
    def __init__(self, linter: Checker, unsafe: bool) -> None:
        self._linter = linter
        self._unsafe = unsafe

    def fix(self, file: str, observed: Sequence[Finding] = ()) -> Outcome | None:
        """None if the config doesn't load. `observed` are `observed_fixes`, of this config or of others.

        One fix may uncover what the next removes, so the drafts are judged only when no fix is left. The fix that is
        to blame for an objection is then taken back, and those after it are tried again.
        """
        config = self._linter.loader.load(file, self._linter.options.overrides)
        if not isinstance(config, Config):
            return None
        states = [self._checked(config, [finding for finding in observed if finding.config == file])]
        refused: dict[Identity, str] = {}
        while True:
            finding = self._next(states, refused)
            if finding:
                try:
                    states.append(self._applied(states[-1], finding))
                except Refused as reason:
                    refused[identity_of(finding)] = str(reason)
            elif objection := self._contested(states) or _new_error(states):
                step, why = objection
                culprit = states[step].fixed
                assert culprit
                refused[identity_of(culprit)] = why
                del states[step:]
            else:
                break
        last = states[-1]
        self._linter.selection.read_comments(file, None)
        return Outcome(
            before=config.source(),
            after=last.config.source(),
            applied=[state.fixed for state in states if state.fixed],
            refused=[(left, refused[identity_of(left)]) for left in last.findings if identity_of(left) in refused],
            left=last.findings,
            bases={base for bases in config.bases.values() for base in bases},
        )

    def _next(self, states: list[State], refused: Collection[Identity]) -> Finding | None:
        """The next finding to fix: one with a safe fix, if there is any."""
        if len(states) > MOST_FIXES:
            return None
        tried = [state.fixed.fix for state in states if state.fixed]
        waiting = [f for f in states[-1].findings if identity_of(f) not in refused and f.fix not in tried]
        safe = [finding for finding in waiting if finding.fix and finding.fix.safe]
        unsafe = [finding for finding in waiting if finding.fix and self._unsafe]
        return next(iter(safe or unsafe), None)

    def _contested(self, states: list[State]) -> tuple[int, str] | None:
        """The first step whose fix trusts something that another finding doubts, and that finding in words."""
        if self._unsafe:
            return None
        for step, state in enumerate(states):
            rivals = self._linter.plugins.rules[state.fixed.rule].contested_by if state.fixed else ()
            for other in states[-1].known:
                if other.rule in rivals:
                    return step, f"the fault may lie elsewhere: [{other.rule}] {other.summary}"
        return None

    def _checked(self, config: Config, observed: Sequence[Finding], fixed: Finding | None = None) -> State:
        rules, selection = self._linter.plugins.rules, self._linter.selection
        selection.read_comments(config.file, config.source())
        job = self._linter.job_of(config, is_draft=True)
        findings = known = check_job(job, rules, selection)
        selected = selection.for_config(config.file)
        if not self._unsafe and (selection.baseline or len(selected) < len(rules)):
            witnesses = {name: rule for name, rule in rules.items() if rule.is_built_in or name in selected}
            everything = Selection(witnesses, Options())
            everything.read_comments(config.file, config.source())
            known = check_job(job, witnesses, everything)
        return State(config, job.framework.era, [*findings, *observed], known, observed, fixed)

    def _applied(self, state: State, finding: Finding) -> State:
        assert finding.fix
        config, goal = state.config, goal_of(state.config.values, finding.fix)
        waiting = list(differences(config.values, goal))
        if not waiting:
            raise Refused("the finding would remain")
        named = {path[0] for path in waiting}
        patterns_tried = set()
        while waiting:
            pattern = _pattern(waiting[0])
            config, waiting, rank = self._closer(config, goal, state.era, waiting, named)
            alike = [path for path in waiting if _pattern(path) == pattern]
            if len(alike) > MOST_ONE_BY_ONE and pattern not in patterns_tried:
                patterns_tried.add(pattern)
                text = _edited_alike(config, goal, state.era, alike, rank)
                config, waiting = self._tried(config, text, goal, waiting, named) or (config, waiting)
        after = self._checked(config, [other for other in state.observed if other != finding], finding)
        if any(
            identity_of(other) == identity_of(finding) and other.summary == finding.summary for other in after.findings
        ):
            raise Refused("the finding would remain")
        return after

    def _closer(
        self, config: Config, goal: dict[str, object], era: int, waiting: list[KeyPath], named: set[str | int]
    ) -> tuple[Config, list[KeyPath], int]:
        """The first edit that settles the first difference and makes no new one, what is left, and the edit's rank."""
        path = waiting[0]
        override = config.origins.trace(path).location.override
        if override and override.partition("=")[0] == spell_key(path):
            raise Refused(f"--cfg-options sets {spell_key(path)}, and outranks the file")
        for rank, text in enumerate(_edits(config, goal, era).candidates(path)):
            if result := self._tried(config, text, goal, waiting[1:], named):
                return (*result, rank)
        raise Refused(f"no edit of this file sets {spell_key(path)} and nothing else")

    def _tried(
        self, config: Config, text: str, goal: dict[str, object], allowed: list[KeyPath], named: set[str | int]
    ) -> tuple[Config, list[KeyPath]] | None:
        """The config of this text and its differences from the goal, if it loads and those are all allowed."""
        draft = self._linter.loader.load(config.file, config.overrides, text)
        if not isinstance(draft, Config):
            return None
        left = [at for at in differences(draft.values, goal) if at[0] in named or SETTING.fullmatch(str(at[0]))]
        return (draft, left) if set(left) <= set(allowed) else None


def _edits(config: Config, goal: dict[str, object], era: int) -> PythonEdits | DocumentEdits:
    return PythonEdits(config, goal, era) if config.file.endswith(".py") else DocumentEdits(config, goal)


def _pattern(path: KeyPath) -> KeyPath:
    """What the same key has in common in every item of a list."""
    return tuple(key if isinstance(key, str) else 0 for key in path)


def _edited_alike(config: Config, goal: dict[str, object], era: int, paths: list[KeyPath], rank: int) -> str:
    """The text with an edit for each of these keys, of the rank that has worked for one like them."""
    edits = _edits(config, goal, era)
    drafts = (draft for path in paths for draft in islice(edits.candidates(path), rank, rank + 1))
    return combined(config.source(), drafts)


def _new_error(states: list[State]) -> tuple[int, str] | None:
    """The step that brought in an error of the last draft, or failed to remove its own; and that error in words."""
    for identity, error in states[-1].errors.items():
        for step in range(len(states) - 1, 0, -1):
            fixed = states[step].fixed
            if identity not in states[step - 1].errors or (fixed and identity_of(fixed) == identity):
                return step, f"it would leave the error [{error.rule}] {error.summary}"
    return None

"""What a rule is, and what it reports."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Iterable, Sequence, get_args

from ..model.problem import Problem, Subject

if TYPE_CHECKING:
    from ..model.job import Job


Check = Callable[["Job"], Iterable[Problem]]


@dataclass(frozen=True)
class Rule:
    """A named check and its page. One without a `check` is reported by cfglint itself."""

    name: str
    page: str
    check: Check | None = None
    follows: tuple[str, ...] = ()
    explains: tuple[str, ...] = ()
    needs_data: bool = False
    origin: str = "cfglint"
    contested_by: tuple[str, ...] = ()
    subject: Subject | None = None
    observes: bool = False

    @property
    def is_built_in(self) -> bool:
        return self.origin.partition(".")[0] in ("cfglint", "cfglint_rules") and not self.origin.endswith(".py")

    @property
    def summary(self) -> str:
        return " ".join(self.page.partition("\n\n")[0].split())


def rule(
    name: str,
    *,
    follows: Sequence[str] = (),
    explains: Sequence[str] = (),
    needs_data: bool = False,
    contested_by: Sequence[str] = (),
    subject: Subject | None = None,
    observes: bool = False,
) -> Callable[[Check], Rule]:
    """Make a rule of a function that takes a `Job` and yields `Problem`s. Its docstring is the rule's page.

    Args:
        follows: rules that find the cause of what this one sees. A problem is left out when one of those reports a
            problem that is as severe and is about the same part of the job, or a part within it or around it.
            "*" stands for every other rule.
        explains: rules that see the effects of what this one finds. It is `follows`, said from the other side.
        needs_data: the rule looks at the disk, so `--no-data` turns it off.
        contested_by: rules that find fault with what this one's fixes take to be right. A fix is not safe if one of
            those still reports anything once every safe fix is made.
        subject: what it predicts from the frameworks' code. Where that code is changed or unknown, its problems are
            doubts. A built-in rule has that of its folder, and a plugin's has none.
        observes: it judges what the dry run saw. It runs only after one, also under `--no-static`, and has no subject.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ValueError(f"a rule's name is lower-case words joined by hyphens, as in @rule('my-rule'), not {name!r}")
    if subject not in (None, *get_args(Subject)):
        raise ValueError(f"a rule's subject is one of {', '.join(get_args(Subject))}, not {subject!r}")

    def decorate(check: Check) -> Rule:
        page = inspect.cleandoc(check.__doc__ or name)
        origin = check.__module__
        return Rule(
            name,
            page,
            check,
            follows=tuple(follows),
            explains=tuple(explains),
            needs_data=needs_data,
            origin=origin,
            contested_by=tuple(contested_by),
            subject=None if observes else subject or _subject_of_folder(origin),
            observes=observes,
        )

    return decorate


def _subject_of_folder(module: str) -> Subject | None:
    """None for a module outside the built-in rules."""
    return next((subject for subject in get_args(Subject) if module.startswith(f"cfglint_rules.{subject}.")), None)

"""What a rule is, and what it reports."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Iterable, Sequence

from ..model.problem import Problem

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
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ValueError(f"a rule's name is lower-case words joined by hyphens, as in @rule('my-rule'), not {name!r}")

    def decorate(check: Check) -> Rule:
        page = inspect.cleandoc(check.__doc__ or name)
        return Rule(
            name, page, check, tuple(follows), tuple(explains), needs_data, check.__module__, tuple(contested_by)
        )

    return decorate

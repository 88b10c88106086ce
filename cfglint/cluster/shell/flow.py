"""Follows a script's branches, loops and calls."""

from __future__ import annotations

import fnmatch
from abc import ABC, abstractmethod
from contextlib import contextmanager, nullcontext, suppress
from functools import partial, reduce
from typing import Callable, Iterator, NamedTuple, NoReturn, Optional

from .conditions import Questions, negated
from .expansion import BadExpansion, Expander
from .gaps import is_known, shown
from .state import Shell
from .tree import Block, Case, Chain, For, Function, If, Node, Not, Pipeline, Redirected, Simple, While, Word

Status = Optional[bool]  # Whether a command succeeds, or None if only running it would tell.
MOST_TURNS = 200


class Leave(Exception):
    """This path through the script ends here, at `exit`, `return`, `break` or `continue`."""


class Ending(NamedTuple):
    """How a path was left. `failure` says why, if it is an exit with an error."""

    keyword: str
    shell: Shell
    status: Status = None
    failure: str | None = None


class Flow(ABC):
    """Where a condition can't be told it takes both branches, and what they disagree on becomes unknown.

    Attributes:
        place: the file and line being read.
        open_branches: how many conditions that can't be told it is inside.
        is_tested: whether the status of the present command decides a branch.
    """

    def __init__(self, shell: Shell, questions: Questions) -> None:
        self.shell = shell
        self.questions = questions
        self.place = ""
        self.open_branches = 0
        self.is_tested = False
        self._left: list[Ending] = []
        self._functions: dict[str, Node] = {}
        self._printed: list[str | None] | None = None  # None where no one reads it.
        self._input: list[str] | None = None  # The lines left on stdin, if they are known.
        self._substituted: Status = True

    @abstractmethod
    def _simple(self, node: Simple) -> Status:
        """Follow one command."""

    @abstractmethod
    def _redirected(self, node: Simple, body: Callable[[], Status]) -> Status:
        """Follow `body` under the redirections of `node`."""

    def set_by_setup(self, name: str) -> str | None:
        """The value that a command such as `module load` has given a variable, if that can be told."""
        return None

    @contextmanager
    def inside(self, shell: Shell) -> Iterator[None]:
        """Go on in another process, whose changes end with it."""
        outer = self.shell, self._left
        self.shell, self._left = shell, []
        try:
            with suppress(Leave):
                yield
        finally:
            self.shell, self._left = outer

    def _leave(self, keyword: str, status: Status, failure: str | None = None) -> NoReturn:
        self._left.append(Ending(keyword, self.shell.copy(), status, failure))
        raise Leave

    def _resuming(self, keyword: str, body: Callable[[], Status]) -> Status:
        """Go on from every path that reaches the end of `body`, or leaves it by `keyword`."""
        outer, self._left = self._left, []
        endings = []
        with suppress(Leave):
            status = body()
            endings.append(Ending(keyword, self.shell, status))
        endings += [ending for ending in self._left if ending.keyword == keyword]
        self._left = outer + [ending for ending in self._left if ending.keyword != keyword]
        return self._join(endings)

    def _join(self, endings: list[Ending]) -> Status:
        if not endings:
            raise Leave
        self.shell = reduce(Shell.merged, (ending.shell for ending in endings))
        return endings[0].status if len({ending.status for ending in endings}) == 1 else None

    @property
    def _expand(self) -> Expander:
        return Expander(self.shell, self._output_of, self.questions.has_text, self.set_by_setup)

    def _output_of(self, node: Node) -> str | None:
        """As a command substitution gives it."""
        self._substituted, printed = self._captured(node)
        return printed and printed.rstrip("\n")

    def _captured(self, node: Node) -> tuple[Status, str | None]:
        return self._capturing(lambda: self._run(Block([node], subshell=True)))

    def _capturing(self, body: Callable[[], Status]) -> tuple[Status, str | None]:
        """The status of `body`, and what it prints."""
        printed: list[str | None] = []
        outer, self._printed = (self._printed, self.place), printed
        try:
            status = body()
        finally:
            self._printed, self.place = outer
        return status, None if None in printed else "".join(filter(None, printed))

    def _print(self, text: str | None) -> None:
        if self._printed is not None:
            self._printed.append(text)

    @contextmanager
    def _reading(self, text: str | None) -> Iterator[None]:
        outer, self._input = self._input, None if text is None else text.splitlines(keepends=True)
        try:
            yield
        finally:
            self._input = outer

    def _run(self, node: Node) -> Status:
        try:
            return self._follow(node)
        except BadExpansion as error:
            self._leave("exit", False, f"{self.place}: {shown(str(error))}")

    def _follow(self, node: Node) -> Status:
        if isinstance(node, Simple):
            return self._simple(node)
        if isinstance(node, Redirected):
            return self._redirected(node.redirections, lambda: self._run(node.node))
        if isinstance(node, Pipeline):
            return self._pipeline(node.stages)
        if isinstance(node, Block):
            return self._block(node)
        if isinstance(node, Chain):
            return self._chain(node.links, True)
        if isinstance(node, Not):
            return negated(self._run(node.node))
        if isinstance(node, If):
            condition = self._test(node.condition)
            return self._branch(condition, lambda holds: self._run(node.then if holds else node.otherwise))
        if isinstance(node, Case):
            return self._case(self._expand.text(node.word), node.branches)
        if isinstance(node, Function):
            self._functions[node.name] = node.body
            return True
        return self._resuming("break", lambda: self._for(node) if isinstance(node, For) else self._while(node))

    def _test(self, node: Node) -> Status:
        outer, self.is_tested = self.is_tested, True
        try:
            return self._run(node)
        finally:
            self.is_tested = outer

    def _block(self, block: Block) -> Status:
        status: Status = True
        with self.inside(self.shell.copy()) if block.subshell else nullcontext():
            for node in block.nodes:
                status = None  # It stays so if the subshell exits.
                status = self._run(node)
        return status

    def _pipeline(self, stages: list[Node]) -> Status:
        if len(stages) == 1:
            return self._run(Block(stages, subshell=True))
        with self._reading(self._captured(stages[0])[1]):
            return self._pipeline(stages[1:])

    def _branch(self, condition: Status, follow: Callable[[bool], Status]) -> Status:
        if condition is not None:
            return follow(condition)
        before, endings = self.shell, []
        self.open_branches += 1
        for holds in (True, False):
            self.shell = before.copy()
            with suppress(Leave):
                status = follow(holds)
                endings.append(Ending("", self.shell, status))
        self.open_branches -= 1
        self._print(None)
        return self._join(endings)

    def _chain(self, links: list[tuple[str, Node]], status: Status) -> Status:
        for position, (operator, node) in enumerate(links):
            if status is None:
                return self._branch(None, partial(self._chain, links[position:]))
            if status == (operator == "&&"):
                status = self._run(node) if position == len(links) - 1 else self._test(node)
        return status

    def _case(self, value: str, branches: list[tuple[list[Word], Node]]) -> Status:
        if not branches:
            return True
        (words, body), *rest = branches
        patterns = [self._expand.pattern(word) for word in words]
        matches: Status = any(fnmatch.fnmatchcase(value, pattern) for pattern in patterns)
        if "*" not in patterns and not is_known(value, *patterns):
            matches = self.questions.holds("condition", f"{value} in {patterns}")
        return self._branch(matches, lambda holds: self._run(body) if holds else self._case(value, rest))

    def _turn(self, body: Node) -> Status:
        return self._resuming("continue", lambda: self._run(body))

    def _for(self, loop: For) -> Status:
        for value in self._expand.fields(loop.words):
            self.shell.assign(loop.name, [value])
            self._turn(loop.body)
        return None

    def _while(self, loop: While) -> Status:
        def turn() -> Status:
            self._turn(loop.body)
            return self._run(loop.step) if loop.step else None

        def uncertain_turn(holds: bool) -> Status:
            if holds:
                self._run(loop.condition)
                turn()
            return None

        for _ in range(MOST_TURNS):
            before = self.shell.copy(), len(self._input or ())
            status = self._run(loop.condition)
            if status is False:
                return True
            if status is None:
                break
            turn()
            if before == (self.shell, len(self._input or ())):
                break
        with self._reading(None):
            for _ in range(2):  # The second turn sees as unknown whatever the first one changed.
                self._branch(None, uncertain_turn)
        return None

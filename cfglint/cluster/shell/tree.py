"""The syntax tree of a shell script."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Tuple, Union


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    """`$name`, or `${name[index]<operator><operand>}`. `prefix` is the `#` or `!` before the name."""

    source: str
    quoted: bool
    name: str
    index: Word | None = None
    operator: str = ""
    operand: Word = ()
    prefix: str = ""


@dataclass(frozen=True)
class Computed:
    """`$(body)`, or with no body anything else that only running would tell."""

    source: str
    quoted: bool
    body: Node | None = None


@dataclass(frozen=True)
class Arithmetic:
    source: str
    quoted: bool
    expression: Word


Part = Union[Text, Parameter, Computed, Arithmetic]
Word = Tuple[Part, ...]


@dataclass(frozen=True)
class Assignment:
    """`name[index]=value`, or `name=(items)` where each item may have an index."""

    name: str
    value: Word | list[tuple[Word | None, Word]]
    appends: bool = False
    index: Word | None = None


@dataclass(frozen=True)
class Output:
    """A redirection to a file. `is_stdout` tells `>` from `2>`."""

    file: Word
    appends: bool = False
    is_stdout: bool = True


@dataclass
class Simple:
    """One command. `stdin` is its here-document; `input` and `outputs` are the files of its redirections."""

    line: int
    assignments: list[Assignment] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    stdin: Word | None = None
    input: Word | None = None


@dataclass(frozen=True)
class Redirected:
    """A compound command, with its redirections in a command that has no words."""

    node: Node
    redirections: Simple


@dataclass(frozen=True)
class Pipeline:
    stages: list[Node]


@dataclass(frozen=True)
class Block:
    nodes: list[Node]
    subshell: bool = False


@dataclass(frozen=True)
class Chain:
    """Commands that each follow `&&` or `||`. The first counts as following `&&`."""

    links: list[tuple[str, Node]]


@dataclass(frozen=True)
class Not:
    node: Node


@dataclass(frozen=True)
class If:
    condition: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True)
class For:
    name: str
    words: list[Word]
    body: Node


@dataclass(frozen=True)
class While:
    """`step` follows each turn, as in `for ((...; ...; step))`."""

    condition: Node
    body: Node
    step: Node | None = None


@dataclass(frozen=True)
class Case:
    word: Word
    branches: list[tuple[list[Word], Node]]


@dataclass(frozen=True)
class Function:
    name: str
    body: Node


Node = Union[Simple, Redirected, Pipeline, Block, Chain, Not, If, For, While, Case, Function]

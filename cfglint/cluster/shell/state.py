"""What a shell knows at one point of a script."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, field, replace
from typing import Mapping

from ...guest.paths import map_path
from .gaps import GAP, is_known, shown, unknown
from .setup import UNDECIDED, Setup

SET_BY_BASH = re.compile(r"[?$!_-]|BASH\w*|E?UID|FUNCNAME|HOST(NAME|TYPE)|LINENO|OSTYPE|PIPESTATUS|PPID|RANDOM|SECONDS")


@dataclass
class Shell:
    """Every variable is an array, as in bash. `arguments` starts with `$0`.

    Attributes:
        keys: the index of each value, for an array that is associative or has holes.
        options: the letters that `set` has turned on.
        is_dash: it is Debian's `sh`, which has no `source`, arrays or substrings.
        queued: it belongs to a job that starts later and elsewhere, where Slurm sets variables of its own.
        hidden_by: what keeps its interpreter from being known, such as `module load`.
        activated: the environment that the script has put first on PATH.
        lacks: the environment that it tried to activate, and that doesn't exist.
        mounts: the place here of each path that a container mounts, or that the script has made as a copy.
    """

    folder: str
    variables: dict[str, list[str]]
    exported: set[str]
    setup: Setup
    arguments: list[str] = field(default_factory=lambda: ["sh"])
    keys: dict[str, list[str]] = field(default_factory=dict)
    associative: frozenset[str] = frozenset()
    options: frozenset[str] = frozenset()
    is_dash: bool = False
    queued: bool = False
    hidden_by: str | None = None
    activated: str | None = None
    lacks: str | None = None
    mounts: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def inheriting(cls, environment: Mapping[str, str], folder: str) -> Shell:
        variables = {name: [value] for name, value in environment.items()}
        return cls(folder, variables, set(environment), Setup(dict(environment)))

    def copy(self) -> Shell:
        return replace(self, variables=dict(self.variables), exported=set(self.exported), keys=dict(self.keys))

    def child(self, arguments: list[str]) -> Shell:
        """The shell that this one would start, which sees only what is exported."""
        variables = {name: value for name, value in self.variables.items() if name in self.exported}
        fresh = replace(self, keys={}, associative=frozenset(), options=frozenset())
        return replace(fresh, variables=variables, exported=set(variables), arguments=arguments)

    @property
    def environment(self) -> dict[str, str]:
        return {name: value[0] for name, value in self.variables.items() if name in self.exported and value}

    def items(self, name: str) -> list[str]:
        """A variable's or a special parameter's values: none if it is unset."""
        if name.isdigit():
            return self.arguments[int(name) : int(name) + 1]
        if name in ("@", "*"):
            return self.arguments[1:]
        if name == "#":
            return [str(len(self.arguments) - 1) if is_known(*self.arguments[1:]) else unknown("$#")]
        if name == "PWD":
            return [self.folder]
        if name in self.variables:
            return self.variables[name]
        set_by_slurm = self.queued and name.startswith(("SLURM", "TMPDIR", "CUDA_VISIBLE_DEVICES"))
        return [unknown(f"${name}")] if set_by_slurm or SET_BY_BASH.fullmatch(name) else []

    def indices(self, name: str) -> list[str]:
        items, keys = self.items(name), self.keys.get(name, [])
        return keys if len(keys) == len(items) else [str(index) for index in range(len(items))]

    def assign(self, name: str, values: list[str]) -> None:
        self.variables[name] = values
        self.keys.pop(name, None)

    def assign_item(self, name: str, index: str, value: str) -> None:
        items = {**dict(zip(self.indices(name), self.items(name))), index: value}
        order = sorted(items, key=int) if all(map(str.isdecimal, items)) else list(items)
        self.variables[name], self.keys[name] = [items[key] for key in order], order

    def get(self, name: str) -> str:
        return "".join(self.items(name)[:1])

    def export(self, name: str, value: str) -> None:
        self.variables[name] = [value]
        self.exported.add(name)

    def repeat(self, line: str, is_required: bool = False) -> None:
        """Add a command to the set-up that the dry run repeats."""
        self.setup = self.setup.caught_up(self.environment, self.folder).running(line, is_required)

    def path(self, path: str) -> str:
        """Absolute, or with a gap."""
        joined = path if path.startswith(GAP) else os.path.join(self.folder, path)
        tidy = os.path.normpath(joined) if is_known(joined) else re.sub(r"(?:/\.?)+(?=/|$)", "", joined)
        return map_path(tidy, self.mounts)

    def enter(self, folder: str) -> None:
        """A folder that holds only copies from one other folder is taken for that one."""
        path = self.path(folder)
        copies = {copy: source for copy, source in self.mounts.items() if os.path.dirname(copy) == path}
        origins = {source[: -len(copy[len(path) :])] for copy, source in copies.items()}
        is_renamed = any(os.path.basename(copy) != os.path.basename(source) for copy, source in copies.items())
        if len(origins) == 1 and not is_renamed and not os.path.isdir(shown(path)):
            self.mounts = {**self.mounts, path: origins.pop()}
        self.folder = self.path(folder)

    def which(self, program: str) -> str | None:
        """The file that a command's name stands for, where that is certain."""
        folders = [""] if "/" in program else (self.get("PATH") or os.defpath).split(":")
        for folder in folders:
            candidate = self.path(os.path.join(folder, program))
            if not is_known(candidate):
                return None
            if shutil.which(candidate):
                return candidate
        return None

    def merged(self, other: Shell) -> Shell:
        """The state after one of two branches: what they disagree on is unknown."""
        merged = replace(self.copy(), hidden_by=self.hidden_by or other.hidden_by, setup=self.setup.merged(other.setup))
        merged.exported |= other.exported
        merged.options &= other.options
        merged.mounts = {**other.mounts, **self.mounts}
        if (self.activated, self.lacks) != (other.activated, other.lacks):
            merged.activated = merged.lacks = None
            merged.setup = merged.setup.obstructed(UNDECIDED)
        for name in {*self.variables, *other.variables}:
            if self.variables.get(name) != other.variables.get(name):
                merged.variables[name] = [unknown(f"${name}")]
        if self.items("PATH") != other.items("PATH"):
            merged.hidden_by = merged.hidden_by or "a condition that only the job can tell"
            merged.setup = merged.setup.obstructed(UNDECIDED)
        if self.folder != other.folder:
            merged.folder = unknown("$PWD")
        if self.arguments != other.arguments:
            merged.arguments = [self.arguments[0], *(unknown(f"${n}") for n in range(1, 10))]
        return merged

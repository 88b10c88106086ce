"""A shadow of a config's values that holds where each was written."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace
from typing import Dict, Union

from ..results import Location

Children = Dict[Union[str, int], "Trace"]
EVERY_ITEM = "*"


@dataclass(frozen=True)
class Written:
    file: str
    expression: ast.expr


@dataclass(frozen=True)
class Variable:
    name: str
    location: Location
    written: Written | None = None


@dataclass
class Trace:
    """Where an entry was written, and the variables that its value came from.

    Two names for one container share their `children`, so an edit through either shows in both. `written` is the
    entry's own expression, and `display` is the `dict(...)` that it leads to.
    """

    location: Location
    children: Children = field(default_factory=dict)
    is_list: bool = False
    variables: tuple[Variable, ...] = ()
    written: Written | None = None
    display: Written | None = None

    def child(self, key: str | int) -> Trace | None:
        if self.is_list and isinstance(key, int) and key < 0:
            key += len(self.children)
        return self.children.get(key) or self.children.get(EVERY_ITEM)

    def at(self, location: Location) -> Trace:
        return Trace(location, self.children, self.is_list, self.variables, self.written, self.display)

    def copy(self) -> Trace:
        children = {key: child.copy() for key, child in self.children.items()}
        return Trace(self.location, children, self.is_list, self.variables, self.written, self.display)

    def merge(self, other: Trace) -> None:
        """Take `other`'s entries as mmengine does: dicts merge, and anything else is replaced."""
        for key, new in list(other.children.items()):
            old = self.children.get(key)
            is_dict = bool(new.children) and not new.is_list
            if old and is_dict and not old.is_list and "_delete_" not in new.children:
                merged = replace(new, children=dict(old.children), variables=(*new.variables, *old.variables))
                merged.merge(new)
                self.children[key] = merged
            else:
                self.children[key] = new

"""The ways to change one value from a Python config, least intrusive first. The caller tries each by loading it."""

from __future__ import annotations

import ast
from typing import Any, Iterator

from ..config.loader import Config
from ..config.trace import Trace, Written
from ..results import KeyPath
from .goal import ABSENT, is_known, value_at
from .python_text import Display, PythonText
from .rendering import Code, is_name, nested


class PythonEdits:
    def __init__(self, config: Config, goal: dict[str, Any], era: int) -> None:
        self._config = config
        self._goal = goal
        self._text = PythonText(config.source())
        self._may_edit_base = era == 3 and not config.lazy
        targets = (target for statement in self._text.tree.body for target in getattr(statement, "targets", ()))
        self._own_names = [target.id for target in targets if isinstance(target, ast.Name)]

    def candidates(self, path: KeyPath) -> Iterator[str]:
        """What can't be changed where it is, as in a list that mmcv 1.x inherits, is replaced with its container."""
        for depth in range(len(path), 0, -1):
            value = value_at(self._goal, path[:depth])
            if value is ABSENT:
                yield from self._removals(path[:depth])
            elif is_known(value):
                yield from self._renamings(path[:depth], value)
                yield from self._assignments(path[:depth], value)

    def _trace(self, path: KeyPath) -> Trace | None:
        trace: Trace | None = self._config.origins.root
        for key in path:
            trace = trace and trace.child(key)
        return trace

    def _own(self, written: Written | None) -> ast.expr | None:
        return written.expression if written and written.file == self._config.file else None

    def _display(self, path: KeyPath) -> Display | None:
        """The user's own `dict(...)` for a path."""
        trace = self._trace(path)
        display = trace and self._own(trace.display)
        return display if isinstance(display, (ast.Call, ast.Dict)) else None

    def _renamings(self, path: KeyPath, value: Any) -> Iterator[str]:
        display, siblings = self._display(path[:-1]), value_at(self._config.values, path[:-1])
        if not display or not isinstance(siblings, dict):
            return
        for old, held in siblings.items():
            if held == value and value_at(self._goal, (*path[:-1], old)) is ABSENT:
                yield from self._text.rename(display, old, str(path[-1]))

    def _removals(self, path: KeyPath) -> Iterator[str]:
        display = self._display(path[:-1])
        if display:
            yield from self._text.remove(display, str(path[-1]))
        yield from (self._text.append_line(f"{owner}.pop({path[-1]!r})") for owner in self._references(path[:-1]))

    def _assignments(self, path: KeyPath, value: Any) -> Iterator[str]:
        trace = self._trace(path) if value_at(self._config.values, path) is not ABSENT else None
        if trace:
            definitions = filter(None, (self._own(variable.written) for variable in trace.variables))
            yield from (self._text.replace(definition, value) for definition in definitions)
        expression = trace and self._own(trace.written)
        for spelled in self._spellings(value):
            if expression:
                yield self._text.replace(expression, spelled)
            yield from self._overrides(path, spelled)
        for spelled in self._spellings(value):
            yield from (self._text.append(reference, spelled) for reference in self._references(path))

    def _spellings(self, value: Any) -> Iterator[Any]:
        """A variable of the user's that holds the value, the value, and the value with `_delete_`."""
        if isinstance(value, (dict, list, tuple)) and value:
            variables = {name: self._config.values.get(name) for name in self._own_names}
            yield from (Code(name) for name, held in variables.items() if held == value)
            if isinstance(value, dict) and len(value) == 1:
                [(key, item)] = value.items()
                names = [name for name, held in variables.items() if held == item and isinstance(item, (list, tuple))]
                yield from ({key: Code(name)} for name in names)
        if isinstance(value, str):
            yield from self._under_own_folders(value)
        yield value
        if isinstance(value, dict) and not self._config.lazy:
            yield {"_delete_": True, **value}

    def _under_own_folders(self, path: str) -> Iterator[Code]:
        for name in self._own_names:
            folder = self._config.values.get(name)
            if isinstance(folder, str) and "/" in folder and path == folder:
                yield Code(name)
            elif isinstance(folder, str) and folder.endswith("/") and path.startswith(folder):
                yield Code(f"{name} + {path[len(folder) :]!r}")

    def _overrides(self, path: KeyPath, value: Any) -> Iterator[str]:
        """Dicts merge, so a value can be set from the user's nearest dict, unless a list lies between."""
        for depth in range(len(path) - 1, -1, -1):
            if not isinstance(path[depth], str):
                return
            display = self._display(path[:depth]) if depth else None
            if display and self._text.can_take(display, path[depth]):
                yield self._text.insert(display, str(path[depth]), nested(path[depth + 1 :], value))
        if path[0] not in self._own_names and is_name(path[0]):
            yield self._text.append(str(path[0]), nested(path[1:], value))

    def _references(self, path: KeyPath) -> Iterator[str]:
        """Expressions for a value, with which a statement can change it in place."""
        if path and self._may_edit_base:
            yield "_base_" + "".join(f".{key}" if is_name(key) else f"[{key!r}]" for key in path)
        if path and (path[0] in self._own_names or self._config.lazy):
            yield str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])

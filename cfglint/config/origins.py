"""Maps a key path to the file and line, or the override, that set it."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from ..results import KeyPath, Location
from ..system.text import read_source
from ..wording import short_path
from .trace import Trace
from .tracer import Tracer

if TYPE_CHECKING:
    from .loader import Config

DEEPEST = 20


class _File(NamedTuple):
    name: str
    source: str
    bases: tuple[_File, ...]


class Origins:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.root = _trace_file(self._read(os.path.abspath(config.file)), config.lazy).copy()
        for override in config.overrides:
            self._set(override.partition("=")[0].split("."), Location(override=override))
        for path, script in (config.edited or {}).items():
            self._set([str(key) for key in path], Location(script))

    def trace(self, path: KeyPath) -> Trace:
        """The entry at `path`, or else the nearest one above it."""
        trace = self.root
        for key in path:
            child = trace.child(key)
            if child is None:
                break
            trace = child
        return trace

    def uses(self, variable: str) -> Iterator[KeyPath]:
        """The outermost entries whose values came from a variable of this name."""
        waiting: list[tuple[KeyPath, Trace]] = [((), self.root)]
        for path, trace in waiting:
            if any(source.name == variable for source in trace.variables):
                yield path
            elif len(path) < DEEPEST:
                waiting += [((*path, key), child) for key, child in trace.children.items()]

    def depth(self, location: Location) -> int:
        if location.file is None:
            return -1
        level, depth = [os.path.abspath(self._config.file)], 0
        while level and os.path.abspath(location.file) not in level:
            level, depth = [base for file in level for base in self._config.bases.get(file, ())], depth + 1
        return depth

    def _read(self, file: str) -> _File:
        is_own = file == os.path.abspath(self._config.file)
        bases = tuple(map(self._read, self._config.bases.get(file, ())))
        try:
            source = re.sub(r"\r\n?", "\n", self._config.source()) if is_own else read_source(file)
        except (OSError, ValueError):
            source = ""
        return _File(self._config.file if is_own else short_path(file), source, bases)

    def _set(self, keys: list[str], location: Location) -> None:
        trace = self.root
        *parents, last = keys
        for part in parents:
            key = int(part) if trace.is_list and part.isdigit() else part
            trace = trace.children.setdefault(key, (trace.child(key) or Trace(location)).copy())
        trace.children[last] = Trace(location)


def _trace_file(file: _File, lazy: bool) -> Trace:
    """A lazy config gets its bases' own objects, of which two names may share one. Any other gets copies."""
    bases = [_trace_file(base, lazy) if lazy else _shared_base(base).copy() for base in file.bases]
    inherited = Trace(Location(file.name), {key: child for base in bases for key, child in base.children.items()})
    try:
        if file.name.endswith(".py"):
            return Tracer(file.name, file.source, bases).run(lazy)
        inherited.merge(_trace_document(file.name, file.source))
    except (SyntaxError, ValueError, RecursionError):
        pass  # It loaded in the training interpreter, whose Python may be newer. Its keys go without lines.
    return inherited


@lru_cache(maxsize=64)
def _shared_base(file: _File) -> Trace:
    """The configs of a folder, and the drafts of a fix, have the same bases."""
    return _trace_file(file, lazy=False)


def _trace_document(file: str, source: str) -> Trace:
    """JSON is YAML, but for its tabs."""
    import yaml

    def trace(node: Any, key: Any) -> Trace:
        start, end = key.start_mark, (node if node.end_mark.line == key.start_mark.line else key).end_mark
        location = Location(file, start.line + 1, start.column + 1, end.column + 1 if end.line == start.line else None)
        if isinstance(node, yaml.SequenceNode):
            return Trace(location, {i: trace(item, item) for i, item in enumerate(node.value)}, is_list=True)
        entries = node.value if isinstance(node, yaml.MappingNode) else ()
        return Trace(location, {name.value: trace(item, name) for name, item in entries if isinstance(name.value, str)})

    try:
        document = yaml.compose(source.replace("\t", " "), Loader=yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    return trace(document, document) if document else Trace(Location(file))

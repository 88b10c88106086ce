"""Finds the project's modules that the training interpreter can't parse. cfglint's own Python may be another."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Iterable, Sequence

from ..results import Location
from ..system.child import Child, ChildEnded
from ..system.stamps import Survey
from ..system.store import Store
from .index import Index
from .script_imports import names_imported_by, syntax_tree

COMPILE_SECONDS = 60


@dataclass(frozen=True)
class SyntaxFault:
    """A `module` that doesn't parse, with the `location` and the `reason` that Python gives.

    It `is_certain` to stop the job if the training interpreter was asked, and no condition guards the import.
    """

    module: str
    location: Location
    reason: str
    is_certain: bool


def syntax_faults(index: Index, modules: Iterable[str], roots: Sequence[str]) -> list[SyntaxFault]:
    """Those among `modules`. `roots` are the modules that the job is sure to import."""
    files = {module: file for module in modules if (file := index.file_of(module))}
    refusals = _refusals(index.environment.python, list(files.values()), index.store)
    faulty = [(module, refusal) for module, refusal in zip(files, refusals) if refusal]
    sure = _always_imported(index, roots) if faulty and index.environment.is_for_training else set()
    return [SyntaxFault(name, Location(files[name], line), reason, name in sure) for name, (line, reason) in faulty]


def _refusals(python: str, files: list[str], store: Store) -> list[tuple[int, str] | None]:
    """The line and the message of each file's syntax error, or None. Empty if the interpreter gives no answer."""
    if not files:
        return []
    paths = [os.path.abspath(file) for file in (python, *files)]
    stamps = [paths, Survey("", paths).digest.hex()]
    key = "syntax-" + hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:32]
    stored = store.get(key)
    if stored is not None:
        return list(json.loads(stored))
    try:
        with Child(python, "compiling") as child:
            child.send(files)
            refusals = list(child.receive(COMPILE_SECONDS))
    except (ChildEnded, OSError):
        return []
    if all(store.has_settled(os.stat(file)) for file in files):
        store.put(key, json.dumps(refusals).encode())
    return refusals


def _always_imported(index: Index, roots: Sequence[str]) -> set[str]:
    """The modules that `roots` lead to through imports at the top level of a file, outside any `if` or `try`."""
    reached: set[str] = set()
    waiting = list(roots)
    while waiting:
        module = waiting.pop()
        if not module or module in reached:
            continue
        reached.add(module)
        parent = module.rpartition(".")[0]
        waiting.append(parent)
        top = module.partition(".")[0]
        is_read = index.is_vendored(top) if index.is_framework(top) else index.module(module) is not None
        file = index.file_of(module) if is_read else None
        if file:
            package = module if file.endswith("__init__.py") else parent
            waiting += [name for node in syntax_tree(file).body for name in names_imported_by(node, package)]
    return reached

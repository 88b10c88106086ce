"""Answers which class a config's `type` names, as the frameworks' registries would."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Iterable, Iterator, NamedTuple, Sequence
from weakref import WeakKeyDictionary

from ..guest.values import Imported
from ..system.text import read_source
from .definition import Definition
from .index import Index
from .outline import ModuleOutline
from .packages import Package
from .releases import FRAMEWORKS

if TYPE_CHECKING:
    from .extension import Extension
    from .installation import Installation

# Registries go by many names, and these are the ones that can't be told from a model's.
KINDS = {
    "DATASETS": "dataset",
    "TRANSFORMS": "transform",
    "PIPELINES": "transform",
    "METRICS": "metric",
    "HOOKS": "hook",
}


class Registration(NamedTuple):
    name: str
    kind: str
    registry: str
    module: str
    target: str


@dataclass
class Table:
    """The names that some modules register, and the registries to which they add names that can't be read."""

    names: dict[str, list[Registration]] = field(default_factory=dict)
    open_registries: set[str] = field(default_factory=set)
    _by_package: dict[str, Table] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, modules: Iterable[tuple[str, ModuleOutline]]) -> Table:
        table = cls()
        for module, outline in modules:
            table.open_registries.update(outline.open_registries)
            for registry, name, target in outline.registrations:
                kind = KINDS.get(registry.rpartition(".")[2].rpartition("_")[2], "other")
                table.names.setdefault(name, []).append(Registration(name, kind, registry, module, target))
        return table

    def added_to(self, package: str) -> Table:
        """The names that go into the registries of this package."""
        if package not in self._by_package:
            entries = [entry for found in self.names.values() for entry in found]
            self._by_package[package] = added = Table()
            for entry in entries:
                if entry.registry.startswith(f"{package}."):
                    added.names.setdefault(entry.name, []).append(entry)
        return self._by_package[package]


_package_tables: WeakKeyDictionary[Package, Table] = WeakKeyDictionary()
_package_imports: WeakKeyDictionary[Package, set[str]] = WeakKeyDictionary()


class Registry:
    """The types that one config can name: those of its scope, of mmcv and mmengine, and of what it imports."""

    def __init__(
        self,
        index: Index,
        scope: str,
        custom_imports: Sequence[str],
        extensions: Sequence[Extension] = (),
        own_imports: Sequence[str] = (),
    ) -> None:
        self.extensions = extensions
        self.index = index
        self.scope = scope
        self.custom_imports = custom_imports
        self._imports = [*custom_imports, *own_imports]
        index.follow(custom_imports)

    def find(self, name: str, scope: str | None = None, kind: str | None = None) -> Definition | None:
        """The class that `type=name` builds. `kind` chooses between registries that share the name."""
        prefix, _, bare = name.rpartition(".")
        if not isinstance(name, Imported) and "." not in prefix:
            scope = scope or self.scope
            for table in self.tables(prefix or scope, with_parents=prefix != scope):
                entries = [entry for entry in table.names.get(bare, ()) if kind in (None, entry.kind)]
                if entries:
                    return self.index.definition(entries[-1].target)
        if self.index.era == 1 and kind == "dataset" and not prefix:  # In 2019 they had no registry.
            prefix, name = f"{self.scope}.datasets", f"{self.scope}.datasets.{name}"
        if prefix and self.index.resolve(name):
            return self.index.definition(name)
        return None

    def tables(self, scope: str, with_parents: bool = True) -> Iterator[Table]:
        yield self._project_table(scope)
        parents = ["mmengine", "mmcv"] if self.index.era == 3 else [*self._foundations(scope), "mmcv"]
        searched = [scope, *parents] if with_parents or scope in parents else [scope]
        for package in searched:
            yield self.table(package)
        if scope != self.scope:
            yield self.table(self.scope).added_to(scope)
        yield self._project_table(None)

    def _foundations(self, scope: str) -> list[str]:
        """The frameworks that a package imports as it starts. On mmcv 1.x it shares their registries."""
        package = self.index.package(scope)
        outline = package.modules.get(scope) if package else None
        return [name for name in FRAMEWORKS if outline and name != scope and name in outline.imports]

    @cached_property
    def installation(self) -> Installation:
        from .installation import Installation

        return Installation(self)

    def is_imported(self, definition: Definition) -> bool:
        """A framework imports its subpackages and its registries' `locations`, and they import what they list."""
        name = definition.package
        package = self.index.package(name) if self.index.is_framework(name) else None
        if package is None or package.folder is None:
            return True
        if package not in _package_imports:
            roots = [module for module in package.modules if module.count(".") < 2]
            locations = re.findall(rf"['\"]({name}[\w.]+)['\"]", read_source(f"{package.folder}/registry.py"))
            _package_imports[package] = set(imported_by(self.index, [*roots, *locations], within=name))
        if definition.module in _package_imports[package]:
            return True
        outlines = self.project_modules.values()
        roots = [
            *self._imports,
            *(n for outline in outlines for n in [*outline.imports, *outline.names.values()]),
        ]
        return definition.module in imported_by(self.index, roots, within=name)

    def table(self, name: str) -> Table:
        package = self.index.package(name)
        if package is None:
            return Table()
        if package not in _package_tables:
            _package_tables[package] = Table.of(package.modules.items())
        return _package_tables[package]

    def _project_table(self, scope: str | None) -> Table:
        """What the project adds to one package's registries, or to any."""
        table = self._everything_imported
        if scope is None or not table.names:
            return table
        return Table(table.added_to(scope).names, table.open_registries)

    @cached_property
    def _everything_imported(self) -> Table:
        return Table.of(self.project_modules.items())

    @cached_property
    def project_modules(self) -> dict[str, ModuleOutline]:
        """The modules outside the frameworks that the config, the script or a fork loads, directly or not."""
        roots = list(self._imports)
        for outline in self.vendored_modules.values():
            roots += outline.imports
        return imported_by(self.index, dict.fromkeys(roots), within=None)

    @property
    def vendored_modules(self) -> dict[str, ModuleOutline]:
        """The modules of the job's framework, if the project has its own copy. Otherwise none."""
        package = self.index.package(self.scope) if self.index.is_framework(self.scope) else None
        return package.modules if package and self.index.is_vendored(self.scope) else {}


def imported_by(index: Index, roots: Iterable[str], within: str | None) -> dict[str, ModuleOutline]:
    """The modules that importing `roots` runs: those of the package `within`, or else those outside any framework."""
    found: dict[str, ModuleOutline] = {}
    seen: set[str] = set()
    waiting = list(roots)
    for name in waiting:
        top = name.partition(".")[0]
        if not name or name in seen or (top != within if within else index.is_framework(top)):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        outline = index.module(name)
        if outline:
            found[name] = outline
            waiting += [*outline.imports, *outline.names.values()]
            if within is None:
                waiting += index.imported_later(name)
    return found

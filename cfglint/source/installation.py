"""What the training interpreter has, as far as its files show."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Iterator

from ..system.text import read_source
from .definition import Definition
from .registry import Registry
from .releases import FRAMEWORKS, era_of

BOUND = r"^{}_{}(?:imum_version)?\s*=\s*['\"]([^'\"]+)"


@dataclass(frozen=True)
class Requirement:
    """The versions of `package` that another package accepts: from `lowest`, up to `below`."""

    package: str
    lowest: str
    below: str


class Installation:
    """The packages of the training interpreter and the project's modules. They are read, and never imported.

    Attributes:
        python: the interpreter's path.
        frameworks: the packages that cfglint knows, whether or not they are installed.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._index = registry.index
        self._environment = registry.index.environment
        self.python: str = self._environment.python
        self.frameworks: tuple[str, ...] = FRAMEWORKS

    def has(self, package: str) -> bool:
        """Whether a top-level package or module of this name can be imported."""
        return self._environment.has(package)

    def folder(self, package: str) -> str | None:
        """The folder of a package, or the file of a module. None if it isn't installed."""
        return self._environment.locate(package) if self.has(package) else None

    def version(self, package: str) -> str | None:
        """The version that a package states in its `version.py`. None if it states none, or isn't installed."""
        return self._environment.version(package)

    def distribution_version(self, package: str) -> str | None:
        """The version in the name of the installer's record, for a package that doesn't state its own; else None."""
        place = self._environment.locate(package)
        records = glob.glob(f"{glob.escape(place)}-*.*-info") if place else []
        stated = re.search(r"-(\d[^-]*?)(-py[\d.]+)?\.\w+-info$", records[0]) if len(records) == 1 else None
        return stated[1] if stated else None

    def era(self, package: str) -> int | None:
        """The generation of an installed framework, as `Framework.era` counts them. None if it isn't installed."""
        return era_of(package, self.version(package))

    def requirements(self, package: str) -> Iterator[Requirement]:
        """The bounds that a package's `__init__.py` asserts. People edit them, or comment the assertion out."""
        source = read_source(os.path.join(self._environment.locate(package) or os.devnull, "__init__.py"))
        for needed in re.findall(r"^assert \(?(mm[a-z]+)_", source, re.MULTILINE):
            low, high = (re.search(BOUND.format(needed, end), source, re.M | re.I) for end in ("min", "max"))
            if low and high:
                yield Requirement(needed, low[1], high[1])

    def train_script(self, package: str) -> str:
        """The source of the `tools/train.py` that was installed with the package; empty if there is none."""
        place = self._environment.locate(package)
        return read_source(os.path.join(place, ".mim/tools/train.py")) if place else ""

    def has_source(self, package: str) -> bool:
        """Whether a package's classes can be looked up, in the installed source or in the catalogue."""
        return self._index.package(package) is not None

    def type_names(self, scope: str) -> list[str]:
        """Every name that a `type` in this scope may have."""
        return [name for table in self._registry.tables(scope) for name in table.names]

    def find(self, name: str, scope: str) -> Definition | None:
        """The class that `type=name` builds in this scope. None if nothing registers the name."""
        return self._registry.find(name, scope)

    def is_added_by(self, package: str, name: str, scope: str) -> bool:
        """Whether a package puts this name into another's registry, as mmpretrain does into mmdet's."""
        entries = self._registry.table(package).names.get(name, ())
        return package != scope and any(entry.registry.startswith(f"{scope}.") for entry in entries)

    def is_patched(self, attribute: str) -> bool:
        """Whether a module of the project changes this attribute on a class that it imports."""
        return any(attribute in outline.patches for outline in self._registry.project_modules.values())

    def is_imported(self, definition: Definition) -> bool:
        """Whether anything runs the class's module, without which the class is never registered."""
        return self._registry.is_imported(definition)

    @cached_property
    def missing_imports(self) -> list[str]:
        """The entries of `custom_imports` that lead to no module."""
        return [name for name in self._registry.custom_imports if self._index.module(name) is None]

    @property
    def unreadable_modules(self) -> dict[str, str]:
        """The project's modules that don't parse, and why."""
        return {name: outline.error for name, outline in self._registry.project_modules.items() if outline.error}

    @property
    def lists_every_type(self) -> bool:
        """Whether `type_names` is whole. It isn't if the project may register names that only a run would show."""
        modules = self._registry.project_modules.values()
        is_computed = any(outline.open_registries or "import_module" in outline.names for outline in modules)
        return not (is_computed or self.missing_imports or self.unreadable_modules)

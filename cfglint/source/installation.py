"""What the training interpreter has, as far as its files show."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Iterator

from ..system.text import read_source
from ..wording import short_path
from .definition import Definition
from .environment import MAIN
from .registry import Registry
from .releases import FRAMEWORKS, LIBRARIES, era_of
from .syntax import SyntaxFault, syntax_faults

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
        """The source of the project's training script, or else of the package's own; empty if there is neither."""
        if script := self._own_script:
            return read_source(script)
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
        if self.has(scope) and not self.has(package):
            return False
        entries = self._registry.table(package).names.get(name, ())
        return package != scope and any(entry.registry.startswith(f"{scope}.") for entry in entries)

    def is_patched(self, attribute: str) -> bool:
        """Whether a module of the project changes this attribute on a class that it imports."""
        return any(attribute in outline.patches for outline in self._registry.project_modules.values())

    def is_imported(self, definition: Definition) -> bool:
        """Whether anything runs the class's module, without which the class is never registered."""
        return self._registry.is_imported(definition)

    @cached_property
    def registered_in_project(self) -> dict[str, str]:
        """The file that registers each name anywhere in the project, whether or not anything is seen to import it."""
        from .project import registered_under

        indexed = [self._environment.locate(name) for name in (*FRAMEWORKS, *LIBRARIES)]
        found = registered_under([*self._environment.ahead, os.getcwd()], but_for=indexed)
        return {name: short_path(file) for name, file in found.items()}

    def may_import(self, file: str) -> bool:
        """Whether the job's code may import a file out of sight: in a function, or by a computed name."""
        names = "|".join(map(re.escape, os.path.splitext(file)[0].strip(os.sep).split(os.sep)))
        hidden = re.compile(
            rf"(?m)import_module\((?!f?.torch)|__import__|\bexec\(|^[ \t]+(?:from|import) .*\b(?:{names})\b"
        )
        files = map(self._index.file_of, self._registry.project_modules)
        return any(hidden.search(read_source(source)) for source in files if source)

    @property
    def _own_script(self) -> str | None:
        return self._index.file_of(MAIN) if MAIN in self._registry.project_modules else None

    @cached_property
    def missing_imports(self) -> list[str]:
        """The entries of `custom_imports` that lead to no module."""
        return [name for name in self._registry.custom_imports if self._index.module(name) is None]

    @property
    def syntax_faults(self) -> list[SyntaxFault]:
        """The modules of the project, and of its copy of the framework, that the training interpreter can't parse."""
        registry = self._registry
        broken = [name for name, outline in registry.vendored_modules.items() if outline.error]
        roots = [name for name in (MAIN, *registry.custom_imports) if name in registry.project_modules]
        return syntax_faults(self._index, [*registry.project_modules, *broken], roots)

    @property
    def unreadable_modules(self) -> dict[str, str]:
        """The project's modules that cfglint's own Python can't parse, and why."""
        return {name: outline.error for name, outline in self._registry.project_modules.items() if outline.error}

    @property
    def lists_every_type(self) -> bool:
        """Whether `type_names` is whole. It isn't if the project may register names that only a run would show."""
        modules = self._registry.project_modules.values()
        is_computed = any(outline.open_registries for outline in modules)
        return not (is_computed or self.missing_imports or self.unreadable_modules)

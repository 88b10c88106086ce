"""Resolves dotted names to classes and constants, across the frameworks and the project's own modules."""

from __future__ import annotations

import glob
import os
import re
from typing import Any, Iterable

from ..guest.values import UNKNOWN, decode
from ..system.store import Store
from ..system.text import read_source
from ..wording import short_path
from .definition import Definition
from .environment import Environment
from .outline import ModuleOutline
from .packages import Package, from_catalogue, outline_package
from .releases import LIBRARIES, MAJORS, era_of
from .script_imports import imported_names

ALIAS_DEPTH = 20
PLUGIN_FILES_READ = 50


class Index:
    """The source that configs of one era see. The catalogue stands in for a package of another era, or none."""

    def __init__(self, environment: Environment, era: int, store: Store, jobs: int | None = 1) -> None:
        self.environment = environment
        self.era = era
        self.store = store
        self._jobs = jobs
        self._packages: dict[str, Package | None] = {}
        self._modules: dict[str, ModuleOutline | None] = {}
        self._definitions: dict[str, Definition] = {}
        self._later_imports: dict[str, list[str]] = {}
        self._places: dict[str, str | None] = {}
        self._followed: set[str] = set()

    def is_framework(self, name: str) -> bool:
        """Whether the catalogue lists the package for this generation. mmdet3d on mmcv 1.x is read as a project is."""
        return name in LIBRARIES or name in MAJORS[max(self.era, 2)]

    def package(self, name: str) -> Package | None:
        """A whole package that holds registries."""
        if name not in self._packages:
            self._packages[name] = self._load_package(name)
        return self._packages[name]

    def _load_package(self, name: str) -> Package | None:
        if not name.isidentifier():
            return None
        folder, version = self.environment.locate(name), self.environment.version(name)
        major = MAJORS[self.era].get(name)
        is_installed = folder is not None and os.path.isdir(folder) and self.environment.has(name)
        if folder and is_installed and (major is None or era_of(name, version) in (self.era, None)):
            return outline_package(folder, name, self.store, self._jobs, major, version)
        return None if major is None else from_catalogue(name, major)

    def follow(self, modules: Iterable[str]) -> None:
        """Allow reading these modules' top-level packages even where they are installed like libraries."""
        self._followed.update(name.partition(".")[0] for name in modules)

    def is_vendored(self, name: str) -> bool:
        """Whether a framework's source is in a project or a checkout, and not among the installed packages."""
        package = self.package(name)
        return bool(package and package.folder and "-packages" not in package.folder)

    def is_plugin(self, module: str) -> bool:
        """Whether a module belongs to an installed package that builds on a framework, and so may register classes."""
        top = module.partition(".")[0]
        folder = self.environment._on_path(top)
        if folder is None or self.is_framework(top):
            return False
        files = [folder, *glob.glob(f"{glob.escape(folder)}/*.py"), *glob.glob(f"{glob.escape(folder)}/*/*.py")]
        return any(re.search(r"(?m)^(?:from|import) mm", read_source(file)) for file in files[:PLUGIN_FILES_READ])

    def module(self, name: str) -> ModuleOutline | None:
        top = name.partition(".")[0]
        if (top.startswith("mm") or self.is_framework(top)) and self.package(top):
            return self._packages[top].modules.get(name)  # type: ignore[union-attr]
        if name not in self._modules:
            if not self._is_project(top):
                return None
            from .indexer import outline_file

            file = self._find(name)
            self._modules[name] = None if file is None else outline_file(file, name) if file else ModuleOutline()
        return self._modules[name]

    def imported_later(self, module: str) -> list[str]:
        """All that a module imports, if some is imported in a function such as `register_all_modules`."""
        if module not in self._later_imports:
            file = self._find(module) or ""
            own_code = rf"(?m)^[ \t]+(?:from +\.|(?:from|import) +{module.partition('.')[0]}\b)|import_module\(['\"]"
            package = module if file.endswith("__init__.py") else module.rpartition(".")[0]
            has_some = re.search(own_code, read_source(file))
            self._later_imports[module] = imported_names(file, package) if has_some else []
        return self._later_imports[module]

    def _is_project(self, top: str) -> bool:
        if top in self._followed:
            return True
        if top not in self._places:
            self._places[top] = self.environment._on_path(top) if top.isidentifier() else None
        place = self._places[top]
        return place is not None and "-packages" not in place and f"{os.sep}lib{os.sep}python3" not in place

    def _find(self, name: str) -> str | None:
        """A module's file: "" for a namespace package, None if there is no such module."""
        top, *rest = name.split(".")
        root = self.environment.locate(top) if top.isidentifier() else None
        if root is None or not os.path.isdir(root):
            return root if root and root.endswith(".py") and not rest else None
        roots = [root] if self.environment.has(top) else [os.path.join(entry, top) for entry in self.environment.path]
        for place in (os.path.join(folder, *rest) for folder in roots):
            for file in (os.path.join(place, "__init__.py"), place + ".py"):
                if os.path.isfile(file):
                    return file
            if os.path.isdir(place):
                return ""
        return None

    def file_of(self, module: str) -> str | None:
        package = self._packages.get(module.partition(".")[0])
        file = None if package and package.folder is None else self._find(module)
        return short_path(file) if file else None

    def resolve(self, name: str, depth: int = 0) -> tuple[str, str] | None:
        """The module that defines a dotted name, following imports and aliases, and the name within it."""
        parts = name.split(".")
        for split in range(len(parts) - 1, 0, -1):
            module, first, rest = ".".join(parts[:split]), parts[split], parts[split + 1 :]
            outline = self.module(module) if depth < ALIAS_DEPTH else None
            if outline is None:
                continue
            if first in outline.classes or first in outline.functions:
                return module, ".".join([first, *rest])
            # Following the stars for a submodule's name would lead back here with an ever longer name.
            stars = outline.stars if outline.stars and self.module(f"{module}.{first}") is None else []
            origins = [outline.names[first]] if first in outline.names else [f"{star}.{first}" for star in stars]
            for origin in origins:
                found = self.resolve(".".join([origin, *rest]), depth + 1) if origin != f"{module}.{first}" else None
                if found:
                    return found
            if first in outline.constants:
                return module, ".".join([first, *rest])
        return None

    def definition(self, name: str) -> Definition:
        """The class of a dotted name: an empty one if its source can't be read."""
        if name not in self._definitions:
            module, member = self.resolve(name) or ("", "")
            outline = self.module(module) if module else None
            found = outline.classes.get(member) if outline else None
            home = f"{module}.{member}" if outline else name
            self._definitions[name] = self._definitions.setdefault(home, Definition(self, home, found))
        return self._definitions[name]

    def value(self, encoded: Any, depth: int = 0) -> Any:
        """An outline's value, with the constants that it names filled in."""

        def named(name: str) -> Any:
            module, member = (self.resolve(name) if depth < ALIAS_DEPTH else None) or ("", "")
            outline = self.module(module) if module else None
            owner, _, attribute = member.partition(".")
            if outline and member in outline.constants:
                return self.value(outline.constants[member], depth + 1)
            if outline and owner in outline.classes and attribute in outline.classes[owner].attributes:
                return self.value(outline.classes[owner].attributes[attribute], depth + 1)
            return UNKNOWN

        return decode(encoded, named)

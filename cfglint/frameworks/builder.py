"""Finds a config's framework and the source of its classes, and has its job planned."""

from __future__ import annotations

import re
from dataclasses import replace
from importlib import import_module
from typing import Mapping, Sequence

from ..config.imports import imported_modules
from ..config.loader import Config
from ..config.node import Node
from ..model.description import Description
from ..model.job import Framework, Job, Script
from ..options import Options
from ..source.environment import MAIN, Environment
from ..source.extension import Extension
from ..source.index import Index
from ..source.registry import Registry
from ..source.script_imports import imported_names
from ..source.script_search import is_installed_script
from ..system.store import Store
from .generations.description import MMCV, MMENGINE
from .planning import plan
from .recognition import folder_of, identify
from .scripts import as_read, environment_of, find_script


class JobBuilder:
    def __init__(
        self, environment: Environment, options: Options, store: Store, extensions: Sequence[Extension]
    ) -> None:
        self._extensions = extensions
        self._environment = environment
        self._options = options
        self._store = store
        self._indexes: dict[tuple[int, Script | None, tuple[str, ...]], Index] = {}

    def build(self, config: Config) -> Job:
        """The config's job, planned but not yet read."""
        name, era = identify(config.values)
        script = find_script(config.file, name, era, self._environment, self._options)
        own_script = None if script is None or is_installed_script(script.file) else script
        index = self._index(era, own_script, config.module_path)
        imports = list(imported_modules(config))
        if own_script:
            script = as_read(own_script, config, index, self._options.command or ())
            imports += [MAIN, *script.imports, *imported_names(script.file)]
        registry = Registry(index, name, custom_imports(config.values), self._extensions, imports)
        root = Node(config, registry)
        name = _framework_under(name, root["model"])
        package = index.package(name)
        version, is_installed = package.version if package else None, bool(package and package.folder)
        # The first releases wrote their version.py when they were installed, so a fork of one has none.
        description = description_of(name, era, version or "0")
        framework = Framework(name, era, description, version, is_installed)
        options = self._options
        job = Job(config.file, root, framework, gpus=options.gpus, reads_data=options.data, path_map=options.path_map)
        return plan(replace(job, script=script, only_tests=options.checkpoint is not None))

    def _index(self, era: int, script: Script | None, module_path: tuple[str, ...]) -> Index:
        """The source that a script sees. `module_path` is what its config adds to `sys.path`."""
        key = (era, script, module_path)
        if key not in self._indexes:
            environment = environment_of(script, self._environment).extended(behind=module_path)
            self._indexes[key] = Index(environment, era, self._store, self._options.jobs)
        return self._indexes[key]


def _framework_under(scope: str, model: Node) -> str:
    """The framework that the model's class derives from, if the scope is only a project's own. Otherwise the scope."""
    if scope.startswith("mm") or folder_of(scope) or model.definition is None:
        return scope
    base = next((cls.package for cls in model.definition.lineage if cls.package.startswith("mm")), scope)
    return base if folder_of(base) else scope


def description_of(name: str, era: int, version: str | None = None) -> Description:
    """The description of a release, or else that of its package in the era, or else that of its generation."""
    fallback = MMENGINE if era == 3 else MMCV
    folder = folder_of(name)
    if folder is None:
        return fallback
    module = import_module(f"{folder}.description")
    older: Mapping[tuple[int, ...], Description] = getattr(module, "BEFORE_RELEASE", {}).get((name, era), {})
    release = tuple(map(int, re.findall(r"\d+", version or "")))
    changes_to_come = [change for change in older if release and release < change]
    if changes_to_come:
        return older[min(changes_to_come)]
    described: Mapping[tuple[str, int], Description] = module.DESCRIPTIONS
    return described.get((name, era), fallback)


def custom_imports(values: Mapping[str, object]) -> list[str]:
    """The modules that a config's `custom_imports` names."""
    setting = values.get("custom_imports")
    names = setting.get("imports") if isinstance(setting, dict) else None
    if not isinstance(names, (list, tuple)):
        names = [names]
    return [name for name in names if isinstance(name, str)]

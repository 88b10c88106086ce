"""Finds a config's framework and the source of its classes, and has its job planned."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Sequence

from ..config.identify import identify
from ..config.imports import imported_modules
from ..config.loader import Config
from ..config.node import Node
from ..model.description import Description
from ..model.job import Framework, Job
from ..options import Options
from ..source.environment import Environment
from ..source.extension import Extension
from ..source.index import Index
from ..source.registry import Registry
from ..system.store import Store
from .generations.description import MMCV, MMENGINE
from .planning import plan

# The module of this package whose `describe(job)` fills in each framework's task, heads, sources and labellers.
DESCRIBERS = {
    "mmdet": "mmdet",
    "mmyolo": "mmdet",
    "mmseg": "mmseg",
    "mmpretrain": "mmpretrain",
    "mmcls": "mmpretrain",
}


class JobBuilder:
    def __init__(
        self, environment: Environment, options: Options, store: Store, extensions: Sequence[Extension]
    ) -> None:
        self._extensions = extensions
        self._environment = environment
        self._options = options
        self._store = store
        self._indexes: dict[tuple[int, tuple[str, ...]], Index] = {}

    def build(self, config: Config) -> Job:
        name, era = identify(config.values)
        index = self._index(era, config.module_path)
        package = index.package(name)
        registry = Registry(index, name, custom_imports(config.values), self._extensions, [*imported_modules(config)])
        root = Node(config, registry)
        version, is_installed = package.version if package else None, bool(package and package.folder)
        framework = Framework(name, era, description_of(name, era), version, is_installed)
        options = self._options
        job = Job(config.file, root, framework, gpus=options.gpus, reads_data=options.data, path_map=options.path_map)
        return plan(job)

    def _index(self, era: int, module_path: tuple[str, ...]) -> Index:
        if (era, module_path) not in self._indexes:
            environment = self._environment.extended(module_path)
            self._indexes[era, module_path] = Index(environment, era, self._store, self._options.jobs)
        return self._indexes[era, module_path]


def description_of(name: str, era: int) -> Description:
    fallback = MMENGINE if era == 3 else MMCV
    if name not in DESCRIBERS:
        return fallback
    module = import_module(f"{__package__}.{DESCRIBERS[name]}.description")
    described: dict[tuple[str, int], Description] = module.DESCRIPTIONS
    return described.get((name, era), fallback)


def custom_imports(values: dict[str, Any]) -> list[str]:
    setting = values.get("custom_imports")
    names = setting.get("imports") if isinstance(setting, dict) else None
    return [name for name in (names if isinstance(names, (list, tuple)) else [names]) if isinstance(name, str)]

"""Loads plugins, of which the built-in rules are one."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import Sequence

from ..errors import CfglintError
from ..source.extension import Extension
from ..system.blame import blaming
from . import core_rules, log_rules
from . import dry_run_rules as dry_run_rules
from .rules import Rule

BUILT_IN = "cfglint_rules"
ENTRY_POINTS = "cfglint"


@dataclass
class Plugins:
    """What the loaded plugins add."""

    rules: dict[str, Rule] = field(default_factory=dict)
    extensions: list[Extension] = field(default_factory=list)

    def collect(self, module: ModuleType) -> None:
        """Take every rule, reader and description that a module holds at its top level."""
        for item in vars(module).values():
            if isinstance(item, Rule) and self.rules.setdefault(item.name, item) is not item:
                raise ValueError(f"{self.rules[item.name].origin} already has a rule named {item.name}")
            if isinstance(item, Extension):
                self.extensions.insert(0, item)  # A plugin that is named outranks one that is merely installed.


def load_built_in() -> Plugins:
    shared = _built_in()
    return Plugins(dict(shared.rules), list(shared.extensions))


@lru_cache(maxsize=None)
def _built_in() -> Plugins:
    plugins = Plugins()
    for module in core_rules, log_rules, dry_run_rules:
        plugins.collect(module)
    built_in = importlib.import_module(BUILT_IN)
    for found in pkgutil.walk_packages(built_in.__path__, f"{BUILT_IN}."):
        plugins.collect(importlib.import_module(found.name))
    return plugins


def load_plugins(names: Sequence[str] = ()) -> Plugins:
    plugins = load_built_in()
    for name in dict.fromkeys([*_installed(), *names]):
        with blaming(f"the plugin {name} failed to load"):
            plugins.collect(_import_file(name) if name.endswith(".py") else importlib.import_module(name))
    return plugins


def _installed() -> list[str]:
    """The modules that entry points name."""
    from importlib.metadata import distributions

    likely = (found for found in distributions() if ENTRY_POINTS in (found.read_text("entry_points.txt") or ""))
    points = (point for distribution in likely for point in distribution.entry_points)
    return sorted(point.value.partition(":")[0].strip() for point in points if point.group == ENTRY_POINTS)


def _import_file(file: str) -> ModuleType:
    """The module bears the file's name, so that errors do too."""
    if not os.path.isfile(file):
        raise CfglintError(f"the plugin {file} does not exist")
    module = sys.modules[file] = ModuleType(file)
    module.__file__ = file
    with open(file, "rb") as stream:
        exec(compile(stream.read(), file, "exec"), vars(module))  # Importing would write __pycache__ beside it.
    return module

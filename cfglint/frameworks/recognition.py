"""Finds the frameworks' folders, and tells a config's package and era from its merged values."""

from __future__ import annotations

import os
import pkgutil
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Mapping

from ..guest.values import Imported
from ..source.script_search import project_script
from ..system.text import read_source
from .package import MmcvConfig, Package

if TYPE_CHECKING:
    from ..config.loader import Config, ScriptEdits
    from ..source.environment import Environment

# A config may have a few keys of the other generation, which nothing reads.
MMENGINE_KEYS = {"train_dataloader", "val_dataloader", "val_evaluator", "val_cfg", "default_scope", "optim_wrapper"}
MMCV_KEYS = {"runner", "lr_config", "optimizer_config", "log_config", "checkpoint_config", "workflow"}


@lru_cache(maxsize=None)
def _packages_by_folder() -> dict[str, tuple[Package, ...]]:
    modules = pkgutil.iter_modules([os.path.dirname(__file__)])
    folders = [f"{__package__}.{module.name}" for module in modules if module.ispkg]
    return {folder: import_module(folder).PACKAGES for folder in folders}


def known_packages() -> dict[str, Package]:
    """Each package that a folder lists, by name."""
    return {package.name: package for packages in _packages_by_folder().values() for package in packages}


def folder_of(name: str) -> str | None:
    """The module name of the folder that lists a package; None if none does."""
    for folder, packages in _packages_by_folder().items():
        if any(package.name == name for package in packages):
            return folder
    return None


def identify(values: Mapping[str, object]) -> tuple[str, int]:
    """The package that trains this config, and its era. It is mmengine or mmcv if nothing tells the package."""
    model, data = _as_dict(values.get("model")), _as_dict(values.get("data"))
    has_mmcv_splits = any(split in data for split in ("train", "val", "test"))
    if not has_mmcv_splits or len(values.keys() & MMENGINE_KEYS) > len(values.keys() & MMCV_KEYS):
        return _scope(values, model), 3
    config = MmcvConfig(model, data, repr(data))
    signs = [(package.name, sign) for package in known_packages().values() for sign in package.signs]
    signs.sort(key=lambda entry: (entry[1].is_weak, entry[1].era))
    return next(((name, sign.era) for name, sign in signs if sign.matches(config)), ("mmcv", 2))


def script_edits(config: Config, environment: Environment, script: str | None = None) -> ScriptEdits | None:
    """Which of the framework's own edits the training script makes to this config; None if none."""
    name, era = identify(config.values)
    editor = known_packages().get(name, Package(name)).script_editors.get(era)
    if editor is None:
        return None
    return editor(config.values, environment, read_source(script or project_script(config.file, name, era) or ""))


def _as_dict(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def _scope(values: Mapping[str, object], model: Mapping[str, object]) -> str:
    scope, kind = values.get("default_scope"), model.get("type")
    if isinstance(scope, str):
        return scope
    if isinstance(kind, str) and kind.startswith("mm") and ("." in kind or isinstance(kind, Imported)):
        return kind.partition(".")[0]
    return str(model.get("_scope_") or "mmengine")

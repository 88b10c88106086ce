"""Settles which script trains a config, and where that script finds its modules."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from ..errors import CfglintError
from ..model.job import Script
from ..source.environment import MAIN, Environment
from ..source.script_edits import edited_keys
from ..source.script_imports import added_folders, imported_for_effect, imported_names, named_by_config
from ..source.script_search import for_testing, framework_script, is_installed_script, project_root, project_script

if TYPE_CHECKING:
    from ..config.loader import Config
    from ..options import Options
    from ..results import KeyPath
    from ..source.index import Index


def find_script(config: str, framework: str, era: int, environment: Environment, options: Options) -> Script | None:
    """The one that is named, else the project's, else the framework's. Its imports and edits are still to be read."""
    if options.script and not os.path.isfile(options.script):
        raise CfglintError(f"the training script {options.script} does not exist")
    stock = framework_script(framework, era, environment)
    own = os.path.abspath(options.script) if options.script else project_script(config, framework, era)
    file = own or stock
    if file is None:
        return None
    if options.checkpoint is not None:
        file = for_testing(file)
    if is_installed_script(file):
        return Script(file, "framework", (os.path.dirname(file),))
    added = added_folders(file)
    # Only a launch shows the job's PYTHONPATH. Otherwise the project is taken to be on it, as dist_train.sh has it.
    first = environment.ahead or (os.path.dirname(file),)
    root = [project_root(file)] if options.command is None else []
    return Script(
        file,
        "named" if options.script else "project" if own else "framework",
        module_path=_folders([*first, *added.ahead, *root]),
        later_path=_folders(added.behind),
    )


def environment_of(script: Script | None, environment: Environment) -> Environment:
    """The environment as a script sees it, in which a framework that the project holds outranks the installed one."""
    if script is None:
        return environment
    return environment.extended(script.module_path, script.later_path).running(script.file)


def as_read(script: Script, config: Config, index: Index, command: Sequence[str]) -> Script:
    """The script with the project's modules that it imports for this config, and the keys that it may change."""
    index.follow([MAIN, *filter(index.is_plugin, imported_for_effect(script.file))])
    names = [*imported_names(script.file), *named_by_config(script.file, config.values)]
    own = [name for name in names if not index.is_framework(name.partition(".")[0]) and index.module(name)]
    script = replace(script, imports=tuple(dict.fromkeys(own)))
    if config.edited is not None:  # It has run, and the config holds what it did.
        return script
    return replace(script, edits=(*edited_keys(index, command), *_placeholders(config.values, ())))


def _placeholders(value: object, key: KeyPath) -> Iterator[KeyPath]:
    """The keys whose text holds a `${name}`, which a project's script may fill in."""
    if isinstance(value, str) and "${" in value:
        yield key
    elif isinstance(value, (dict, list, tuple)):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for step, item in members:
            yield from _placeholders(item, (*key, step))


def _folders(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(os.path.isdir, dict.fromkeys(paths)))

"""Decides what to check: the trainings that a command may start, and the configs that the user names."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Mapping, Sequence

from ..guest.paths import AWAITED, map_path
from ..options import Options
from . import config_files
from .command import CONFIG
from .faults import PACKAGES
from .job_shell import ARRAY_INDEX
from .optional_keys import is_incidental, is_optional
from .possibilities import Reading, distinct
from .shell.files import is_inside, read_script
from .shell.gaps import is_known, shown
from .shell.setup import is_repeated
from .training import NAME_IT, Training


def settle(reading: Reading, configs: Sequence[str], options: Options) -> tuple[list[Training], list[str]]:
    """Trainings with no gap left in them, and where the command may start another that isn't among them.

    One that has no `config` can't be checked, and its `unsure` or `faults` say why.
    """
    found = _without_unseen_tests([_filled(training, options) for training in reading.trainings])
    if not configs:
        return _unless_rewritten(distinct(found)), [f"{doubt}; {NAME_IT}" for doubt in dict.fromkeys(reading.doubts)]
    if not found and not reading.faults:
        nearest = reading.nearest
        program = nearest.program or ("python" if nearest.hidden_by else "")
        found = [_filled(replace(nearest, config=None, program=program), options)]
    return _unless_rewritten(distinct(_with_configs(found, configs))), []


def _without_unseen_tests(found: list[Training]) -> list[Training]:
    """A test often reads the config that the training before it writes. That doesn't hold the training up."""
    training = next((one for one in found if one.checkpoint is None), None)
    if training is None:
        return found
    unseen = [one for one in found if one.checkpoint and one.why_no_config and not one.faults]
    training.left_out += [one.placed(f"the run of {os.path.basename(one.script)}") for one in unseen]
    return [one for one in found if one not in unseen]


def is_written(file: str) -> str:
    return f"the job itself writes {os.path.relpath(file)}, which the training reads"


def _unless_rewritten(trainings: list[Training]) -> list[Training]:
    """A check of the files as they are says nothing about a job that changes them first."""
    for training in trainings:
        rewritten = next(filter(training.changes.rewrites, config_files.files_of(training)), None)
        if rewritten:
            training.config, training.doubts = None, [*training.doubts, is_written(rewritten)]
    return trainings


def _with_configs(found: list[Training], configs: Sequence[str]) -> list[Training]:
    """The named configs stand in for those that aren't known. If all are, they are checked as well."""
    known = [training for training in found if training.config]
    unknown = [training for training in found if not training.config]
    covered = {os.path.join(training.folder, training.config or "") for training in known}
    extra = [config for config in configs if unknown or os.path.abspath(config) not in covered]
    return known + [
        replace(
            training,
            config=_from(training.folder, os.getcwd(), config),
            why_no_config=None,
        )
        for training in unknown or known[:1]
        for config in extra
    ]


def _from(folder: str, start: str, path: str) -> str:
    """A path that holds both in the job's folder and in the launch's."""
    return path if os.path.samefile(folder, os.curdir) else os.path.normpath(os.path.join(start, path))


def _filled(training: Training, options: Options) -> Training:
    """With each gap filled from `--path-map` or `--cfg-options`, or else left out and noted."""
    mounts = {shown(inside): _mapped(host, options.path_map) for inside, host in training.mounts.items()}
    filled = replace(training, overrides=[], doubts=[], left_out=list(training.left_out))
    filled.mounts = {inside: host for inside, host in mounts.items() if is_known(host)}
    path_map = {**filled.mounts, **options.path_map}
    filled.folder = _mapped(training.folder, path_map)
    if not is_known(filled.folder) or not os.path.isdir(filled.folder):
        why = f"it runs in {shown(filled.folder)}, which isn't a folder here; say which that is with --path-map"
        return Training(os.getcwd(), training.place, faults=training.faults, doubts=[why])
    for inside, host in list(filled.mounts.items()):
        if is_inside(inside, filled.folder):  # The config may name it from the job's folder.
            filled.mounts[os.path.relpath(inside, filled.folder)] = host
    _fill_config(filled, {**filled.mounts, **path_map})
    if training.checkpoint is not None:
        _fill_checkpoint(filled, {**filled.mounts, **path_map})
    if training.arguments is not None:
        words = _test_arguments(training, filled.checkpoint) if filled.checkpoint else training.arguments
        filled.arguments = [_mapped_argument(word, training.config, path_map) for word in words]
    for override in training.overrides:
        _add_override(filled, override, replace(options, path_map=path_map))
    filled.module_path = [_mapped(entry, path_map) for entry in training.module_path]
    if (
        training.prefix
        or training.obstacle
        or not is_known(*filled.module_path, training.environment.get("PYTHONPATH") or "")
    ):
        filled.module_path = [*filter(is_known, filled.module_path), filled.folder]
    _fill_environment(filled)
    if training.allocation:
        filled.allocation = {name: value for name, value in training.allocation.items() if is_known(name, value)}
    return filled


def _fill_environment(training: Training) -> None:
    given, mentioned = training.environment, config_files.names_in(training)
    training.environment = {name: value and shown(value) for name, value in given.items() if is_repeated(name, value)}
    if ARRAY_INDEX in mentioned and is_known(given.get(ARRAY_INDEX) or ""):
        training.environment[ARRAY_INDEX] = given.get(ARRAY_INDEX)
    training.left_out += [f"${name}" for name in given if name in mentioned and name not in training.environment]


def _fill_checkpoint(test: Training, path_map: Mapping[str, str]) -> None:
    """One that is absent now may come from an earlier command, or from a job that this one waits for."""
    checkpoint = _mapped(test.checkpoint or "", path_map)
    path = os.path.join(test.folder, checkpoint)
    is_absent = not os.path.exists(path) and "://" not in checkpoint
    may_come = _may_come(test) or test.changes.may_make(path)
    if not is_known(checkpoint) or (is_absent and may_come):
        test.left_out.append(f"the checkpoint {shown(checkpoint)}")
        checkpoint = AWAITED
    elif not checkpoint:
        test.faults = [*test.faults, f"{os.path.basename(test.script)} is given an empty checkpoint"]
    test.checkpoint = checkpoint


def _test_arguments(test: Training, checkpoint: str) -> list[str]:
    """With this checkpoint. An output that only the job can name gets a name, since mmcv 1.x's scripts demand one."""
    words = [checkpoint if word == test.checkpoint else word for word in test.arguments or ()]
    pairs = zip(["", *words], words)
    return ["results.pkl" if flag in ("--out", "--show-dir") and not is_known(word) else word for flag, word in pairs]


def _may_come(training: Training) -> bool:
    """Whether a file that is absent here may be there for the script."""
    waits = "dependency" in (training.allocation or {})
    follows_training = training.checkpoint is not None and training.expected
    return bool(training.changes.runs_code or waits or training.obstacle or training.prefix or follows_training)


def _fill_config(training: Training, path_map: Mapping[str, str]) -> None:
    config = _mapped(training.config or "", path_map)
    path, changes = os.path.join(training.folder, config), training.changes
    if training.why_no_config or not config:
        training.disown_config(training.why_no_config or "the script is given no config")
    elif not is_known(config):
        training.disown_config(f"only the job knows the config {shown(config)}")
    elif shown(training.config or "") in training.mounts and "_base_" in (read_script(path) or ""):
        training.disown_config(f"the job copies {config} away from its bases")
    elif os.path.isfile(path):
        training.config = _from(training.folder, training.folder, config)
    elif changes.may_make(path):
        training.disown_config(f"the job itself writes {config}")
    elif _may_come(training) or not any(name.startswith(PACKAGES) for name in training.imports):
        training.disown_config(f"there is no file {config}")
    else:
        training.faults = [
            *training.faults,
            f"{os.path.basename(training.script)} is given the config {config!r}, which does not exist",
        ]


def _add_override(training: Training, override: str, options: Options) -> None:
    key, equals, value = override.partition("=")
    if any(option.startswith(f"{key}=") for option in options.cfg_options):
        return
    value = value if is_known(value) else _mapped(value, options.path_map)
    if equals and is_known(key, value):
        training.overrides.append(f"{key}={value}")
    elif is_known(override):
        training.faults = [*training.faults, f"--cfg-options takes KEY=VALUE, not {override}"]
    elif is_optional(override):
        training.left_out.append(shown(override))
    elif not is_incidental(override):
        remedy = "; --cfg-options or --path-map can stand in for it" if equals else ""
        training.doubts.append(f"only the job knows the argument {shown(override)}{remedy}")


def _mapped_argument(word: str, config: str | None, path_map: Mapping[str, str]) -> str:
    """With a placeholder for the config, which another may stand in for, and with any gap filled from `--path-map`."""
    key, equals, value = word.rpartition("=")
    if config in (word, value):
        return CONFIG if word == config else key + equals + CONFIG
    return word if is_known(word) else key + equals + _mapped(value, path_map)


def _mapped(path: str, path_map: Mapping[str, str]) -> str:
    """`--path-map` may name a gap as the script spells it, as in `$SLURM_TMPDIR/coco`."""
    mapped = map_path(shown(path), path_map)
    return mapped if mapped != shown(path) and (is_known(path) or "$" not in mapped) else path

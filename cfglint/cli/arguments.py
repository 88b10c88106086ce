"""The flags that several commands share, and their merging with the settings file."""

from __future__ import annotations

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, Sequence

from ..errors import CfglintError
from ..inputs import refuse_inputs, words_in
from ..options import Options
from ..report import FORMATS
from ..settings import find_settings, read_settings
from .output import replaced_file


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _mapping(text: str) -> tuple[str, str]:
    staged, _, source = text.partition("=")
    if not staged or not source:
        raise argparse.ArgumentTypeError(f"expected FROM=TO, not {text!r}")
    return staged, source


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the job").add_argument
    add("--cfg-options", nargs="+", action="extend", metavar="K=V", help="overrides, as in tools/train.py")
    add("--python", metavar="PATH", help="the training environment's interpreter")
    add("--script", metavar="FILE", help="the training script, if it isn't the project's tools/train.py or train.py")
    add("--checkpoint", metavar="FILE", help="check the config as tools/test.py would run it, with these weights")
    add("--gpus", type=int, metavar="N", help="how many GPUs the job will use")
    add("--path-map", type=_mapping, action="append", metavar="FROM=TO", help="for data that the job stages elsewhere")


def add_check_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to check").add_argument
    off: dict[str, Any] = {"action": "store_false", "default": None}
    add("--no-dry-run", dest="dry_run", help="run the static checks only", **off)
    add("--device", help="where the dry run goes: auto (the default), cpu, cuda or cuda:N")
    add("--no-static", dest="static", help="scan the data to choose the batch, then only the dry run", **off)
    add("--no-data", dest="data", help="read no annotation or image; implies --no-dry-run", **off)
    add("--decode-images", action="store_true", default=None, help="decode every image in full")
    add("--baseline", metavar="FILE", help="report only the findings that this file doesn't hold")
    add("--config-timeout", type=float, metavar="SECONDS", help="how long a config may take to load")
    add("--dry-run-timeout", type=float, metavar="SECONDS", help="how long a dry run may take")
    add("--dry-run-prefix", metavar="COMMAND", help="wraps the dry run, as in 'srun --gpus 1' or 'apptainer exec IMG'")


def add_rule_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rules").add_argument
    add("--select", type=_names, action="extend", metavar="RULES", help="report only these, separated by commas")
    add("--ignore", type=_names, action="extend", metavar="RULES", help="don't report these")
    add("--strict", action="store_true", default=None, help="exit with 1 on a warning too")


def add_setup_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("set-up").add_argument
    add("--plugin", dest="plugins", action="append", metavar="FILE_OR_MODULE", help="load a plugin")
    add("--settings", type=Path, metavar="FILE", help="read this settings file, and look for no other")
    add("--isolated", action="store_true", help="read no settings file")
    add("--no-cache", dest="cache", action="store_false", default=None, help="neither read nor write the cache")
    add("--jobs", type=int, metavar="N", help="how many cores to use")
    add("--slurm-jobs", type=int, metavar="N", help="read masks, XML files and images in a Slurm array of N tasks")


def add_output_flags(parser: argparse.ArgumentParser, formats: Sequence[str] = tuple(FORMATS)) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=formats, default="text", help="the default is text")
    add("--output", metavar="FILE", help="write the report here, not to stdout")
    add("--color", choices=["auto", "always", "never"], default="auto", help="the default is auto")


def options_from(parsed: argparse.Namespace, paths: Sequence[str]) -> Options:
    """Flags outrank settings, but `--ignore`, `--plugin` and `--path-map` add to theirs."""
    settings = {} if parsed.isolated else read_settings(parsed.settings) if parsed.settings else find_settings(paths)
    given = vars(parsed)
    flags = {field.name: given[field.name] for field in fields(Options) if given.get(field.name) is not None}
    if given.get("format") == "html":
        flags["label_tables"] = flags["sheets"] = True
    if "select" in flags:
        settings.pop("ignore", None)
    if "device" in flags or "static" in flags:
        settings.pop("dry_run", None)
    for name in ("ignore", "plugins"):
        flags[name] = [*settings.get(name, ()), *flags.get(name, ())]
    flags["path_map"] = {**settings.get("path_map", {}), **dict(flags.get("path_map", ()))}
    options = Options(**{**settings, **flags, "output": replaced_file(parsed)})
    if options.output and options.baseline and os.path.realpath(options.output) == os.path.realpath(options.baseline):
        raise CfglintError(f"--output would replace the baseline {options.baseline}; name another file")
    refuse_inputs(options.output, words_in([options.baseline, options.plugins, options.script, options.checkpoint]))
    return options

"""Reads `cfglint.toml`, or `[tool.cfglint]` in `pyproject.toml`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Dict, List, Sequence

from .errors import CfglintError
from .wording import near_match

FORMAT_VERSION = 1
TYPES: dict[str, Any] = {
    "version": int,
    "python": str,
    "script": str,
    "gpus": int,
    "path-map": Dict[str, str],
    "dry-run": bool,
    "device": str,
    "decode-images": bool,
    "select": List[str],
    "ignore": List[str],
    "per-file-ignores": Dict[str, List[str]],
    "plugins": List[str],
    "strict": bool,
    "baseline": str,
    "cache": bool,
    "jobs": int,
    "slurm-jobs": int,
    "config-timeout": float,
    "dry-run-timeout": float,
    "dry-run-prefix": str,
}


def find_settings(configs: Sequence[str]) -> dict[str, Any]:
    """The settings nearest to the first config, or else to the current folder, as `Options` fields."""
    for start in [*(Path(os.path.abspath(path)) for path in configs[:1]), Path.cwd()]:
        for folder in [start, *start.parents]:
            own, shared = folder / "cfglint.toml", folder / "pyproject.toml"
            if os.path.isfile(own):
                return read_settings(own)
            if os.path.isfile(shared) and _table(shared) is not None:
                return read_settings(shared)
    return {}


def read_settings(file: Path) -> dict[str, Any]:
    """One file's settings as `Options` fields. Relative paths start at the file."""
    import msgspec

    table = _table(file) or {}
    version = table.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise CfglintError(f"{file} has settings version {version}, which needs a newer cfglint")
    settings = {}
    for key, value in table.items():
        if key not in TYPES:
            meant = near_match(key, TYPES)
            raise CfglintError(f"{file}: unknown setting {key!r}" + (f"; did you mean {meant!r}?" if meant else ""))
        try:
            settings[key.replace("-", "_")] = msgspec.convert(value, TYPES[key])
        except msgspec.ValidationError as error:
            raise CfglintError(f"{file}: setting {key!r}: {error}") from None
    settings.pop("version", None)
    return _anchored(settings, os.path.abspath(file.parent))


def _anchored(settings: dict[str, Any], folder: str) -> dict[str, Any]:
    def anchor(path: str) -> str:
        return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))

    if os.path.dirname(settings.get("python", "")):
        settings["python"] = anchor(settings["python"])
    for name in settings.keys() & {"baseline", "script"}:
        settings[name] = anchor(settings[name])
    if "plugins" in settings:
        settings["plugins"] = [anchor(name) if name.endswith(".py") else name for name in settings["plugins"]]
    if "path_map" in settings:
        settings["path_map"] = {staged: anchor(source) for staged, source in settings["path_map"].items()}
    if "per_file_ignores" in settings:
        ignores = settings["per_file_ignores"].items()
        settings["per_file_ignores"] = {anchor(glob) if "/" in glob else glob: rules for glob, rules in ignores}
    return settings


def _table(file: Path) -> dict[str, Any] | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise CfglintError(f"can't read the settings in {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CfglintError(f"{file} is not UTF-8, which TOML requires; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise CfglintError(f"{file} is not valid TOML: {error}") from None
    tools = document.get("tool")
    table = tools.get("cfglint") if isinstance(tools, dict) else None
    if table is None and file.name != "pyproject.toml":
        return document
    if table is not None and not isinstance(table, dict):
        raise CfglintError(f"{file}: tool.cfglint must be a table")
    return table

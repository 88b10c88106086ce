"""Says why a config did not load, and where."""

from __future__ import annotations

import ast
import codecs
import errno
import json
import os
import re
import signal
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Sequence

from ..errors import CfglintError
from ..results import Location
from ..system.child import Child
from ..system.text import read_source
from ..wording import short_path

if TYPE_CHECKING:
    from ..guest.loading import LoadError

STACK_SECONDS = 0.3
NO_ROOM = re.compile(rf"\[Errno (?:{errno.ENOSPC}|{errno.EDQUOT}|{errno.EFBIG})\]")


@dataclass(frozen=True)
class LoadFailure:
    """`missing_package` names a package that the config needs and that is not installed."""

    file: str
    summary: str
    location: Location
    help: str | None = None
    missing_package: str | None = None


def failure_without_answer(file: str, error: Exception, timeout: float, child: Child) -> LoadFailure:
    if not isinstance(error, TimeoutError):
        return LoadFailure(file, f"the process that was evaluating the config {error}", Location(file))
    child.signal(signal.SIGUSR1)
    time.sleep(STACK_SECONDS)
    stack = child.output().rpartition("(most recent call first)")[2]
    frames = re.findall(r'File "(.*)", line (\d+) in <module>', stack)
    location = Location(short_path(frames[0][0]), int(frames[0][1])) if frames else Location(file)
    advice = "look for an endless loop or a call that waits; if it is only slow, raise `config-timeout`"
    return LoadFailure(file, f"the config was still running after {timeout:g} s", location, advice)


def without_settings(file: str) -> LoadFailure:
    advice = "a config sets `model` and its data, or names a `_base_` that does; was the file saved?"
    return LoadFailure(file, f"{file} holds no settings", Location(file), advice)


def explain_failure(file: str, error: LoadError, overrides: Sequence[str]) -> LoadFailure:
    kind, text = error["types"][0], error["text"]
    raised = f"{kind}: {text}" if text else kind
    if kind == "OSError" and NO_ROOM.match(text):
        raise CfglintError(f"can't evaluate {file}, since mmengine has no room for its copy ({text}); set TMPDIR")
    if error["stage"] == "override":
        spelled = Location(override=" ".join(overrides))
        if kind == "AssertionError":
            raise CfglintError(f"can't read {spelled}: {text}")
        return LoadFailure(file, f"--cfg-options can't be applied: {raised}", spelled)

    chain = error["chain"] or [os.path.abspath(file)]
    culprit = chain[-1]
    is_missing = not os.path.isfile(culprit)
    if len(chain) > 1 and (is_missing or kind == "RecursionError"):
        flaw = "is no ordinary file" if os.path.exists(culprit) else "does not exist"
        summary = f"the base config {short_path(os.path.normpath(culprit))} {flaw}" if is_missing else text
        advice = "a `_base_` path starts at the folder of the file that names it" if is_missing else None
        return LoadFailure(file, summary, _line_with(chain[-2], os.path.basename(culprit), "_base_"), advice)

    own_frames = [(name, line) for name, line, _ in error["frames"] if name in chain]
    if not own_frames:
        for candidate in [culprit, *_bases_beside(culprit)]:
            unreadable = _unreadable(candidate)
            if unreadable:
                return LoadFailure(file, *unreadable)
    location = Location(short_path(own_frames[-1][0]), own_frames[-1][1]) if own_frames else None
    location = location or _line_with(culprit, *re.findall(r"^(\w+)=|'(\w+)'\}", text)[:1], "_base_", "read_base")

    absent = re.match(r"(\w+) is not installed|The '(\w+)' distribution was not found", text)
    package = (absent[1] or absent[2]) if absent else error["module"] if kind == "ModuleNotFoundError" else None
    if package:
        advice = f"install {package}, or name the training environment's interpreter with --python"
        return LoadFailure(file, f"the config needs {package}, which is not installed", location, advice, package)
    if kind == "SystemExit":
        return LoadFailure(file, f"the config exits while it is loaded: sys.exit({text})", location)
    if kind == "RuntimeError" and (error["frames"][-1][2] == "__call__" or "lazy_import" in text):
        summary = "an import makes mmengine read this file as a lazy config, which can't "
        summary += "be mixed with `_base_` files" if text else "call what it imports"
        advice = "put a `_base_` line above the imports: `_base_ = []` will do"
        return LoadFailure(file, summary, location if own_frames else _line_with(culprit, "import "), advice)
    return LoadFailure(file, f"the config can't be loaded: {raised[:600]}", location)


def _bases_beside(file: str) -> list[str]:
    """mmengine parses a base before it starts to load it, so a base that doesn't parse is not in the chain."""
    names = re.findall(r"""['"]([^'"\n]+\.py)['"]""", read_source(file))
    return [path for path in (os.path.join(os.path.dirname(file), name) for name in names) if os.path.isfile(path)]


def _line_with(file: str, *needles: str | tuple[str, ...]) -> Location:
    """The first line of code that holds the first needle found."""
    lines = [line.partition("#")[0] for line in read_source(file).split("\n")]
    for needle in map("".join, needles):
        for number, line in enumerate(lines, 1):
            if needle in line:
                return Location(short_path(file), number)
    return Location(short_path(file))


def _unreadable(file: str) -> tuple[str, Location, str | None] | None:
    """Why a file isn't valid in its own language. mmengine reports that against a temporary copy."""
    import yaml

    from .tracer import parseable

    name = short_path(os.path.normpath(file))
    try:
        with open(file, "rb") as stream:
            content = stream.read()
        source = content.decode("utf-8")
        if content.startswith(codecs.BOM_UTF8) and not file.endswith((".yml", ".yaml")):
            return f"{name} starts with a byte-order mark", Location(name, 1), "save it as UTF-8 without one"
        if file.endswith(".py"):
            ast.parse(parseable(source))
            return None
        if file.endswith(".json"):
            is_mapping = isinstance(json.loads(re.sub(r"\{\{\s*_base_[\w.]+\s*\}\}", "0", source)), dict)
        else:
            is_mapping = isinstance(yaml.compose(source), yaml.MappingNode)
        if not is_mapping:
            return f"{name} holds no settings", Location(name), "a config's top level maps names to values"
    except OSError as error:
        return f"can't read {name}: {error.strerror}", Location(name), None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return f"{name} is not UTF-8 text", Location(name, line), "save it as UTF-8"
    except SyntaxError as error:
        return f"{name} is not valid Python: {error.msg}", Location(name, error.lineno, error.offset), None
    except json.JSONDecodeError as error:
        return f"{name} is not valid JSON: {error.msg}", Location(name, error.lineno, error.colno), None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Location(name, mark.line + 1, mark.column + 1) if mark else Location(name)
        return f"{name} is not valid YAML: {error.problem}", place, None
    except (ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        return f"{name} can't be parsed: {error}", Location(name), None
    return None

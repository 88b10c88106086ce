"""Tells what a script changed in the config, on its way to the runner."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ..config.loader import Config
from ..guest.protocol import SeenConfig, Started, Undriven
from ..guest.values import UNKNOWN, Imported, decode
from ..results import Finding, KeyPath
from ..wording import short_path
from .worker import Outcome

# Every script sets these from its arguments, and no rule reads them.
BOOKKEEPING = ("work_dir", "launcher", "seed", "gpu_ids", "device", "auto_resume", "resume")


def as_runner_got(config: Config, outcome: Outcome) -> Config:
    """The config with the script's changes. It is `config` itself if the job's script never got to build from it."""
    seen, started = outcome.last(SeenConfig), outcome.last(Started)
    is_fallback = any(attempt.last(Undriven) for attempt in outcome.attempts())
    if seen is None or started is None or started.script is None or is_fallback:
        return config
    values = {key: value for key, value in decode(seen.values).items() if key not in BOOKKEEPING}
    values.update({key: config.values[key] for key in BOOKKEEPING if key in config.values})
    edited = dict.fromkeys(_differences(config.values, values, ()), short_path(started.script))
    return replace(config, values=values if edited else config.values, edited=edited)


def _differences(written: object, seen: object, path: KeyPath) -> Iterator[KeyPath]:
    """The innermost keys whose values differ. A config may name a class by another path than its own."""
    if isinstance(written, dict) and isinstance(seen, dict):
        for key in {**written, **seen}:
            if key in written and key in seen:
                yield from _differences(written[key], seen[key], (*path, key))
            else:
                yield (*path, key)
    elif isinstance(written, (list, tuple)) and isinstance(seen, (list, tuple)) and len(written) == len(seen):
        for position, pair in enumerate(zip(written, seen)):
            yield from _differences(*pair, (*path, position))
    elif written != seen and UNKNOWN not in (written, seen) and not isinstance(written, Imported):
        yield path


def without_lost_fix(finding: Finding, config: Config) -> Finding:
    """The finding, with no fix if the script would overwrite it."""
    if finding.fix is None or not config.edited:
        return finding
    paths = [*finding.fix.assign, *finding.fix.remove]
    is_lost = any(path[: len(edited)] == edited for path in paths for edited in config.edited)
    return replace(finding, fix=None) if is_lost else finding

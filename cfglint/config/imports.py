"""The modules that a config has imported by the time its job is built, which may register classes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterator

from ..system.text import read_source

if TYPE_CHECKING:
    from .loader import Config

IMPORT = re.compile(r"^\s*(?:from +(\w[\w.]*) +)?import +(\([^)]*|[\w., ]+)", re.MULTILINE)


def imported_modules(config: Config) -> Iterator[str]:
    """Those that the `import` statements of its files name. A name taken from a module may be a module too."""
    for file in config.bases:
        for origin, names in IMPORT.findall(read_source(file)):
            yield from (f"{origin}.{name}".lstrip(".") for name in re.findall(r"(?:^|[(,])\s*([\w.]+)", names))

"""A plugin's word on a class, which counts beside that class's source."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable


@dataclass(frozen=True)
class Extension:
    """A plugin's function for the classes that `types` names, and for those derived from them.

    `kind` is the name of its decorator. `file`, `arguments`, `images` and `cache` are as given to `@reader`.
    """

    kind: str
    types: tuple[str, ...]
    function: Callable[..., Any]
    file: str = "ann_file"
    arguments: tuple[str, ...] = ()
    images: bool = True
    cache: bool = True

    def __str__(self) -> str:
        return f"the {self.kind} {self.function.__name__} of {self.function.__module__}"

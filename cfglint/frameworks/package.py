"""What a framework's folder says of itself before any of its jobs is planned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Mapping, NamedTuple

if TYPE_CHECKING:
    from ..config.loader import ScriptEdits
    from ..model.job import Task
    from ..source.environment import Environment

    # It gets the config's values, the environment, and the source of the project's script, if there is one.
    ScriptEditor = Callable[[Mapping[str, object], Environment, str], ScriptEdits | None]


class MmcvConfig(NamedTuple):
    """The parts of a config from which its package is told, since before mmengine it doesn't name one.

    Attributes:
        model, data: the config's dicts of these names; empty if it has none.
        data_text: `repr(data)`, in which to look for a key or a type at any depth.
    """

    model: Mapping[str, object]
    data: Mapping[str, object]
    data_text: str

    def data_mentions(self, *words: str) -> bool:
        """Whether any of these is a key or a string anywhere in `data`."""
        return any(repr(word) in self.data_text for word in words)


class Sign(NamedTuple):
    """A test for a package's configs of one era. It `is_weak` if the packages that build on this one pass it too."""

    era: int
    matches: Callable[[MmcvConfig], bool]
    is_weak: bool = False


class Package(NamedTuple):
    """
    Attributes:
        name: what it is imported as, which is also the `default_scope` of its configs.
        task: what most of its models learn.
        signs: how to tell its configs from before mmengine.
        log_marks: the texts that show that a log is from one of its jobs.
        script_editors: for each era, what its `tools/train.py` changes in a config before the overrides apply.
    """

    name: str
    task: Task = "other"
    signs: tuple[Sign, ...] = ()
    log_marks: tuple[str, ...] = ()
    script_editors: Mapping[int, ScriptEditor] = {}

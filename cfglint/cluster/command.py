"""The arguments that a training's script gets in its dry run."""

from __future__ import annotations

from typing import Callable, Collection, Iterator, Sequence

from .optional_keys import is_incidental
from .shell.gaps import is_known, unknown
from .training import Training

CONFIG = unknown("the config")  # Holds the config's place among the arguments.
INCIDENTAL_FLAGS = ("--work-dir", "--work_dir", "--seed")


def command_of(training: Training, absent: Collection[str] = ()) -> list[str]:
    """The job's own, without the values that only the job knows, and without the `absent` files."""
    words = [word.replace(CONFIG, training.config or "") for word in training.arguments or ()]
    return _without(words, lambda word: not is_known(word) or word.rpartition("=")[2] in absent, training.config)


def is_whole(training: Training) -> bool:
    """Whether every one of its arguments is known."""
    return all(is_known(word.replace(CONFIG, "")) for word in training.arguments or ())


def essential(command: Sequence[str]) -> list[str]:
    """The arguments that can change a dry run's outcome, as the work folder and the seed can't."""
    kept: list[str] = []
    for first, *rest in _flags_with_values(command):
        if first in INCIDENTAL_FLAGS:
            kept += rest[1:]
        else:
            kept += rest if first.partition("=")[0] in INCIDENTAL_FLAGS else [first, *rest]
    return _without(kept, is_incidental, None)


def _without(words: Sequence[str], is_dropped: Callable[[str], bool], config: str | None) -> list[str]:
    """A flag goes too if it loses all of its values. A config that follows a flag's values isn't one of them."""
    kept = []
    for first, *rest in _flags_with_values(words):
        left = [word for word in rest if not is_dropped(word)]
        has_lost_all = first.startswith("--") and "=" not in first and left != rest and left in ([], [config])
        kept += left if has_lost_all or is_dropped(first) else [first, *left]
    return kept


def _flags_with_values(words: Sequence[str]) -> Iterator[Sequence[str]]:
    starts = [position for position, word in enumerate(words) if position == 0 or word.startswith("--")]
    return (words[start:end] for start, end in zip(starts, [*starts[1:], len(words)]))

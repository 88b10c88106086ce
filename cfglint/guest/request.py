"""What the parent sends to a dry run: a `Setup`, and then a `Request`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from .wire import Message


@dataclass(frozen=True)
class Setup(Message):
    folder: str
    path: Sequence[str]
    scratch: str
    device: str
    has_allocated_gpu: bool


@dataclass(frozen=True)
class Program(Message):
    """The job's script, as `model.job.Script` describes it. With no `file`, the framework's own is looked for.

    `arguments` are the job's own, if they are known, and `beyond_arguments` the overrides that they don't make.
    """

    file: str | None = None
    module_path: Sequence[str] = ()
    later_path: Sequence[str] = ()
    imports: Sequence[str] = ()
    arguments: Sequence[str] | None = None
    beyond_arguments: Sequence[str] = ()
    has_every_argument: bool = True


@dataclass(frozen=True)
class Choice(Message):
    """A risky sample: its likely index in the dataset, and a label that it must still hold after the pipeline."""

    image: str
    index: int
    label: int | None


@dataclass(frozen=True)
class Scan(Message):
    """What the static checks know of one dataset. `total` is how many samples it should hold."""

    choices: Sequence[Choice] = ()
    total: int | None = None


@dataclass(frozen=True)
class Wanted(Message):
    """A split whose datasets are to be described. cfglint has read the files of those whose class is `known`.

    With `has_own_loader`, only loading a sample can show whether the job minds that a file of it is missing.
    """

    split: str
    task: str
    known: Sequence[str]
    has_own_loader: bool


@dataclass(frozen=True)
class Request(Message):
    """`scans` are by split, and `seconds` is the time that is left. `dryrun.attempts` changes the fields after it.

    With a `checkpoint`, the job only tests those weights.
    With `may_use_modes`, the guard may be a dispatch mode, which sees more than wrapped functions do.
    `changed_hooks` are the classes of the config's hooks that no release has as they are.
    `sample_seconds` is the time for collecting the HTML report's samples; 0 if none are wanted.
    `may_shrink` allows every saving of work on a CPU, and `largest_divisor` limits the one on the images' sides.
    """

    file: str
    framework: str
    uses_mmengine: bool
    script: Program
    overrides: Sequence[str]
    path_map: Mapping[str, str]
    gpus: int | None
    distributed: bool | None
    scans: Mapping[str, Sequence[Scan]]
    wanted: Sequence[Wanted] = ()
    checkpoint: str | None = None
    changed_hooks: Sequence[str] = ()
    sample_seconds: float = 0.0
    seconds: float = 0.0
    may_shrink: bool = True
    largest_divisor: int = 4
    may_use_modes: bool = True
    has_launcher: bool = False
    uses_fallback: bool = False

    @property
    def runs_command(self) -> bool:
        """Whether the script gets the job's own arguments, and not the config alone."""
        return self.script.arguments is not None and not self.uses_fallback

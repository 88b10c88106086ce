"""The messages that a dry run sends. Both sides import this module; `request` has those that it gets.

A message is a frozen dataclass of plain values, sequences, mappings and other messages. To report something new, add an
`Observation`, send it from the guest, and ask the `Outcome` for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Mapping, Sequence

from .observations import Observation as Observation
from .wire import Message

if TYPE_CHECKING:
    from typing import Literal

    StageName = Literal[
        "import", "config", "script", "build", "load", "train", "validate", "evaluate", "hook", "resume"
    ]
    Origin = Literal["project", "library", "torch", "python"]
    StopKind = Literal["unavailable", "unfinished"]


# Where the job is.


@dataclass(frozen=True)
class Sample(Message):
    file: str
    labels: Sequence[int] = ()


@dataclass(frozen=True)
class Moment(Message):
    """A time after the job's first steps, as in "at epoch 10 of 12".

    `hook` is the class of the one that has failed. `doubt` says why the job may not meet a fault that comes now.
    """

    when: str
    hook: str = ""
    doubt: str = ""


@dataclass(frozen=True)
class Stage(Message):
    """`is_last_batch` marks the trial of a batch of one, with which an epoch may end."""

    name: StageName = "import"
    split: str | None = None
    samples: Sequence[Sample] = ()
    is_last_batch: bool = False
    moment: Moment | None = None


@dataclass(frozen=True)
class Frame(Message):
    file: str
    line: int
    function: str
    source: str
    origin: Origin


@dataclass(frozen=True)
class Module(Message):
    """A part of the model: its dotted name there, and its class."""

    name: str
    kind: str


@dataclass(frozen=True)
class Built(Message):
    """An object that a config dict describes: that dict's key, and the object's class once it is built."""

    key: Sequence[str | int]
    kind: str = ""


@dataclass(frozen=True)
class Stack(Message):
    """`frames` go outermost first. The `parts` at work or being built, and the `modules`, go innermost first."""

    frames: Sequence[Frame] = ()
    parts: Sequence[Built] = ()
    modules: Sequence[Module] = ()


# What went wrong.


@dataclass(frozen=True)
class Fault(Message):
    stage: Stage
    stack: Stack


@dataclass(frozen=True)
class Crash(Fault):
    """
    Attributes:
        settings: the config's keys that the failing statement, or the nearest caller, reads or looks for in vain.
        sizes: the integers, lengths and tensor dimensions that the failing statement reads.
        giver: the part of the model whose output the innermost part was working on.
    """

    exception: str
    text: str
    settings: Sequence[Sequence[str | int]] = ()
    sizes: Sequence[int] = ()
    giver: Built | None = None
    needs_group: bool = False
    may_mind_guard: bool = False


@dataclass(frozen=True)
class BadIndex(Fault):
    """`values` are the first few outside `low` to `high`, written out, since one may be nan."""

    operator: str
    device: str
    noun: str
    values: Sequence[str]
    low: int
    high: int
    ignored: int | None


@dataclass(frozen=True)
class NonFiniteLoss(Fault):
    terms: Mapping[str, str]


@dataclass(frozen=True)
class LoneSample(Fault):
    """A BatchNorm got one value for each channel."""

    is_synced: bool


@dataclass(frozen=True)
class UnusableGPU(Fault):
    reason: str


@dataclass(frozen=True)
class Stopped(Message):
    """The dry run can't go on, and the job is not to blame."""

    why: str
    kind: StopKind


@dataclass(frozen=True)
class Undriven(Message):
    """The script never came to train the config with a runner, and may do so when its user starts it."""

    why: str
    has_ended: bool = False


# What was seen.


@dataclass(frozen=True)
class Note(Observation):
    text: str


@dataclass(frozen=True)
class Skip(Observation):
    what: str
    why: str


@dataclass(frozen=True)
class Device(Observation):
    name: str


@dataclass(frozen=True)
class Sharing(Observation):
    """Whether other programs hold some of the GPU. None if this torch can't tell."""

    is_shared: bool | None


@dataclass(frozen=True)
class Started(Observation):
    """The script that is run; None for cfglint's own, which only starts mmengine's runner."""

    script: str | None


@dataclass(frozen=True)
class SeenConfig(Observation):
    """The config that the job is built from, as the script has left it and as `values.encode` gives it."""

    values: object


@dataclass(frozen=True)
class Adapted(Observation):
    """How the job was changed. `shrunk` says in words what was made smaller, and `sharded` what was kept whole.

    `divisor` is what the images' sides were divided by.
    """

    work_dir: str | None = None
    shrunk: str | None = None
    downloads: Sequence[str] = ()
    uses_amp: bool = False
    sharded: str | None = None
    divisor: int = 1


@dataclass(frozen=True)
class Lightened(Observation):
    """From here on, the model does less work than the job's, on samples that stay as they are. `how` is in words."""

    how: str


@dataclass(frozen=True)
class Progress(Observation):
    """How far a long piece of work has got. It ends with the next message of another kind."""

    doing: str
    done: int
    total: int


@dataclass(frozen=True)
class Step(Observation):
    seconds: float


@dataclass(frozen=True)
class PeakMemory(Observation):
    megabytes: float


@dataclass(frozen=True)
class HeldBack(Observation):
    """The files whose changes were kept from the disk, the programs that ran confined, and those that didn't run."""

    files: Sequence[str] = ()
    started: Sequence[str] = ()
    withheld: Sequence[str] = ()


@dataclass(frozen=True)
class Finished(Observation):
    """The dry run reached its end."""


@dataclass(frozen=True)
class Done(Message):
    """The worker's last message, however it went."""

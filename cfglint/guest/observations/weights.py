"""Where a model's weights come from. A count of values is of the numbers in parameters, without buffers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, Sequence

from ..wire import Message
from . import Observation


@dataclass(frozen=True)
class Load(Message):
    """A checkpoint that the job read, and what the model took of it.

    Attributes:
        source: its path, URL or model-zoo name, as the config has it.
        key: the config's key that names it; empty if none does, as when the job resumes from its latest.
        part: the dotted name of the module that it was given to, which is "" for the whole model. None if the job
            gave it to none, as when a class copies values by hand.
        stored: the shapes of the file's tensors by name, for each of its dicts that holds some. A dict's name is its
            keys in the file, joined by "/", and "" for the top.
        wanted: the shapes of the part's parameters, by their names within it.
        taken: the names among those that got the file's values.
        mismatched: the shape that the file offered, for each name among those that refused it.
        reset: the names that were taken, and were then initialised again.
        takes_prefix: whether the framework's `Pretrained` read it, which has a `prefix` argument.
        classes: the class names that it was saved with, if it has any.
        epoch, iteration: how many had been trained when it was saved, if it says.
    """

    source: str
    key: Sequence[str | int]
    part: str | None
    stored: Mapping[str, Mapping[str, Sequence[int]]]
    wanted: Mapping[str, Sequence[int]]
    taken: Sequence[str] = ()
    mismatched: Mapping[str, Sequence[int]] = field(default_factory=dict)
    reset: Sequence[str] = ()
    takes_prefix: bool = False
    classes: Sequence[str] | None = None
    epoch: int | None = None
    iteration: int | None = None


@dataclass(frozen=True)
class PartWeights(Message):
    """A direct child of the model, such as its backbone, as the first step finds it.

    Attributes:
        name: its attribute in the model; "" for the model's own parameters.
        key: the config dict that it was built from; empty if there is none.
        values: how many it has.
        loaded: how many of them come from each checkpoint, by its `Load.source`. The rest are random.
        frozen: how many take no gradient in training mode.
        frozen_random: how many of those come from no checkpoint.
        download: the weights that the job would download for it, and that the dry run went without.
        frozen_random_kernels: the names in the model of the frozen, random weights of its convolutions and linear
            layers. One that starts as a constant isn't among them.
    """

    name: str
    key: Sequence[str | int]
    values: int
    loaded: Mapping[str, int]
    frozen: int = 0
    frozen_random: int = 0
    download: str | None = None
    frozen_random_kernels: Sequence[str] = ()


@dataclass(frozen=True)
class Weights(Observation):
    """The model's weights when the job starts to train or test.

    Attributes:
        parts: those that have parameters, in the model's order.
        loads: in the order in which the job read them.
        unread: the `checkpoint` keys of the `Pretrained` dicts whose file is on the disk, and was never read.
        only_tests: whether the job scores these weights, and doesn't train them.
        tested_classes: the class names of such a job's dataset.
    """

    parts: Sequence[PartWeights]
    loads: Sequence[Load] = ()
    unread: Sequence[Sequence[str | int]] = ()
    only_tests: bool = False
    tested_classes: Sequence[str] | None = None


@dataclass(frozen=True)
class UnknownZooName(Observation):
    """A name such as `torchvision://resnet_18` that the framework's list lacks.

    Attributes:
        source, key: the name, and the config's key that gives it.
        known: the names in the list, without the scheme.
    """

    source: str
    key: Sequence[str | int]
    known: Sequence[str]


@dataclass(frozen=True)
class Resumed(Observation):
    """The job resumes. The dry run takes only the checkpoint's weights, and starts at the first step.

    Attributes:
        load: the checkpoint.
        lacks: the entries that the runner reads with no default, and that the file doesn't have.
        done, length: how far the checkpoint had come, if it says, and where the job ends.
        by_epoch: whether those two count epochs, and not iterations.
        saved_groups, groups: how many parameters each of the optimiser's groups has in the file, and in the job. Each
            is empty if there isn't exactly one optimiser, and `saved_groups` is None if the file has none.
        has_schedulers: whether the job has schedulers that count their own steps, as mmengine's do.
        saved_rates, rates: each group's rate before any scheduler, in the file and in the job. Each is empty if its
            optimiser doesn't keep that.
        saved_schedulers: the numbers in the state of each of the file's schedulers, by name.
        added_later: the file's tensors that the model had no place for as it resumed, and has at the first step.
    """

    load: Load
    lacks: Sequence[str]
    done: int | None
    length: int | None
    by_epoch: bool
    saved_groups: Sequence[int] | None
    groups: Sequence[int]
    has_schedulers: bool
    saved_rates: Sequence[float] = ()
    rates: Sequence[float] = ()
    saved_schedulers: Sequence[Mapping[str, Sequence[float]]] = ()
    added_later: Sequence[str] = ()


@dataclass(frozen=True)
class ResumeTurnedOff(Observation):
    """The config asks to resume, and the script overwrote that.

    Attributes:
        key: `resume` or `auto_resume`.
        latest: the file that marks the last checkpoint in the work directory, if there is one.
    """

    key: str
    latest: str | None

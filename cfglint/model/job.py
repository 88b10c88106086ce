"""The job that a config describes, in terms that hold for every framework. Rules ask their questions of this."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Iterator, Literal, Mapping, NamedTuple, TypeVar

from ..guest.paths import map_path
from ..results import KeyPath, ScriptOrigin, SkipKind

if TYPE_CHECKING:
    from ..config.node import Node
    from ..guest.protocol import Observation
    from ..source.definition import Definition
    from .description import Description
    from .facts import Facts
    from .images import Images
    from .labels import Labels
    from .planner import Labeller
    from .semantic_maps import SemanticMaps
    from .sources import Source

Seen = TypeVar("Seen")
Task = Literal["detection", "segmentation", "classification", "other"]


@dataclass(frozen=True)
class Framework:
    """
    Attributes:
        name: the package, such as "mmdet".
        era: 1 for mmdet of 2019, 2 for the mmcv 1.x generation, 3 for the mmengine one; 0 for bare data.
        description: its conventions, by subject.
        version: that of the source that was read.
        installed: False when the catalogue stood in, or there was no source at all.
    """

    name: str
    era: int
    description: Description = field(repr=False, compare=False)
    version: str | None = None
    installed: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


@dataclass(frozen=True)
class Script:
    """The program that trains the config.

    Attributes:
        file: its path.
        origin: whether the user or the job's command named it, it was found in the project, or the framework has it.
        module_path: the folders that it finds its modules in, ahead of the interpreter's own. Its own folder is first.
        later_path: those that it appends to `sys.path`.
        imports: the project's modules that it imports itself.
        edits: the config's keys that it may change, and that the framework's own script doesn't. A step of "*"
            stands for any key or position.
    """

    file: str
    origin: ScriptOrigin
    module_path: tuple[str, ...] = ()
    later_path: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    edits: tuple[KeyPath, ...] = ()


class Gap(NamedTuple):
    """Something of a job that can't be checked, and why. The report lists it as skipped."""

    what: str
    why: str
    kind: SkipKind = "partial"


@dataclass(frozen=True)
class Classes:
    """
    Attributes:
        names: None if only the data or the running job can tell.
        node: where the config gives them, or would.
        owner: the class whose built-in list is in force; None if the config gives them.
        things: how many of a panoptic dataset's names are things.
        built_in: the class's own list, where `names` selects from it and the labels are renumbered, as in mmseg.
    """

    names: tuple[str, ...] | None
    node: Node
    owner: Definition | None = None
    things: int | None = None
    built_in: tuple[str, ...] | None = None

    @property
    def are_stock(self) -> bool:
        """Whether the names are a release's own, and not the config's, the project's, or edited into a checkout."""
        return bool(self.owner and self.owner.is_upstream and {"METAINFO", "CLASSES"}.isdisjoint(self.owner.changes))


@dataclass(frozen=True)
class Records:
    """What is known, beside its facts, of a dataset whose records the dry run read from the real object.

    Attributes:
        label_map, reduces_zero: what the records tell the loader of masks.
        doubt: the code that may read them otherwise than the framework does, in words; None if there is none.
    """

    label_map: Mapping[int, int]
    reduces_zero: bool
    doubt: str | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """One dataset that reads files, inside any wrappers.

    Attributes:
        split: the name of its split.
        node, wrappers: its dict, and those of its wrappers, outermost first.
        classes: the names that it has before any file is read.
        pipeline: its transforms and then its wrappers', in order, with nested ones spliced in after their parent.
        source: what to read; None if cfglint has no reader. It then has `records`, or `Job.skipped` says why not.
        source_node: the key that names `source.path`.
        image_folder: what the facts' image names are joined to; None if the images can't be checked.
        image_node: the key that names that folder.
        semantic_maps: those that its pipeline loads for a detector; None if it loads none, or they can't be told.
        records: set if its facts are the records of the object that the job builds.
        is_observed: whether a dry run, now or earlier, has told what it can of that object.
        facts, labels, images: None until the data is read, and whenever it isn't.
    """

    split: str
    node: Node
    classes: Classes
    wrappers: tuple[Node, ...] = ()
    pipeline: tuple[Node, ...] = ()
    source: Source | None = None
    source_node: Node | None = None
    image_folder: str | None = None
    image_node: Node | None = None
    labeller: Labeller | None = field(default=None, repr=False)
    facts: Facts | None = field(default=None, repr=False)
    labels: Labels | None = field(default=None, repr=False)
    images: Images | None = field(default=None, repr=False)
    records: Records | None = None
    is_observed: bool = False
    semantic_maps: SemanticMaps | None = None

    @property
    def needs_observing(self) -> bool:
        """Whether only its real object can tell its records or its class names, and hasn't yet."""
        lacks_names = self.classes.names is None and not self.node.is_stock
        return not self.is_observed and (self.source is None or lacks_names)

    @property
    def reader(self) -> str | None:
        """The name of its source's reader, "records" if it has those, or else None."""
        if self.source is not None:
            return self.source.reader
        return "records" if self.records else None

    def image_path(self, sample: int) -> str:
        """The path of a sample's image."""
        assert self.facts
        return os.path.join(self.image_folder or "", self.facts.images[sample])

    def sample_file(self, sample: int) -> str:
        """The file to name for a sample: its own annotation file where it has one, else its image."""
        return self.facts.files[sample] if self.facts and self.facts.files else self.image_path(sample)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A metric.

    Attributes:
        split, node: the name of its split, and its dict.
        source, source_node, facts, labels: as for `Dataset`, where it reads annotations of its own.
    """

    split: str
    node: Node
    source: Source | None = None
    source_node: Node | None = None
    labeller: Callable[[Facts], Labels] | None = field(default=None, repr=False)
    facts: Facts | None = field(default=None, repr=False)
    labels: Labels | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Split:
    """
    Attributes:
        name: "train", "val" or "test".
        node: its dataloader, or its entry in `data`.
        batch_size: for each GPU.
        datasets, evaluators: those that it builds.
        needed: False if the job runs without it, as training does without the test split.
    """

    name: str
    node: Node
    batch_size: Node
    datasets: tuple[Dataset, ...] = ()
    evaluators: tuple[Evaluator, ...] = ()
    needed: bool = True


@dataclass(frozen=True, eq=False)
class Head:
    """A part of the model that holds a class count.

    Attributes:
        node: its dict.
        count: its `num_classes`, or whatever key stands for that.
        covers: which classes the count must match; None for a head that rightly differs from the dataset.
        background: how much the count adds for a background class that the dataset doesn't list.
        when_larger: what a count above the right one does; None if it only wastes channels.
        when_smaller: what happens to a label past the count; None if it does no harm.
        when_different: what any wrong count does whatever the labels are, as under a hook that checks it.
        copy_of: the head whose count this one repeats, as an assigner or a loss does.
        channels: the length that a `class_weight` must have.
        class_weights: the `class_weight` lists of its losses.
        ignore: the key of the label that it skips.
    """

    node: Node
    count: Node
    covers: Literal["classes", "things", "stuff"] | None = "classes"
    background: int = 0
    when_larger: str | None = None
    when_smaller: str | None = "the classes past its last output can't be learned"
    when_different: str | None = None
    copy_of: Head | None = None
    channels: int | None = None
    class_weights: tuple[Node, ...] = ()
    ignore: Node | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """A job is planned from its config, and then read. Each of those steps returns a new one.

    Attributes:
        file: the config, as it was named.
        config: the merged config's root.
        framework, task: the package that trains it, and what its model predicts.
        script: the program that trains it; None if there is none to be found.
        heads: the parts of the model that hold a class count.
        path_map: the prefixes that `--path-map` replaces.
        splits: those that the config defines. A test split that only repeats the validation one is left out.
        gpus: how many the job will use, if that is known.
        only_tests: True under `--checkpoint` or `tools/test.py`. Its only split is then the test one.
        reads_data: False under `--no-data`, when no rule may look at the disk.
        observations: what the dry run saw, in order; none before it has run.
        gaps: what planning and reading could not check.
    """

    file: str
    config: Node
    framework: Framework
    task: Task = "other"
    splits: tuple[Split, ...] = ()
    heads: tuple[Head, ...] = ()
    gpus: int | None = None
    reads_data: bool = True
    path_map: Mapping[str, str] = field(default_factory=dict)
    gaps: tuple[Gap, ...] = ()
    script: Script | None = None
    only_tests: bool = False
    observations: tuple[Observation, ...] = field(default=(), repr=False)
    _later_gaps: list[Gap] = field(default_factory=list, repr=False)

    def local_path(self, path: str) -> str:
        """Where a path that the job will use is now, by `--path-map`."""
        return map_path(path, self.path_map)

    def split(self, name: str) -> Split | None:
        """The split of this name, or None."""
        return next((split for split in self.splits if split.name == name), None)

    @property
    def datasets(self) -> list[Dataset]:
        """Those of every split, training first."""
        return [dataset for split in self.splits for dataset in split.datasets]

    @property
    def evaluators(self) -> list[Evaluator]:
        """Those of every split."""
        return [evaluator for split in self.splits for evaluator in split.evaluators]

    def labelled(self) -> Iterator[tuple[Dataset, Facts, Labels]]:
        """Each dataset whose labels are known."""
        return ((data, data.facts, data.labels) for data in self.datasets if data.facts and data.labels)

    def observed(self, kind: type[Seen]) -> list[Seen]:
        """The observations of this kind, in order."""
        return [observation for observation in self.observations if isinstance(observation, kind)]

    def skip(self, what: str, why: str, kind: SkipKind = "partial") -> None:
        """Record a gap that a check has met, for the report."""
        self._later_gaps.append(Gap(what, why, kind))

    @property
    def all_gaps(self) -> list[Gap]:
        """Those of planning, of reading and of the checks so far, each once."""
        return list(dict.fromkeys([*self.gaps, *self._later_gaps]))

    @property
    def skipped(self) -> list[tuple[str, str]]:
        """What could not be checked, and why."""
        return [(gap.what, gap.why) for gap in self.all_gaps]

    @property
    def preprocessor(self) -> Node:
        """The model's data preprocessor, or the top-level one where the model has none."""
        own = self.config["model"]["data_preprocessor"]
        return own if own.written else self.config["data_preprocessor"]

"""The questions that a framework answers about a config, and the answers from which a `Job` is made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable, NamedTuple, Sequence

from ..config.node import Node
from .facts import Facts
from .job import Classes, Dataset, Evaluator, Gap, Head, Job, Split, Task
from .labels import Labels
from .semantic_maps import SemanticMaps
from .sources import Source


class SplitKeys(NamedTuple):
    """Where a config keeps one split. `datasets` holds a dataset, a wrapper or a list of them."""

    node: Node
    batch_size: Node
    datasets: Node
    evaluators: Sequence[Node]


class Labelled(NamedTuple):
    """What a dataset makes of its facts. `things` is set where the files tell how many classes are things."""

    labels: Labels
    gaps: Sequence[Gap] = ()
    things: int | None = None


Labeller = Callable[[Job, Dataset, Facts], Labelled]


class Files(NamedTuple):
    """What a dataset reads. The fields are those of `Dataset`, and `gaps` explains any that are absent."""

    source: Source | None = None
    source_node: Node | None = None
    image_folder: str | None = None
    image_node: Node | None = None
    labeller: Labeller | None = None
    gaps: Sequence[Gap] = ()
    semantic_maps: SemanticMaps | None = None

    @classmethod
    def unknown(cls, dataset: Node, why: str) -> Files:
        """The answer for a dataset that cfglint can't read."""
        return cls(gaps=[Gap(f"the data of {dataset.key}", why)])


@dataclass(frozen=True)
class Planner:
    """The functions are asked in this order, and each gets the job with the answers so far.

    Attributes:
        split: the keys of the split of this name; None if the config has no such split.
        classes: the class names of the dataset at this node.
        obstacle: why the job's labels can't be followed at all, if they can't. Nothing further is asked then.
        task: what the model learns.
        heads: the parts of the model that hold a class count, each judged by itself.
        link_heads: those heads and any that plugins describe, with the parts that must repeat their counts.
        files: what a dataset reads: one answer, or one for each entry where it is given lists of paths.
        evaluator: the evaluator with the annotations that it reads for itself, or why those can't be checked.
        record_labels: what a pipeline makes of the records of a dataset object; None if that isn't known.
        background: how much a class count adds for a background class that the dataset doesn't list.
        datasets_load_images: whether a dataset that has no pipeline decodes its images itself, with OpenCV.
    """

    split: Callable[[Node, str], SplitKeys | None]
    classes: Callable[[Job, Node], Classes]
    obstacle: Callable[[Job], str | None] = lambda job: None
    task: Callable[[Job], Task] = lambda job: "other"
    heads: Callable[[Job], Iterable[Head | Gap]] = lambda job: ()
    link_heads: Callable[[Job, Sequence[Head]], Iterable[Head]] = lambda job, heads: heads
    files: Callable[[Job, Dataset], Iterable[Files]] = lambda job, dataset: [Files()]
    evaluator: Callable[[Job, Split, Evaluator], Evaluator | Gap] = lambda job, split, evaluator: evaluator
    record_labels: Labeller | None = None
    background: int = 0
    datasets_load_images: bool = False

"""How a framework names its classes and numbers its labels."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, Mapping


@dataclass(frozen=True)
class IgnoreKey:
    """The `key` that holds the label that a class skips. `unless` is a setting and the value that turns this off."""

    key: str = "ignore_index"
    unless: tuple[str, object] | None = None


@dataclass(frozen=True)
class MultiLabel:
    """The classes of a classifier that take one label for each image, and those that give or take several.

    Attributes:
        single_label_heads, single_label_metrics: those that raise on any other number of labels.
        metrics, datasets: those that take several, and those that always give several.
        head: the head to advise for several.
        task_head, task_metric: the classes that hold a head, and a list of metrics, for each of several tasks.
        topk_metrics: the metrics whose `topk` can't exceed a task's class count.
    """

    single_label_heads: tuple[str, ...] = ()
    single_label_metrics: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    head: str = ""
    task_head: str = ""
    task_metric: str = ""
    topk_metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelsConventions:
    """
    Attributes:
        metainfo: the key of the dict in which a dataset takes its classes and palette; None if they are arguments.
        noun, plural: what a finding calls the things that a head counts.
        takes_classes: whether a config can give a dataset its classes at all.
        set_by_flags: whether the class count and the void label come from the command line, and not from a config.
        background: whether the heads have "added" it to the classes, or it is "listed" among them; None if neither.
        selects_by_name: whether a dataset keeps the annotations whose name is among its classes, and no others.
        scores_each_name: whether evaluation has a row for each listed class, and so for no other label.
        keep_every_category: the datasets that don't select by name after all.
        refuse_unlisted_names: the datasets that raise on an annotation whose name isn't listed.
        need_names: the datasets that drop every annotation when the list is empty.
        match_substrings: the datasets that, given a string for the list, keep each name that is part of it.
        numbered_formats: the readers whose files give each label as its number.
        palette: whether it must "match" the classes in length, or only "cover" them; None if it needn't.
        checks_palette: whether a dataset refuses a wrong palette when it is built, and not only when it draws.
        plain_dataset: the dataset class that has no classes of its own, and leaves a mask's values as they are.
        loader_reduces_zero: whether training obeys the loader's `reduce_zero_label`, and not the dataset's.
        ignoring_losses, ignoring_transforms, ignoring_metrics: the classes that have their own ignored label.
        semantic_loss: the key of the loss of a detector's semantic head; None if there is no such head.
        semantic_entropy: the class of that loss which raises on a label that it doesn't ignore.
        open_vocabulary_heads: the heads whose configs may be meant only for scoring, on classes that they never saw.
        multi_label: see its class.
    """

    metainfo: str | None = None
    noun: str = "class"
    plural: str = "classes"
    takes_classes: bool = True
    set_by_flags: bool = False
    background: Literal["added", "listed"] | None = None
    selects_by_name: bool = False
    scores_each_name: bool = False
    keep_every_category: tuple[str, ...] = ()
    refuse_unlisted_names: tuple[str, ...] = ()
    need_names: tuple[str, ...] = ()
    match_substrings: tuple[str, ...] = ()
    numbered_formats: tuple[str, ...] = ()
    palette: Literal["match", "cover"] | None = None
    checks_palette: bool = False
    plain_dataset: str = ""
    loader_reduces_zero: bool = False
    ignoring_losses: Mapping[str, IgnoreKey] = field(default_factory=dict)
    ignoring_transforms: Mapping[str, IgnoreKey] = field(default_factory=dict)
    ignoring_metrics: Mapping[str, IgnoreKey] = field(default_factory=dict)
    semantic_loss: str | None = None
    semantic_entropy: str = ""
    open_vocabulary_heads: tuple[str, ...] = ()
    multi_label: MultiLabel = MultiLabel()

    def spell_classes(self, names: str) -> str:
        """The setting that gives a dataset these names, as a config writes it."""
        return f"{self.metainfo}=dict(classes={names})" if self.metainfo else f"classes={names}"

"""How a framework validates and scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Iterable, Literal, Mapping

if TYPE_CHECKING:
    from ...config.node import Node


@dataclass(frozen=True)
class TopK:
    """A `topk` that is really used: its key, the types that it may have, and its `default` if the key has none."""

    key: Node
    types: tuple[type, ...]
    default: tuple[int, ...] = ()


@dataclass(frozen=True)
class Metric:
    """What the scoring method of one stock class does. Each function takes the evaluator's settings.

    Attributes:
        compares: the kind of prediction that it scores.
        names: the scores that `names_key` may ask for; empty if they aren't known.
        takes_one: whether it gives only one of those at a time.
        reports: the keys of its result, without a prefix; None if they aren't known.
        coco_items: what `metric_items` may hold, if it runs pycocotools' evaluation.
        recalls: the names that ask for the recall of proposals, each with another score that includes recall.
        voc_years: the folder names under which it lists its scores by VOC's own classes.
        nested_options: the options that it takes only inside `metric_options`.
        topk: the `topk` that it uses, if any.
        makes_one_hot: whether it turns labels into vectors, which raises for one out of range.
        most_of_a_class: how many detections of one class in an image its main score counts; None if it counts all.
    """

    compares: Literal["objects", "pixels", "labels"]
    names: tuple[str, ...] = ()
    names_key: str = "metric"
    takes_one: bool = False
    reports: Callable[[Node], list[str] | None] = lambda settings: None
    coco_items: tuple[str, ...] = ()
    recalls: Mapping[str, str] = field(default_factory=dict)
    voc_years: tuple[str, ...] = ()
    nested_options: tuple[str, ...] = ()
    topk: Callable[[Node], TopK | None] = lambda settings: None
    makes_one_hot: Callable[[Node], bool] = lambda settings: False
    most_of_a_class: Callable[[Node], int | None] = lambda settings: None


@dataclass(frozen=True)
class ScoreSetting:
    """A key that names a validation score, and whether a wrong name `is_fatal` to the job."""

    key: Node
    is_fatal: bool = True


@dataclass(frozen=True)
class FaultyLine:
    """The `pattern` of a line with a bug, and the file that may hold it, from its package's folder."""

    file: str
    pattern: str


@dataclass(frozen=True)
class EvaluationConventions:
    """
    Attributes:
        scoring_method: the method that computes the scores.
        datasets_score: whether that is the dataset's method, and not that of a metric with a prefix of its own.
        metrics: by the package and class that define that method, as in "mmdet.CocoMetric".
        score_settings: a function of the config's root.
        ranked_words: the words in a score's name from which `save_best` infers its rule; empty if they aren't known.
        unjoinable_datasets: those that can't be scored as one under `separate_eval=False`.
        classifying_detectors: those whose predictions, being parted by class, the `recalls` of a metric can't take.
        classless_datasets: the mask datasets that have no classes of their own.
        unpredicting_models: the classes whose `forward` trains and can't predict.
        accuracy_topk_types: the types that a head's `topk` may have under `cal_acc`.
        multi_label_topk_types: those of a multi-label head's; empty if it has none.
        heads_without_loss_cls: the heads that never set the attribute that `reads_loss_cls` reads.
        ragged_recall: the line that makes one array of lists of different lengths.
    """

    scoring_method: str = ""
    datasets_score: bool = False
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    score_settings: Callable[[Node], Iterable[ScoreSetting]] = lambda config: ()
    ranked_words: tuple[str, ...] = ()
    unjoinable_datasets: tuple[str, ...] = ()
    classifying_detectors: tuple[str, ...] = ()
    classless_datasets: tuple[str, ...] = ()
    unpredicting_models: tuple[str, ...] = ()
    accuracy_topk_types: tuple[type, ...] = ()
    multi_label_topk_types: tuple[type, ...] = ()
    heads_without_loss_cls: tuple[str, ...] = ()
    reads_loss_cls: FaultyLine | None = None
    ragged_recall: FaultyLine | None = None

"""Pairs each evaluator with the class that computes its scores, and with what is known of that class."""

from __future__ import annotations

from dataclasses import dataclass

from ..config.node import Node
from ..frameworks.builder import description_of
from ..model.conventions.evaluation import Metric
from ..model.job import Dataset, Evaluator, Job, Split
from ..source.definition import Definition


@dataclass(frozen=True)
class Scorer:
    """
    Attributes:
        settings: the evaluator's dict.
        part: the evaluator, or the dataset if that has the scoring method.
        owner: the stock class that defines that method.
        metric: what it does.
    """

    split: Split
    settings: Node
    part: Dataset | Evaluator
    owner: Definition
    metric: Metric

    @property
    def has_stock_settings(self) -> bool:
        """Whether the settings reach the method as they are written: no constructor of the project's is between."""
        return self.settings != self.part.node or self.settings.is_upstream


def scorers_of(job: Job, *splits: Split) -> list[Scorer]:
    """The scorers of these splits, or else of all. One that cfglint doesn't know is left out."""
    found = [_scorer(job, split, evaluator) for split in splits or job.splits for evaluator in split.evaluators]
    return [scorer for scorer in found if scorer is not None]


def _scorer(job: Job, split: Split, evaluator: Evaluator) -> Scorer | None:
    """A metric is looked up under its own package, since a config may borrow another framework's."""
    conventions = job.framework.description.evaluation
    part = next(iter(split.datasets), None) if conventions.datasets_score else evaluator
    if part is None or part.node.definition is None:
        return None
    owner = part.node.definition.owner(conventions.scoring_method)
    if owner is None or not owner.is_upstream:
        return None
    metric = description_of(owner.package, job.framework.era).evaluation.metrics.get(f"{owner.package}.{owner.name}")
    return Scorer(split, evaluator.node, part, owner, metric) if metric else None

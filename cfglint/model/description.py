"""What cfglint knows of one framework in one generation."""

from __future__ import annotations

from dataclasses import dataclass

from .conventions.config import ConfigConventions
from .conventions.data import DataConventions
from .conventions.evaluation import EvaluationConventions
from .conventions.labels import LabelsConventions
from .conventions.network import NetworkConventions
from .conventions.pipeline import PipelineConventions
from .planner import Planner


@dataclass(frozen=True)
class Description:
    """A framework's conventions, by subject. A rule asks these for a fact, and doesn't test the generation.

    Attributes:
        planner: turns the framework's configs into jobs.
        config, data, labels, pipeline, network, evaluation: the conventions of each subject.
    """

    planner: Planner
    config: ConfigConventions
    data: DataConventions
    labels: LabelsConventions
    pipeline: PipelineConventions
    network: NetworkConventions
    evaluation: EvaluationConventions

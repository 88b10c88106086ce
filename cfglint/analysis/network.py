"""Follows a model's features from its backbone to its heads, by what each framework declares of its parts."""

from __future__ import annotations

from ..config.node import Node
from ..frameworks.builder import description_of
from ..model.conventions.features import FeatureConventions
from ..model.features import Features, Joint, Network
from ..model.job import Job


def network_of(job: Job) -> Network:
    """What is known of the features of the job's model.

    An unknown backbone or neck leaves only its own output unknown: a pyramid after it still has its `out_channels`.
    """
    model, conventions = job.config["model"], job.framework.description.network.features
    if not model.is_upstream or not model.is_a(*conventions.models):
        return Network()
    features, joints = _backbone_output(job, model["backbone"]), []
    for node in _necks(model):
        neck = _declarations(job, node).necks.get(node.class_name)
        taken = neck.takes(node, features) if neck and features else None
        if features and taken:
            joints.append(Joint(features, taken))
        features = neck.gives(node, features) if neck else None
    if features:
        joints += [Joint(features, taken) for taken in conventions.head_intakes(model, features)]
    return Network(features, tuple(joints), tuple(conventions.stride_lists(model)))


def _backbone_output(job: Job, node: Node) -> Features | None:
    gives = _declarations(job, node).backbones.get(node.class_name)
    return gives(node) if gives else None


def _necks(model: Node) -> list[Node]:
    """The necks in the order in which they run."""
    neck = model["neck"]
    if neck.value is None:
        return []
    return list(neck) if isinstance(neck.value, list) else [neck]


def _declarations(job: Job, part: Node) -> FeatureConventions:
    """Those of the package that the part comes from, since a model may borrow parts from other frameworks."""
    package = part.definition.package if part.definition else job.framework.name
    return description_of(package, job.framework.era).network.features

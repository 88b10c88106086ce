"""What the backbones, necks and heads of mmpretrain and mmcls take and give."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Iterator, TypeVar

from ...config.node import Node
from ...model.conventions.features import FeatureConventions, Neck
from ...model.features import Features, Intake, Widths
from ..features import mobilenet_v2, of_package, one_width, resnet, takes_each_level

T = TypeVar("T")
LINEAR_HEADS = ("LinearClsHead", "MultiLabelLinearClsHead", "StackedLinearClsHead", "ArcFaceClsHead")
LAST_LEVEL = (-1,)


def _takes_any(neck: Node, given: Features) -> None:
    """Pooling has no layer that is built for a width."""


def _pooling_gives(neck: Node, given: Features | None) -> Features | None:
    if given is None or neck["dim"].value not in (2, None):
        return None
    return replace(given, strides=None, is_pooled=True)


def _linear_takes(neck: Node, given: Features) -> Intake | None:
    """None where it flattens a map, whose size then counts too."""
    key = neck["in_channels"]
    is_vector = given.is_pooled or neck["gap_dim"].value == 2
    return Intake(Widths(neck, key, (key.value,)), LAST_LEVEL) if key.get(int) and is_vector else None


def _linear_gives(neck: Node, given: Features | None) -> Features | None:
    features = one_width(neck, neck, levels=1)
    return replace(features, is_pooled=True) if features else None


def _fusion_gives(neck: Node, given: Features | None) -> Features | None:
    return one_width(neck, neck, levels=1)


def _head_intakes(model: Node, given: Features) -> Iterator[Intake]:
    head = model["head"]
    key = head["in_channels"]
    if head.is_upstream and head.is_a(*LINEAR_HEADS) and key.get(int) is not None:
        yield Intake(Widths(head, key, (key.value,)), LAST_LEVEL, needs_vectors=True)


def _in_both_packages(names: str, declaration: T) -> dict[str, T]:
    return {**of_package("mmpretrain", names, declaration), **of_package("mmcls", names, declaration)}


FEATURES = FeatureConventions(
    models=("ImageClassifier",),
    backbones={
        **_in_both_packages("ResNet ResNetV1c ResNetV1d ResNeXt SEResNet SEResNeXt", resnet),
        **_in_both_packages("MobileNetV2", mobilenet_v2),
        **_in_both_packages("ResNet_CIFAR", partial(resnet, stem_stride=1)),
    },
    necks={
        **_in_both_packages("GlobalAveragePooling GeneralizedMeanPooling", Neck(_takes_any, _pooling_gives)),
        **_in_both_packages("HRFuseScales", Neck(takes_each_level, _fusion_gives)),
        "mmpretrain.LinearNeck": Neck(_linear_takes, _linear_gives),
    },
    head_intakes=_head_intakes,
    pooling_neck="GlobalAveragePooling",
)

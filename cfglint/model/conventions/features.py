"""What a framework's backbones, necks and heads take and give."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Iterable, Mapping

if TYPE_CHECKING:
    from ...config.node import Node
    from ..features import Features, Intake, StrideList


@dataclass(frozen=True)
class Neck:
    """Two functions of a neck's dict and of the features that reach it. Each returns None if it can't tell."""

    takes: Callable[[Node, Features], Intake | None]
    gives: Callable[[Node, Features | None], Features | None]


@dataclass(frozen=True)
class FeatureConventions:
    """The tables go by package and class, as in "mmdet.FPN", and don't hold for a derived class.

    Attributes:
        models: the base classes of the models that run `backbone`, then `neck`, then their heads.
        backbones: for each class, a function of its dict that returns what it gives, or None if it can't tell.
        head_intakes: a function of the model and of the features that reach its heads.
        stride_lists: a function of the model.
        pooling_neck: the neck to advise where a linear head gets a map.
    """

    models: tuple[str, ...] = ()
    backbones: Mapping[str, Callable[[Node], Features | None]] = field(default_factory=dict)
    necks: Mapping[str, Neck] = field(default_factory=dict)
    head_intakes: Callable[[Node, Features], Iterable[Intake]] = lambda model, features: ()
    stride_lists: Callable[[Node], Iterable[StrideList]] = lambda model: ()
    pooling_neck: str | None = None

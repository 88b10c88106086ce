"""The network conventions of mmpretrain and mmcls."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ...config.node import Node
from ...model.conventions.losses import ClassLosses
from ...model.conventions.network import NetworkConventions
from .features import FEATURES


def _has_no_augment(augments: Sequence[Node]) -> bool:
    """Mixing makes floats, and mmpretrain mixes every batch."""
    return not augments


def _leaves_batches_unmixed(augments: Sequence[Node]) -> bool:
    """mmcls fills what the probabilities leave with `Identity`, which doesn't mix."""
    shares = [augment["prob"].get(float) for augment in augments if augment.type != "Identity"]
    return None not in shares and sum(filter(None, shares)) < 1


LOSSES = ClassLosses(
    single_label_heads=("ClsHead",),
    multi_label_heads=("MultiLabelClsHead",),
    without_accuracy=("ArcFaceClsHead",),
    entropy=("CrossEntropyLoss",),
    smoothing=("LabelSmoothLoss",),
    numbers_only=("SeesawLoss",),
    multi_label_heads_encode=True,
    one_hot_advice="give data_preprocessor to_onehot=True and num_classes",
    leaves_integers=_has_no_augment,
)
MMPRETRAIN_1 = NetworkConventions(features=FEATURES, class_losses=LOSSES)
MMCLS_0 = NetworkConventions(
    features=FEATURES,
    class_losses=replace(
        LOSSES,
        multi_label_heads_encode=False,
        one_hot_advice="add a batch augment",
        leaves_integers=_leaves_batches_unmixed,
    ),
)

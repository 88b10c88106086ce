"""The network conventions of mmseg."""

from __future__ import annotations

from dataclasses import replace

from ...config.node import Node
from ...model.conventions.network import NetworkConventions, StageConventions
from .features import FEATURES
from .losses import CLASS_WEIGHT_BUGS, LOSSES

ALWAYS_POOL = (
    *("ASPPHead", "DepthwiseSeparableASPPHead", "APCHead"),
    *("BiSeNetV1", "BiSeNetV2", "STDCContextPathNet", "ResNeSt", "DDRNet", "PIDNet"),
)
POOL_BY_SCALE = ("PSPHead", "UPerHead", "ICNet", "FastSCNN")


def _normalises_one_pixel(part: Node) -> bool:
    if part.type in POOL_BY_SCALE:
        return 1 in [scale.value for scale in part["pool_scales"]]
    return part.type in ALWAYS_POOL


MMSEG_0 = NetworkConventions(
    features=FEATURES,
    stages=StageConventions(
        segmenters=("EncoderDecoder",),
        staged_segmenter="CascadeEncoderDecoder",
        refining_heads=("BaseCascadeDecodeHead",),
    ),
    pixel_losses=LOSSES,
    normalises_one_pixel=_normalises_one_pixel,
)
MMSEG_1 = replace(MMSEG_0, pixel_losses=replace(LOSSES, class_weight_bugs=CLASS_WEIGHT_BUGS))

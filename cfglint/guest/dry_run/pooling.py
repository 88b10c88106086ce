"""Gives a segmenter's backbone a smaller image, whose sides divide as those of the one that it was given.

The pipeline, the labels and the loss keep their sizes, since every stock head resizes its output to those.
"""

from __future__ import annotations

import sys
from typing import Any, Callable

import torch

from ..stack import origin

BACKBONES = {
    *("UNet", "HRNet", "ERFNet", "CGNet", "FastSCNN", "ICNet", "BiSeNetV1", "BiSeNetV2", "STDCContextPathNet"),
    *("DDRNet", "PIDNet"),
}
LARGEST_STRIDE = 128
SMALLEST_POOLED = 256 * 512


def pooled_side(side: int, divisor: int) -> int:
    """The least that has the side's remainder by every stride, and is no less than its share."""
    spare = max(side - max(side // divisor, LARGEST_STRIDE), 0)
    return side - spare // LARGEST_STRIDE * LARGEST_STRIDE


def _is_stock(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return kind.__module__.partition(".")[0] in ("torch", "mmengine", "mmcv", "mmseg") and origin(file) != "project"


def pool_images(model: Any, divisor: int, takes_any_size: bool, announce: Callable[[str], None]) -> None:
    """For the rest of the process. The model holds nothing of this, since a hook may copy or pickle it."""
    if type(model).__name__ not in ("EncoderDecoder", "CascadeEncoderDecoder"):
        return
    if not all(map(_is_stock, {type(module) for module in model.modules()})):
        return
    if divisor < 2 or not (takes_any_size or type(model.backbone).__name__ in BACKBONES):
        return
    extract = type(model).extract_feat

    def extract_from_pooled(segmenter: Any, images: Any) -> Any:
        if isinstance(images, torch.Tensor) and images.dim() == 4 and images.shape[2:].numel() >= SMALLEST_POOLED:
            announce("the backbone got smaller images, whose sides divide as before")
            sides = [pooled_side(side, divisor) for side in images.shape[2:]]
            images = torch.nn.functional.adaptive_avg_pool2d(images, sides)
        return extract(segmenter, images)

    type(model).extract_feat = extract_from_pooled

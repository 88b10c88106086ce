"""The pipeline conventions of mmseg."""

from ..generations.pipeline import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

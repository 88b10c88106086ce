"""The config conventions of mmseg."""

from ..generations.config import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

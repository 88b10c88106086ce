"""The data conventions of mmseg."""

from ..generations.data import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

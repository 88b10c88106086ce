"""The config conventions of mmpretrain and mmcls."""

from ..generations.config import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

"""The data conventions of mmpretrain and mmcls."""

from ..generations.data import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

"""The network conventions of mmpretrain and mmcls."""

from ..generations.network import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

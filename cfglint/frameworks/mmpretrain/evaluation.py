"""The evaluation conventions of mmpretrain and mmcls."""

from ..generations.evaluation import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

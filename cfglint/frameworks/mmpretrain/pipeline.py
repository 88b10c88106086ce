"""The pipeline conventions of mmpretrain and mmcls."""

from ..generations.pipeline import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

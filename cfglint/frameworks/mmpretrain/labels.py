"""The labels conventions of mmpretrain and mmcls."""

from ..generations.labels import MMCV, MMENGINE

MMPRETRAIN_1 = MMENGINE
MMCLS_0 = MMCV

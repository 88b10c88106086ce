"""The evaluation conventions of mmseg."""

from ..generations.evaluation import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

"""The evaluation conventions of mmdet and mmyolo."""

from ..generations.evaluation import MMCV, MMENGINE

MMDET_3 = MMENGINE
MMDET_2 = MMCV
MMDET_1 = MMCV

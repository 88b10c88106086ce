"""The pipeline conventions of mmdet and mmyolo."""

from ..generations.pipeline import MMCV, MMENGINE

MMDET_3 = MMENGINE
MMDET_2 = MMCV
MMDET_1 = MMCV

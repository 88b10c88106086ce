"""The network conventions of mmseg."""

from ..generations.network import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

"""The labels conventions of mmseg."""

from ..generations.labels import MMCV, MMENGINE

MMSEG_1 = MMENGINE
MMSEG_0 = MMCV

"""The config conventions of mmseg."""

from dataclasses import replace

from ..generations.config import MMCV, MMENGINE, STRICT_MMCV_DATALOADERS

MMSEG_1 = MMENGINE
MMSEG_0 = replace(MMCV, dataloaders=STRICT_MMCV_DATALOADERS)

"""The config conventions of mmpretrain and mmcls."""

from dataclasses import replace

from ..generations.config import MMCV, MMENGINE, STRICT_MMCV_DATALOADERS

PACKAGE_NAMES = ("mmpretrain", "mmcls")

MMPRETRAIN_1 = replace(MMENGINE, package_names=PACKAGE_NAMES)
MMCLS_0 = replace(MMCV, package_names=PACKAGE_NAMES, dataloaders=STRICT_MMCV_DATALOADERS)

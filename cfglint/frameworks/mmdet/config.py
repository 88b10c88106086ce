"""The config conventions of mmdet and mmyolo."""

from dataclasses import replace

from ..generations.config import MMCV, MMENGINE

MMDET_3 = MMENGINE
MMDET_2 = replace(
    MMCV,
    dataloaders=replace(MMCV.dataloaders, shared="data"),
    schedule=replace(
        MMCV.schedule,
        repeats_epochs="total_epochs",
        val_workflow_fault="'pipeline', cfg.data.train.dataset.get('pipeline')",
    ),
)
MMDET_1 = replace(MMCV, schedule=replace(MMCV.schedule, runner=None))

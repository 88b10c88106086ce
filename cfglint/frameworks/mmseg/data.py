"""The data conventions of mmseg."""

from dataclasses import replace

from ..generations.data import MMCV, MMENGINE

MMSEG_1 = replace(
    MMENGINE,
    has_class_masks=True,
    list_from_image_prefix=("BaseSegDataset",),
    depth_models=("DepthEstimator",),
    mask_metrics=("IoUMetric",),
    wrappers=replace(MMENGINE.wrappers, compare_metainfo=("mmengine.ConcatDataset",)),
)
MMSEG_0 = replace(MMCV, has_class_masks=True)

"""The data conventions of mmdet and mmyolo."""

from dataclasses import replace

from ...model.conventions.data import DetectionData, MaskLoading
from ..generations.data import MMCV, MMENGINE

_EVERY_RELEASE = DetectionData(
    lvis=("LVISV05Dataset", "LVISMetric"),
    xml_datasets=("XMLDataset",),
    voc_datasets=("VOCDataset",),
    voc_constructors=("VOCDataset", "BatchShapePolicyDataset"),
    box_filter_steps=("FilterAnnotations", "YOLOv5RandomAffine"),
    panoptic_loaders=("LoadPanopticAnnotations",),
)
_MASKS_3 = MaskLoading(skips_bad_polygons=True, raises_on_rle=False, draws_at_stated_size=False)
_MASKS_MMYOLO = replace(_MASKS_3, skips_crowds=True, needs_segmentation=False, raises_on_rle=True)

MMDET_3 = replace(
    MMENGINE,
    detection=replace(
        _EVERY_RELEASE,
        unique_ids_switch="ANN_ID_UNIQUE",
        coco_metrics=("CocoMetric",),
        need_image_prefix=("CocoDataset",),
        image_filter="filter_cfg.min_size",
        box_filter="filter_cfg.bbox_min_size",
        box_filter_off=(None,),
        mask_loading=_MASKS_3,
        mask_loading_of={"mmyolo.LoadAnnotations": _MASKS_MMYOLO},
    ),
)
MMDET_2 = replace(
    MMCV,
    data_root_variable="MMDET_DATASETS",
    detection=replace(
        _EVERY_RELEASE,
        parses_on_demand=True,
        asserts_unique_ids=True,
        needs_voc_year=True,
        mask_loading=MaskLoading(skips_crowds=True),
    ),
)
MMDET_1 = replace(
    MMCV,
    detection=replace(
        _EVERY_RELEASE,
        parses_on_demand=True,
        has_no_pipeline=True,
        needs_iscrowd=True,
        needs_known_category=True,
        needs_voc_year=True,
    ),
)

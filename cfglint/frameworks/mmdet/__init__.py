"""mmdetection 3, 2 and 1, the onedl fork, and mmyolo."""

from ..package import MmcvConfig, Package, Sign
from .script import edits_of_mmdet_2

COCO_CLASSES_AND_BACKGROUND = 81


def _is_from_2019(config: MmcvConfig) -> bool:
    if "imgs_per_gpu" not in config.data:
        return False
    model, bbox_head = config.model, config.model.get("bbox_head")
    heads = [head for head in (model.get("rpn_head"), bbox_head) if isinstance(head, dict)]
    has_flat_anchors = any("anchor_strides" in head or "target_means" in head for head in heads)
    counts_background = isinstance(bbox_head, dict) and bbox_head.get("num_classes") == COCO_CLASSES_AND_BACKGROUND
    return "bbox_roi_extractor" in model or has_flat_anchors or (counts_background and "roi_head" not in model)


def _has_detection_data(config: MmcvConfig) -> bool:
    return config.data_mentions("img_prefix", "MultiImageMixDataset")


PACKAGES = (
    Package(
        "mmdet",
        "detection",
        signs=(Sign(1, _is_from_2019), Sign(2, _has_detection_data, is_weak=True)),
        log_marks=("default_scope = 'mmdet'", "mmdet/models", "mmdet/apis", "- mmdet -", "/mmdetection/"),
        script_editors={2: edits_of_mmdet_2},
    ),
    Package("mmyolo", "detection", log_marks=("default_scope = 'mmyolo'", "mmyolo/models")),
)

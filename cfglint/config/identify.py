"""Tells a config's framework and generation from its merged values."""

from __future__ import annotations

from typing import Any

from ..guest.values import Imported

# A config may have a few keys of the other generation, which nothing reads.
MMENGINE_KEYS = {"train_dataloader", "val_dataloader", "val_evaluator", "val_cfg", "default_scope", "optim_wrapper"}
MMCV_KEYS = {"runner", "lr_config", "optimizer_config", "log_config", "checkpoint_config", "workflow"}


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def identify(values: dict[str, Any]) -> tuple[str, int]:
    """The package that trains this config, and its era."""
    model, data = _dict(values.get("model")), _dict(values.get("data"))
    has_old_splits = any(split in data for split in ("train", "val", "test"))
    if not has_old_splits or len(values.keys() & MMENGINE_KEYS) > len(values.keys() & MMCV_KEYS):
        return _scope(values, model), 3
    if "imgs_per_gpu" in data and _is_from_2019(model):
        return "mmdet", 1
    return _old_package(model, data), 2


def _scope(values: dict[str, Any], model: dict[str, Any]) -> str:
    scope, kind = values.get("default_scope"), model.get("type")
    if isinstance(scope, str):
        return scope
    if isinstance(kind, str) and kind.startswith("mm") and ("." in kind or isinstance(kind, Imported)):
        return kind.partition(".")[0]
    return str(model.get("_scope_") or "mmengine")


def _is_from_2019(model: dict[str, Any]) -> bool:
    heads = [_dict(model.get("rpn_head")), _dict(model.get("bbox_head"))]
    has_flat_anchors = any("anchor_strides" in head or "target_means" in head for head in heads)
    is_anchor_free = "roi_head" not in model and _dict(model.get("bbox_head")).get("num_classes") == 81
    return "bbox_roi_extractor" in model or has_flat_anchors or is_anchor_free


def _old_package(model: dict[str, Any], data: dict[str, Any]) -> str:
    spelled = repr(data)
    if "decode_head" in model or "'img_dir'" in spelled:
        return "mmseg"
    if model.get("type") == "ImageClassifier" or (not model and "'data_prefix'" in spelled):
        return "mmcls"
    if str(model.get("type")).startswith(("Rotated", "Oriented")) or "'DOTADataset'" in spelled:
        return "mmrotate"
    if "'data_cfg'" in spelled or "keypoint_head" in model:
        return "mmpose"
    return "mmdet" if "'img_prefix'" in spelled or "'MultiImageMixDataset'" in spelled else "mmcv"

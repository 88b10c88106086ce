"""The pipeline conventions of mmdet and mmyolo."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Iterator

from ...config.node import Node
from ...model.conventions.pipeline import Collate, ModelInputs, Switch, Target
from ...model.effect import Effect
from .. import resizing
from ..effects import names_labels
from ..generations.pipeline import MMCV, MMENGINE
from . import transforms, zooms
from .network import HEADS

LABEL_KEYS = ("gt_bboxes_labels", "gt_labels", "gt_ignore_flags", "instances", "bbox_label", "ann_info")
READ_IMG_SHAPE = ("mmdet.RPNHead", "mmdet.RetinaHead", "mmdet.ATSSHead", "mmdet.GFLHead", "mmdet.RTMDetSepBNHead")


def _targets(label_key: str, mask_key: str) -> tuple[Target, ...]:
    return (
        Target("boxes", "gt_bboxes", "with_bbox", HEADS.predict_boxes, metrics=("mmdet.VOCMetric",)),
        Target("labels", label_key, "with_label", HEADS.predict_boxes, metrics=("mmdet.VOCMetric",)),
        Target(
            "masks",
            "gt_masks",
            "with_mask",
            HEADS.predict_masks,
            other_heads=("BoxInstMaskHead", "mmyolo.RTMDetInsSepBNHead"),
            folder_loaders=("LoadPanopticAnnotations",),
        ),
        Target(
            "semantic maps",
            mask_key,
            "with_seg",
            ("FusedSemanticHead", "PanopticFPNHead"),
            folder_loaders=("LoadAnnotations",),
        ),
    )


def _preprocessing(preprocessor: Node, is_training: bool) -> Effect:
    divisor = preprocessor["pad_size_divisor"].get(int)
    if not preprocessor.is_upstream or not divisor or (is_training and preprocessor["batch_augments"]):
        return Effect(unknown=("size",))
    return Effect("pad", resize=(resizing.padded(divisor=divisor),))


def _fires(hook: Node, max_epochs: Node) -> bool:
    """Returns False if training ends before the hook's epoch, as it does when a long schedule is cut short."""
    epochs = max_epochs.get(int)
    return epochs is None or (hook["switch_epoch"].get(int) or hook["num_last_epochs"].get(int) or 0) < epochs


def _switches(config: Node) -> Iterator[Switch]:
    max_epochs = config["train_cfg"]["max_epochs"]
    for hook in config["custom_hooks"].each():
        if hook.is_a("mmdet.YOLOXModeSwitchHook"):
            yield Switch(hook, wrapper=transforms.MIXING_WRAPPER)
        elif hook.is_a("PipelineSwitchHook") and hook["switch_pipeline"] and _fires(hook, max_epochs):
            yield Switch(hook, pipeline=hook["switch_pipeline"])
        elif hook.is_a("mmyolo.YOLOXModeSwitchHook") and _fires(hook, max_epochs):
            yield Switch(hook, pipeline=hook["new_train_pipeline"])


def _mmcv_switches(config: Node) -> Iterator[Switch]:
    for hook in config["custom_hooks"].each():
        if hook.is_a("mmdet.YOLOXModeSwitchHook") and _fires(hook, config["runner"]["max_epochs"]):
            yield Switch(hook, wrapper=transforms.MIXING_WRAPPER)


_TARGETS = _targets("gt_bboxes_labels", "gt_seg_map")
_MMCV_TARGETS = _targets("gt_labels", "gt_semantic_seg")
_LOAD_ANNOTATIONS = partial(transforms.load_annotations, _TARGETS, needs_image_for_masks=True)
_MMCV_LOAD_ANNOTATIONS = partial(transforms.load_annotations, _MMCV_TARGETS)

MMDET_3 = replace(
    MMENGINE,
    transforms={**transforms.MMDET_3, "LoadAnnotations": _LOAD_ANNOTATIONS},
    zooms=zooms.MMDET_3,
    may_relabel=partial(names_labels, LABEL_KEYS),
    preprocessing=_preprocessing,
    switches=_switches,
    path_datasets=("BaseDetDataset", "CustomDataset"),
    packer="PackDetInputs",
    undoes_only_last_resize=True,
    fill_argument="seg_ignore_label",
    mask_folder=("data_prefix", "seg"),
    targets=_TARGETS,
    inputs=ModelInputs(
        plain_models=("BaseDetector",),
        plain_preprocessors=("DetDataPreprocessor",),
        rgb_backbones=("YOLOXCSPDarknet", "mmyolo.CSPNeXt", "YOLOv7Backbone"),
        doubling_necks=("YOLOXPAFPN", "CSPNeXtPAFPN", "BaseYOLONeck"),
        meta_keys={**dict.fromkeys(READ_IMG_SHAPE, ("img_shape",)), "mmdet.CocoMetric": ("img_id", "ori_shape")},
        proposal_heads=("RPNHead",),
        unpadding_heads=("YOLOv5Head",),
        instance_metrics=("mmdet.CocoMetric",),
        collates=(
            Collate("YOLOv5DetDataPreprocessor", "yolov5_collate", stacks=True),
            Collate("PPYOLOEDetDataPreprocessor", "yolov5_collate", flag="use_ms_training", stacks=True),
            Collate("DetDataPreprocessor", "pseudo_collate"),
        ),
    ),
)
MMDET_2 = replace(
    MMCV,
    transforms={**transforms.MMDET_2, "LoadAnnotations": _MMCV_LOAD_ANNOTATIONS},
    zooms=zooms.MMDET_2,
    may_relabel=partial(names_labels, LABEL_KEYS),
    switches=_mmcv_switches,
    path_datasets=("CustomDataset",),
    test_wrapper="MultiScaleFlipAug",
    fill_argument="seg_ignore_label",
    mask_folder=("seg_prefix",),
    targets=_MMCV_TARGETS,
    inputs=ModelInputs(plain_models=("BaseDetector",), box_only_models=("SingleStageDetector",)),
)
MMDET_1 = replace(
    MMDET_2,
    transforms={**transforms.MMDET_1, "LoadAnnotations": _MMCV_LOAD_ANNOTATIONS},
    is_required=False,
    test_wrapper=None,
)

"""Each of these errors is a crash of the real framework, and the configs that they are made from train."""

import json
from typing import NamedTuple

import pytest
from frameworks.detection.bases import (
    CASCADE,
    MASK_HEAD,
    MMDET2,
    MMDET2_TEXT,
    STAGES,
    TRAIN_STEPS,
    VAL_STEPS,
    VOC,
    YOLO,
    with_classes,
)
from oracle import FrameworkError
from support import only


class Fault(NamedTuple):
    config: str
    rule: str
    words: str
    crash: str


def mixing(kind, **arguments):
    """Moves the steps after the loaders into a MultiImageMixDataset, behind one that mixes."""
    return f"""
inner = _base_.train_dataloader.dataset
train_dataloader = dict(dataset=dict(
    _delete_=True, type='MultiImageMixDataset', dataset=dict(inner, pipeline=inner.pipeline[:2]),
    pipeline=[{dict(type=kind, **arguments)}, *inner.pipeline[2:]]))
"""


POLYGONS = "_base_.train_dataloader.dataset.ann_file = 'polygons.json'\n"
YOLO_MASKS = YOLO + POLYGONS + f"{TRAIN_STEPS}[1].with_mask = True\n"
SWITCH = "custom_hooks = [dict(type='YOLOXModeSwitchHook', num_last_epochs=0, new_train_pipeline={})]"
SETTING, AUGMENT = "head-setting-missing", "augmentation-unsupported"
MASKED = CASCADE + MASK_HEAD
OLD_STEPS = "data['train']['pipeline']"
COUNT, SHAPE = "num-classes-mismatch", "feature-shape-mismatch"
MANY = ("disc", "square", "wedge", *map(str, range(18)))
SAVE_BEST = "default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best={!r}))"
FAULTS = {
    "stage": Fault(CASCADE + f"{STAGES}[0].num_classes = 4", COUNT, "num_classes=4", "size of tensor"),
    "seesaw": Fault(CASCADE + f"{STAGES}[0].loss_cls = dict(type='SeesawLoss')", COUNT, "1203", "num_classes == "),
    "small-mask-head": Fault(MASKED + "model['roi_head']['mask_head']['num_classes'] = 2", COUNT, "=2", "IndexError"),
    "hook": Fault(
        VOC + "model = dict(bbox_head=dict(num_classes=4))\ncustom_hooks = [dict(type='NumClassCheckHook')]",
        *(COUNT, "NumClassCheckHook", "does not matches"),
    ),
    "assigner": Fault(YOLO + "_base_.model.train_cfg.assigner.num_classes = 80", COUNT, "Assigner", "Target size"),
    "class-weight": Fault(
        CASCADE + f"{STAGES}[0].loss_cls = dict(type='CrossEntropyLoss', class_weight=[1.0] * 3)",
        *("class-weight-length", "4 channels", "weight tensor"),
    ),
    "spelling": Fault(
        CASCADE + with_classes("disc", "Square", "wedge") + "_base_.model.test_cfg.rcnn.max_per_img = 100",
        "class-not-in-annotations",
        "'square' for",
        "IndexError",
    ),
    "prefix": Fault(
        CASCADE + "_base_.train_dataloader.dataset.data_prefix = dict(img_path='images/')",
        *("image-prefix-missing", "img='images/'", "KeyError: 'img'"),
    ),
    "box-filter": Fault(
        VOC + "_base_.val_dataloader.dataset.filter_cfg = dict(bbox_min_size=0)",
        *("box-filter-in-test-mode", "bbox_min_size=0", "not self.test_mode"),
    ),
    "evaluator": Fault(
        CASCADE + "val_evaluator = dict(ann_file='sample_configs/data/coco/train.json')",
        *("evaluator-other-file", "007.jpg", "do not correspond"),
    ),
    "segm": Fault(
        CASCADE + "val_evaluator = dict(metric='segm')", "metric-unavailable", "only boxes", "not in results"
    ),
    "tuple": Fault(CASCADE + "val_evaluator = dict(metric=('bbox',))", "metric-unavailable", "tuple", "should be one"),
    "limits": Fault(CASCADE + "val_evaluator = dict(proposal_nums=[100])", "metric-unavailable", "three", "IndexError"),
    "voc-table": Fault(
        VOC + with_classes(*MANY) + "model = dict(bbox_head=dict(num_classes=21))",
        *("metric-unavailable", "VOC's 20 names", "IndexError"),
    ),
    "save-best": Fault(VOC + SAVE_BEST.format("mAP"), "metric-key-unknown", "'pascal_voc/mAP'?", "KeyError: 'mAP'"),
    "unranked": Fault(VOC + SAVE_BEST.format("pascal_voc/AP50"), "metric-key-unknown", "rule", "Cannot infer"),
    "no-masks": Fault(MASKED + f"{TRAIN_STEPS}[1].with_mask = False", "targets-not-loaded", "with_mask=True", "masks"),
    "no-truth": Fault(VOC + f"del {VAL_STEPS}[2]", "targets-not-loaded", "VOCMetric needs", "KeyError: 'labels'"),
    "no-instances": Fault(
        CASCADE + "val_evaluator = dict(ann_file=None)", "targets-not-loaded", "ann_file", "instances"
    ),
    "no-image": Fault(VOC + f"del {TRAIN_STEPS}[0]", "pipeline-incomplete", "LoadImageFromFile", "KeyError"),
    "no-packer": Fault(VOC + f"del {TRAIN_STEPS}[3]", "pipeline-incomplete", "PackDetInputs", "inputs"),
    "no-resize": Fault(VOC + f"del {VAL_STEPS}[1]", "pipeline-incomplete", "Resize", "scale_factor"),
    "after-packer": Fault(
        VOC + f"{TRAIN_STEPS}.append(dict(type='Pad', size=(64, 64)))", "pipeline-order", "Pad comes after", "'img'"
    ),
    "mosaic": Fault(VOC + f"{TRAIN_STEPS}.insert(2, dict(type='Mosaic'))", "mixing-unsupported", "wrap", "mix_results"),
    "mode-switch": Fault(
        VOC + "custom_hooks = [dict(type='YOLOXModeSwitchHook', num_last_epochs=1)]",
        *("mixing-unsupported", "VOCDataset", "update_skip_type_keys"),
    ),
    "yolo-mosaic": Fault(
        YOLO + f"{TRAIN_STEPS}.insert(2, dict(type='Mosaic'))", "mixing-unsupported", "pre_transform", "'img'"
    ),
    "collate": Fault(
        YOLO + "train_dataloader = dict(collate_fn=dict(type='pseudo_collate'))",
        *("collate-mismatch", "yolov5_collate", "AssertionError"),
    ),
    "indivisible": Fault(
        YOLO + f"{TRAIN_STEPS}[2].scale = (80, 80)", "image-size-indivisible", "32", "Sizes of tensors"
    ),
    "one-stage": Fault(CASCADE + f"del {STAGES}[1:]", "stage-count-mismatch", "1 entry", "num_stages"),
    "settings": Fault(CASCADE + "del _base_.model.train_cfg.rcnn[2]", "stage-count-mismatch", "rcnn", "IndexError"),
    "depth": Fault(VOC + "model = dict(backbone=dict(depth=50))", SHAPE, "[64, 128]", "channels"),
    "width": Fault(VOC + "model = dict(neck=dict(out_channels=8))", SHAPE, "in_channels=8", "channels"),
    "levels": Fault(VOC + "model = dict(neck=dict(num_outs=3))", SHAPE, "3 levels", "num_levels"),
    "roi-size": Fault(CASCADE + f"{STAGES}[1].roi_feat_size = 5", SHAPE, "roi_feat_size=7", "shapes cannot"),
    "mask-size": Fault(MASKED + "_base_.model.train_cfg.rcnn[0].mask_size = 28", SHAPE, "mask_size=14", "Target size"),
    "softmax-focal": Fault(
        VOC + "_base_.model.bbox_head.loss_cls.use_sigmoid = False",
        "loss-activation-unsupported",
        "FocalLoss",
        "Only sigmoid",
    ),
    "widen": Fault(
        YOLO + "model = dict(neck=dict(widen_factor=0.125))", SHAPE, "head_module.widen_factor=0.125", "channels"
    ),
    "last-stage": Fault(
        YOLO + "model = dict(backbone=dict(last_stage_out_channels=768))", SHAPE, "[256, 512, 768]", "channels"
    ),
    "rounding": Fault(
        YOLO
        + "size = dict(widen_factor=0.07)\nmodel = dict(backbone=size, neck=size, bbox_head=dict(head_module=size))",
        *(SHAPE, "multiple of 8", "channels"),
    ),
    "yolo-levels": Fault(
        YOLO + "_base_.model.bbox_head.head_module.featmap_strides = [8, 16]", SHAPE, "3 levels", "num_levels"
    ),
    "no-train-cfg": Fault(
        YOLO + "model = dict(train_cfg=None)", SETTING, "model.train_cfg", "AttributeError: 'YOLOv8Head'"
    ),
    "no-test-cfg": Fault(CASCADE + "model = dict(test_cfg=None)", SETTING, "builds the model", "attribute 'rpn'"),
    "in-the-head": Fault(
        VOC + "_base_.model.bbox_head.test_cfg = _base_.model.pop('test_cfg')",
        *(SETTING, "move model.bbox_head.test_cfg", "NoneType"),
    ),
    "old-spelling": Fault(
        CASCADE + "proposals = _base_.model.train_cfg.rpn_proposal\nproposals.max_num = proposals.pop('max_per_img')",
        *(SETTING, "'max_num' is an older", "max_per_img"),
    ),
    "mask-threshold": Fault(
        MASKED + "del _base_.model.test_cfg.rcnn['mask_thr_binary']", SETTING, "'mask_thr_binary'", "mask_thr_binary"
    ),
    "head-with-layers": Fault(
        VOC + f"_base_.model.bbox_head.norm_cfg = dict(type='BN')\n{TRAIN_STEPS}[1].with_bbox = False",
        *("targets-not-loaded", "with_bbox=True", "bboxes"),
    ),
    "mosaic-masks": Fault(MASKED + mixing("Mosaic", img_scale=(64, 64)), AUGMENT, "CachedMosaic", "IndexError"),
    "affine-masks": Fault(
        MASKED + f"{TRAIN_STEPS}.insert(2, dict(type='RandomAffine'))", AUGMENT, "only boxes", "only supports bbox"
    ),
    "paste-boxes": Fault(CASCADE + mixing("CopyPaste"), AUGMENT, "paste_by_box=True", "not contain masks"),
    "paste-polygons": Fault(
        MASKED + POLYGONS + f"{TRAIN_STEPS}[1].poly2mask = False\n" + mixing("CopyPaste"),
        *(AUGMENT, "poly2mask=True", "_copy_paste"),
    ),
    "letterbox-bitmaps": Fault(
        YOLO + f"{TRAIN_STEPS}[1] = dict(type='mmdet.LoadAnnotations', with_mask=True)",
        *(AUGMENT, "poly2mask=False", "Only supports PolygonMasks"),
    ),
    "collate-masks": Fault(YOLO_MASKS, "collate-mismatch", "RemoveDataElement", "expected Tensor"),
    "collate-sizes": Fault(
        YOLO + f"{TRAIN_STEPS}[2] = dict(type='RandomResize', scale=(128, 128), ratio_range=(0.5, 2.0))",
        *("collate-mismatch", "RandomResize leaves", "equal size"),
    ),
    "mosaic-size": Fault(
        YOLO + f"{TRAIN_STEPS}[2:3] = [dict(type='Mosaic', img_scale=(80, 80), pre_transform={TRAIN_STEPS}[:2]),\n"
        "    dict(type='YOLOv5RandomAffine', border=(-40, -40))]",
        *("image-size-indivisible", "(80, 80)", "Sizes of tensors"),
    ),
    "mosaic-alone-indivisible": Fault(
        YOLO + f"{TRAIN_STEPS}[2] = dict(type='Mosaic', img_scale=(40, 40), pre_transform={TRAIN_STEPS}[:2])",
        *("image-size-indivisible", "(80, 80)", "Sizes of tensors"),
    ),
    "resized-indivisible": Fault(
        YOLO + f"{TRAIN_STEPS}[2] = dict(type='mmdet.Resize', scale=(96, 80))",
        *("image-size-indivisible", "(96, 80)", "Sizes of tensors"),
    ),
    "collate-chosen-sizes": Fault(
        YOLO + f"{TRAIN_STEPS}[2] = dict(type='RandomChoiceResize', scales=[(n, n) for n in range(32, 256, 32)])",
        *("collate-mismatch", "RandomChoiceResize leaves", "equal size"),
    ),
    "mosaic-unlabelled": Fault(
        YOLO + f"{TRAIN_STEPS}[2] = dict(type='Mosaic', img_scale=(64, 64), pre_transform={TRAIN_STEPS}[:1])",
        *("mixing-unsupported", "add LoadAnnotations", "gt_bboxes"),
    ),
    "two-val-files": Fault(
        CASCADE + "one = _base_.val_dataloader.dataset\nval_dataloader = dict(dataset=dict(\n"
        "    _delete_=True, type='ConcatDataset', datasets=[one, dict(one, ann_file='train.json')]))",
        *("evaluator-other-file", "MultiDatasetsEvaluator", "do not correspond"),
    ),
    "balanced": Fault(
        CASCADE + "joined = dict(type='ConcatDataset', datasets=[_base_.train_dataloader.dataset])\n"
        "train_dataloader = dict(dataset=dict(_delete_=True, type='ClassBalancedDataset', oversample_thr=1,\n"
        "    dataset=joined))",
        *("dataset-wrapper-invalid", "ConcatDataset", "get_cat_ids"),
    ),
    "items": Fault(CASCADE + "val_evaluator = dict(metric_items=['AP50'])", "metric-unavailable", "'AP50'", "AP50"),
    "one-threshold": Fault(CASCADE + "val_evaluator = dict(iou_thrs=0.5)", "metric-unavailable", "[0.5]", "no len"),
    "other-ids": Fault(
        CASCADE + "val_evaluator = dict(ann_file='sample_configs/data/coco/renumbered.json')",
        *("evaluator-other-file", "other ids for 2 images", "do not correspond"),
    ),
    "no-img-id": Fault(
        CASCADE + f"{VAL_STEPS}[3].meta_keys = ('ori_shape', 'img_shape', 'scale_factor')",
        *("pipeline-incomplete", "CocoMetric reads", "KeyError: 'img_id'"),
    ),
    "no-img-shape": Fault(VOC + f"{TRAIN_STEPS}[3].meta_keys = ()", "pipeline-incomplete", "RetinaHead", "img_shape"),
    "extractor": Fault(
        CASCADE + "_base_.model.roi_head.bbox_roi_extractor.out_channels = 256", SHAPE, "out_channels=16", "mismatch"
    ),
    "one-for-all": Fault(
        CASCADE + "_base_.model.train_cfg.rcnn = _base_.model.train_cfg.rcnn[0]",
        *("stage-count-mismatch", "one dict", "assigner"),
    ),
    "stages-without-cascade": Fault(
        CASCADE + "head = _base_.model.roi_head\nhead.type = 'StandardRoIHead'\n"
        "del head['num_stages'], head['stage_loss_weights']",
        *("stage-count-mismatch", "bbox_head is a list", "AttributeError"),
    ),
    "floats": Fault(
        YOLO + f"{TRAIN_STEPS}[0].to_float32 = True\n{TRAIN_STEPS}.insert(3, dict(type='YOLOv5HSVRandomAug'))",
        *(AUGMENT, "to_float32=False", "cv2.error"),
    ),
    "switch-to-nothing": Fault(YOLO + SWITCH.format(None), "mixing-unsupported", "new_train_pipeline", "data_samples"),
    "switch-unlabelled": Fault(
        YOLO + SWITCH.format(f"{TRAIN_STEPS}[:1] + {TRAIN_STEPS}[2:]"), "targets-not-loaded", "SwitchHook", "bboxes"
    ),
    "2-no-tensor": Fault(MMDET2_TEXT + f"del {OLD_STEPS}[5]", "pipeline-incomplete", "DefaultFormatBundle", "channels"),
    "2-resized-twice": Fault(
        MMDET2_TEXT + f"{OLD_STEPS}.insert(3, dict(type='Resize', img_scale=(96, 96)))",
        *("pipeline-order", "override=True", "cannot be both set"),
    ),
    "2-no-test-cfg": Fault(MMDET2_TEXT + "del model['test_cfg']", SETTING, "model.test_cfg", "NoneType"),
    "2-recall": Fault(MMDET2 + "evaluation = dict(metric='recall')", "metric-unavailable", "only proposals", "ndim"),
    "2-joint": Fault(
        MMDET2_TEXT + "data['val'].update(type='CocoDataset', ann_file=['sample_configs/data/coco/val.json'],\n"
        "    img_prefix='sample_configs/data/coco/images/', separate_eval=False)\nevaluation = dict(metric='bbox')",
        *("metric-unavailable", "separate_eval=True", "NotImplementedError"),
    ),
    "2-year": Fault(
        MMDET2 + "data = dict(train=dict(img_prefix='voc/'))", "voc-year-missing", "XMLDataset", "Cannot infer"
    ),
    "2-metric": Fault(MMDET2 + "evaluation = dict(metric='bbox')", "metric-unavailable", "'mAP'", "not supported"),
    "2-save-best": Fault(MMDET2 + "evaluation = dict(save_best='bbox_mAP')", "metric-key-unknown", "'mAP'", "KeyError"),
    "2-flip": Fault(MMDET2_TEXT + f"del {OLD_STEPS}[3]", "pipeline-incomplete", "RandomFlip", "KeyError: 'flip'"),
    "2-labels": Fault(MMDET2_TEXT + f"{OLD_STEPS}[6]['keys'].pop()", "targets-not-loaded", "gt_labels", "gt_labels"),
    "2-bundled": Fault(
        MMDET2_TEXT + f"{OLD_STEPS}.insert(6, dict(type='Pad', size_divisor=32))",
        "pipeline-order",
        "Pad",
        "DataContainer",
    ),
    "2-val": Fault(
        MMDET2_TEXT + f"data['val']['pipeline'] = {OLD_STEPS}", "pipeline-for-other-split", "test", "ann_info"
    ),
}
ODD_LETTERBOX = YOLO + f"{TRAIN_STEPS}[2].scale = (80, 80)\n"
SOUND = {
    "mask-head": MASKED,
    "mmyolo": YOLO,
    "deeper-neck": YOLO + "model = dict(neck=dict(deepen_factor=0.67))",
    "other-factor-same-width": YOLO + "model = dict(neck=dict(widen_factor=0.125, in_channels=[128, 256, 512],\n"
    "    out_channels=[128, 256, 512]))",
    "padded-later": ODD_LETTERBOX + f"{TRAIN_STEPS}.insert(3, dict(type='mmdet.Pad', size_divisor=32))",
    "cropped-later": ODD_LETTERBOX + f"{TRAIN_STEPS}.insert(3, dict(type='mmdet.RandomCrop', crop_size=(64, 64)))",
    "stretched": YOLO
    + f"{VAL_STEPS}[1].stretch_only = True\n{VAL_STEPS}[2].meta_keys = ('img_id', 'ori_shape', 'scale_factor')",
    "masks-removed": YOLO_MASKS + f"{TRAIN_STEPS}.insert(3, dict(type='RemoveDataElement', keys=['gt_masks']))",
    "pasted-by-box": CASCADE + mixing("CopyPaste", paste_by_box=True),
    "cached-mosaic": MASKED + f"{TRAIN_STEPS}.insert(2, dict(type='CachedMosaic', img_scale=(64, 64)))",
    "never-flipped": VOC + f"{VAL_STEPS}.insert(2, dict(type='RandomFlip', prob=[0.0], direction=['vertical']))",
    "never-resized": VOC + f"{VAL_STEPS}[1:3] = [dict(type='LoadAnnotations'), dict(type='Resize', scale_factor=1.0)]",
    "switch-never-reached": VOC
    + "custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=2, switch_pipeline=[dict(type='Color')])]",
    "2-switch-never-reached": MMDET2 + "custom_hooks = [dict(type='YOLOXModeSwitchHook', num_last_epochs=15)]",
    "2-retinanet": MMDET2,
    "2-settings-outside": MMDET2_TEXT + "train_cfg, test_cfg = model.pop('train_cfg'), model.pop('test_cfg')",
}
SSD = """
model = dict(
    bbox_head=dict(_delete_=True, type='SSDHead', num_classes=3, in_channels=(16, 16), anchor_generator=dict(
        type='SSDAnchorGenerator', strides=[8, 16], ratios=[[2], [2]], min_sizes=[8, 16], max_sizes=[16, 32])),
    train_cfg=dict(neg_pos_ratio=3, smoothl1_beta=1.0))
"""
RECALL = """
val_dataloader = dict(dataset=dict(ann_file='uneven.json'))
val_evaluator = dict(ann_file='sample_configs/data/coco/uneven.json', metric='proposal_fast')
"""


@pytest.fixture(autouse=True)
def folder_without_a_year(project):
    (project / "voc").symlink_to("sample_configs/data/voc/VOC2007")


@pytest.fixture(autouse=True)
def other_annotations(project):
    """The sample's discs are RLE, and its images have three objects each."""
    folder = project / "sample_configs/data/coco"
    train, val = (json.loads((folder / name).read_text()) for name in ("train.json", "val.json"))
    for entry in train["annotations"]:
        x, y, width, height = entry["bbox"]
        entry["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    (folder / "polygons.json").write_text(json.dumps(train))
    (folder / "uneven.json").write_text(json.dumps({**val, "annotations": val["annotations"][1:]}))
    for entry in (*val["images"], *val["annotations"]):
        entry["image_id" if "image_id" in entry else "id"] += 100
    (folder / "renumbered.json").write_text(json.dumps(val))


@pytest.fixture
def train(project, real3, real2):
    def run(config):
        (project / "config.py").write_text(config)
        (real2 if config.startswith((MMDET2, MMDET2_TEXT)) else real3).ask("train")

    return run


@pytest.mark.sweep
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_an_error(check, name):
    fault = FAULTS[name]
    finding = only(check(fault.config, ignore=["class-empty", "palette-mismatch", "split-leak"]))
    assert (finding.severity, finding.rule) == ("error", fault.rule)
    assert fault.words in f"{finding.message} {finding.otherwise} {finding.help}"


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_a_real_crash(train, name):
    with pytest.raises(FrameworkError, match=FAULTS[name].crash):
        train(FAULTS[name].config)


@pytest.mark.sweep
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_config_is_clean(check, name):
    assert check(SOUND[name]).findings == []


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_config_trains(train, name):
    train(SOUND[name])


@pytest.mark.parametrize(
    ("config", "crash"), [(VOC + SSD, "loss_cls"), (CASCADE + RECALL, "inhomogeneous")], ids=["ssd", "recall"]
)
def test_a_bug_of_the_installed_release(check, train, mm3, config, crash):
    finding = only(check(config, python=mm3))
    assert (finding.severity, finding.rule) == ("error", "evaluation-bug")
    assert crash in finding.otherwise
    with pytest.raises(FrameworkError, match=crash):
        train(config)

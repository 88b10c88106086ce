"""Faults that raise nothing, and the set-ups that look like them and are sound."""

import json
import shutil

import pytest
from frameworks.detection.bases import CASCADE, MASK_HEAD, MMDET2_TEXT, TRAIN_STEPS, VAL_STEPS, VOC, YOLO, with_classes
from support import only, rules_of

VAL = "sample_configs/data/coco/val.json"
OWN_DATASET = """
from mmdet.datasets import CocoDataset
from mmdet.registry import DATASETS

@DATASETS.register_module()
class OwnDataset(CocoDataset):
    def parse_data_info(self, raw):
        return super().parse_data_info(raw)
"""


def edited(path, edit):
    with open(path) as file:
        document = json.load(file)
    edit(document)
    return json.dumps(document)


def test_the_broken_sample_is_found_at_its_metainfo(check):
    finding = only(check("_base_ = 'sample_configs/broken/voc_retinanet.py'"))
    assert (finding.severity, finding.rule) == ("error", "class-not-in-annotations")
    assert (finding.file, finding.line) == ("sample_configs/broken/voc_retinanet.py", 4)
    assert "did you mean 'disc' for 'disk'?" in finding.help


def test_a_background_that_the_coco_file_lacks_shifts_every_label(check):
    counts = "for head in _base_.model.roi_head.bbox_head:\n    head.num_classes = 4\n"
    finding = only(check(CASCADE + counts + with_classes("background", "disc", "square", "wedge")))
    assert finding.severity == "error"
    assert "move down a label" in finding.otherwise
    assert "take the background out" in finding.help


def test_a_validation_file_must_declare_every_class(check):
    def drop_the_last(document):
        document["categories"].pop()
        document["annotations"] = [entry for entry in document["annotations"] if entry["category_id"] != 3]

    finding = only(check(CASCADE, {VAL: edited(VAL, drop_the_last)}))
    assert (finding.severity, finding.key) == ("error", "val_dataloader.dataset.metainfo.classes")


def test_another_order_is_mended_by_the_files(check):
    finding = only(check(CASCADE + with_classes("wedge", "disc", "square")))
    assert (finding.severity, finding.rule) == ("warning", "class-order")
    assert set(finding.fix.assign.values()) == {("disc", "square", "wedge")}


def test_a_name_in_two_cases_loses_annotations(check, project):
    file = project / "sample_configs/data/voc/VOC2007/Annotations/001.xml"
    file.write_text(file.read_text().replace("disc", "Disc"))
    finding = only(check(VOC))
    assert (finding.severity, finding.rule) == ("error", "categories-left-out")
    assert "001.xml" in finding.message


@pytest.mark.parametrize(
    ("config", "found"),
    [
        (VOC + f"{TRAIN_STEPS}.insert(1, dict(type='RandomFlip', prob=0.5))", "pipeline-order"),
        (VOC + f"{TRAIN_STEPS}.insert(1, dict(type='Resize', scale=(64, 64), keep_ratio=True))", None),
        (VOC + f"{TRAIN_STEPS}.insert(1, dict(type='Resize', scale=(64, 64)))", "pipeline-order"),
        (VOC + f"{VAL_STEPS}.insert(3, dict(type='Resize', scale=(96, 96), keep_ratio=True))", "pipeline-order"),
        (CASCADE + f"{VAL_STEPS}.insert(3, dict(type='Resize', scale=(96, 96), keep_ratio=True))", None),
        (CASCADE + f"{VAL_STEPS}.insert(2, dict(type='RandomFlip', prob=0.5))", "pipeline-for-other-split"),
        (CASCADE + f"{VAL_STEPS}.insert(2, dict(type='RandomFlip', prob=0.0))", None),
        (CASCADE + f"{VAL_STEPS}.insert(1, dict(type='Resize', scale=(96, 96), keep_ratio=True))", "pipeline-order"),
        (YOLO + f"{VAL_STEPS}.insert(1, dict(type='YOLOv5KeepRatioResize', scale=(96, 96)))", None),
        (CASCADE + MASK_HEAD + f"{TRAIN_STEPS}.insert(2, dict(type='RandomShift'))", "augmentation-unsupported"),
        (CASCADE + f"{TRAIN_STEPS}.insert(2, dict(type='RandomShift'))", None),
        (MMDET2_TEXT + "data['val']['pipeline'][1]['flip'] = True", "pipeline-incomplete"),
        (YOLO + f"{VAL_STEPS}[2].meta_keys = ('img_id', 'ori_shape', 'scale_factor')", "pipeline-incomplete"),
    ],
)
def test_a_step_that_parts_boxes_from_their_objects(check, config, found):
    assert rules_of(check(config)) == ([f"error {found}"] if found else [])


def test_earlier_stages_of_a_yolo_backbone_have_other_strides(check):
    narrow = "early = dict(in_channels=[128, 256, 512])\n"
    parts = "backbone=dict(out_indices=(1, 2, 3)), neck=dict(early, out_channels=[128, 256, 512])"
    finding = only(check(YOLO + narrow + f"model = dict({parts}, bbox_head=dict(head_module=early))"))
    assert (finding.rule, finding.key) == ("stride-mismatch", "model.bbox_head.head_module.featmap_strides")
    assert "a stride of 4" in finding.message


def test_the_pipeline_that_a_hook_switches_to_is_checked_too(check):
    steps = "[dict(type='LoadImageFromFile'), dict(type='PackDetInputs')]"
    finding = only(
        check(VOC + f"custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline={steps})]")
    )
    assert (finding.rule, finding.key) == ("targets-not-loaded", "custom_hooks.0.switch_pipeline")


def test_an_evaluator_may_have_its_own_file_for_the_same_images(check):
    shutil.copy(VAL, "copy.json")
    assert check(CASCADE + "val_evaluator = dict(ann_file='copy.json')").findings == []


def test_an_evaluator_left_on_a_missing_file_has_a_safe_fix(check):
    finding = only(check(CASCADE + "val_evaluator = dict(ann_file='val.json')"))
    assert (finding.rule, finding.fix.safe) == ("evaluator-other-file", True)
    assert finding.fix.assign == {("val_evaluator", "ann_file"): VAL}


def test_an_evaluator_with_more_images_counts_them_as_missed(check):
    more = edited(
        VAL, lambda document: document["images"].append({**document["images"][0], "id": 99, "file_name": "x.jpg"})
    )
    finding = only(check(CASCADE + "val_evaluator = dict(ann_file='more.json')", {"more.json": more}))
    assert (finding.severity, finding.rule) == ("error", "evaluator-other-file")
    assert "x.jpg" in finding.message


@pytest.mark.parametrize(("key", "meant"), [("mIoU", None), ("miou", "mIoU"), ("coco/bbox_mAP", "")])
def test_save_best_is_checked_for_a_segmenter(check, key, meant):
    hooks = f"default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best={key!r}))"
    report = check("_base_ = 'sample_configs/segmenter.py'\n" + hooks)
    assert rules_of(report) == ([] if meant is None else ["error metric-key-unknown"])
    assert not meant or list(only(report).fix.assign.values()) == [meant]


def test_a_dataset_with_its_own_parser_is_skipped(check):
    config = "custom_imports = dict(imports=['lab'])\ntrain_dataloader = dict(dataset=dict(type='OwnDataset'))"
    report = check(CASCADE + config, {"lab.py": OWN_DATASET, "sample_configs/data/coco/train.json": "[]"})
    assert report.findings == []
    assert "OwnDataset parses its annotations in its own way" in [skipped.why for skipped in report.skipped]


@pytest.mark.parametrize(
    ("instance", "rule", "words"),
    [
        ({"bbox": [1, 1, 9, 9], "bbox_label": 5, "ignore_flag": 0}, "label-out-of-range", "label 5"),
        ({"bbox": [1, 1, 9, 9], "bbox_label": 0}, "file-unreadable", 'no "ignore_flag"'),
        ({"bbox": [1, 1, 9, float("nan")], "bbox_label": 0, "ignore_flag": 0}, "file-unreadable", "not four numbers"),
        ({"bbox": [1, 1, 9], "bbox_label": 0, "ignore_flag": 0}, "file-unreadable", "not four numbers"),
    ],
)
def test_a_data_list_file_is_read(check, instance, rule, words):
    entry = {"img_path": "001.jpg", "width": 64, "height": 48, "instances": [instance]}
    files = {"sample_configs/data/coco/list.json": json.dumps({"metainfo": {}, "data_list": [entry]})}
    dataset = "type='BaseDetDataset', ann_file='list.json', data_prefix=dict(_delete_=True, img_path='images')"
    finding = only(check(CASCADE + f"train_dataloader = dict(dataset=dict({dataset}))", files))
    assert (finding.severity, finding.rule) == ("error", rule)
    assert words in finding.message


def test_coco_s_names_may_stay_where_the_file_has_only_its_first_class(check):
    def keep_people(document):
        document["categories"] = [{"id": 1, "name": "person"}]
        document["annotations"] = [{**entry, "category_id": 1} for entry in document["annotations"]]

    files = {path: edited(path, keep_people) for path in (VAL, VAL.replace("val", "train"))}
    config = "train_dataloader = val_dataloader = dict(dataset=dict(metainfo=None))\nmetainfo = None\n"
    config += "for head in _base_.model.roi_head.bbox_head:\n    head.num_classes = {}"
    assert check(CASCADE + config.format(1), files).exit_code == 0
    assert rules_of(check(CASCADE + config.format(80), files)) == ["error class-not-in-annotations"]


@pytest.mark.parametrize(("change", "severity"), [("std=[1, 1, 1]", "error"), ("to_rgb=False", "warning")])
def test_validation_must_normalize_as_training_does(check, change, severity):
    config = f"steps = data['val']['pipeline'][1]['transforms']\nsteps[1] = dict(steps[1], {change})"
    assert rules_of(check(MMDET2_TEXT + config, select=["normalization-mismatch"])) == [
        f"{severity} normalization-mismatch"
    ]

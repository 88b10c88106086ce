"""Which count each head must have, and how bad a wrong one is."""

import json

import pytest
from frameworks.detection.bases import CASCADE, CASCADE_2019, MASK_HEAD, MMDET2, STAGES, VOC, YOLO
from support import only, rules_of

MASK = "model['roi_head']['mask_head']"
CATEGORIES = [{"id": 1, "name": "car", "isthing": 1}, {"id": 2, "name": "bus", "isthing": 1}]
CATEGORIES += [{"id": 3, "name": "sky", "isthing": 0}]
MASKFORMER = """
default_scope = 'mmdet'
train_dataloader = dict(dataset=dict(
    type='CocoPanopticDataset', ann_file='train.json', data_prefix=dict(img=''),
    metainfo=dict(classes=('car', 'bus', 'sky'))))
model = dict(
    panoptic_head=dict(
        type='MaskFormerHead', in_channels=[8], feat_channels=8, out_channels=8,
        num_things_classes={}, num_stuff_classes={}, loss_cls=dict(type='CrossEntropyLoss', class_weight=[1] * {})),
    panoptic_fusion_head=dict(type='MaskFormerFusionHead', num_things_classes={}, num_stuff_classes={}))
"""
OWN_HEAD = """
from mmdet.models import RetinaHead
from mmdet.registry import MODELS

@MODELS.register_module()
class OwnHead(RetinaHead):
    def __init__(self, num_classes=7, **kwargs):
        super().__init__(num_classes, **kwargs)
"""
COUNT_RULES = ["num-classes-mismatch", "class-weight-length", "label-out-of-range"]


@pytest.mark.parametrize("stage", range(3))
def test_a_cascade_of_2019_counts_the_background_in_every_stage(check, stage):
    finding = only(check(CASCADE_2019, cfg_options=[f"model.bbox_head.{stage}.num_classes=3"]))
    assert (finding.severity, finding.key) == ("error", f"model.bbox_head.{stage}.num_classes")
    assert finding.fix.assign == {("model", "bbox_head", stage, "num_classes"): 4}


def test_a_cascade_of_2019_takes_its_classes_from_the_file(check):
    assert check(CASCADE_2019).findings == []
    finding = only(check(CASCADE_2019, cfg_options=[f"model.bbox_head.{stage}.num_classes=81" for stage in range(3)]))
    assert (finding.severity, finding.help) == ("error", "set num_classes=4 in all 3 places")


def test_the_stages_of_2019_must_agree_even_without_the_file(check):
    finding = only(check(CASCADE_2019, cfg_options=["model.bbox_head.0.num_classes=3"], data=False))
    assert (finding.severity, finding.key) == ("error", "model.bbox_head.0.num_classes")


@pytest.mark.parametrize(
    ("config", "severity"),
    [
        (CASCADE + f"for head in {STAGES}:\n    head.num_classes = 4", "error"),
        (CASCADE + MASK_HEAD + f"{MASK}['num_classes'] = 80", "warning"),
        (CASCADE + MASK_HEAD + f"{MASK}.update(num_classes=1, class_agnostic=True)", None),
        (CASCADE + "model = dict(rpn_head=dict(num_classes=1))", None),
        (VOC + "model = dict(bbox_head=dict(num_classes=4))", "warning"),
        (VOC + "model = dict(bbox_head=dict(num_classes=2))", "error"),
        (MMDET2 + "model = dict(bbox_head=dict(num_classes=20))", "warning"),
        (MMDET2 + "model = dict(bbox_head=dict(num_classes=80))", "error"),
        (YOLO + "_base_.model.bbox_head.head_module.num_classes = 80", "error"),
        (
            YOLO + "_base_.model.train_cfg.assigner = dict(type='BatchDynamicSoftLabelAssigner', num_classes=80)",
            "warning",
        ),
        (YOLO + "_base_.model.train_cfg.assigner = dict(type='BatchDynamicSoftLabelAssigner', num_classes=2)", "error"),
    ],
)
def test_a_wrong_count_is_an_error_only_where_it_does_harm(check, config, severity):
    assert rules_of(check(config)) == ([f"{severity} num-classes-mismatch"] if severity else [])


def test_a_project_head_has_its_own_default(check):
    config = "custom_imports = dict(imports=['lab'])\n_base_.model.bbox_head.type = 'OwnHead'\n"
    finding = only(check(VOC + config + "del _base_.model.bbox_head['num_classes']", {"lab.py": OWN_HEAD}))
    assert "OwnHead has num_classes=7 by default" in finding.message


@pytest.mark.parametrize(
    ("counts", "keys"),
    [
        ((2, 1, 4, 2, 1), []),
        ((3, 0, 4, 3, 0), ["panoptic_head.num_things_classes", "panoptic_head.num_stuff_classes"]),
        ((2, 1, 4, 80, 1), ["panoptic_fusion_head.num_things_classes"]),
        ((2, 1, 3, 2, 1), ["panoptic_head.loss_cls.class_weight"]),
    ],
)
def test_things_and_stuff_are_counted_from_the_panoptic_file(check, counts, keys):
    files = {"train.json": json.dumps({"categories": CATEGORIES, "images": [], "annotations": []})}
    findings = check(MASKFORMER.format(*counts), files, select=COUNT_RULES).findings
    assert [(finding.severity, finding.key) for finding in findings] == [("error", f"model.{key}") for key in keys]

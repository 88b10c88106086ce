"""Claims that rest on a fork's or a project's code are doubts, and no others are."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import only, rules_of, stock

from cfglint.engine.doubts import Progress, settled
from cfglint.report import json_format
from cfglint.results import Finding

DETECTOR = "_base_ = 'sample_configs/cascade_rcnn.py'\ncustom_imports = dict(imports=['lab'])\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
IMPORTS = """
from mmdet.datasets import BaseDetDataset
from mmdet.models import CascadeRCNN, ResNet, Shared2FCBBoxHead
from mmdet.registry import DATASETS, MODELS, TRANSFORMS
"""
WRONG_COUNT = "_base_.model.roi_head.bbox_head[0].num_classes = 2\n"
OWN_DETECTOR = "model = dict(type='Own')\n"
OWN_HEAD = "_base_.model.roi_head.bbox_head[0].type = 'Own'\n"
TAKES_ITS_HEAD = """class Own(CascadeRCNN):
    def __init__(self, roi_head, **kwargs):
        super().__init__(**kwargs)
        self.roi_head = MODELS.build(roi_head)
"""
FOLD = """
@TRANSFORMS.register_module()
class Fold:
    def __call__(self, results):
        results['gt_bboxes_labels'] = results['gt_bboxes_labels'] % 2
        return results
"""
FOLDED = """
for head in _base_.model.roi_head.bbox_head:
    head.num_classes = 2
del head
_base_.train_dataloader.dataset.pipeline.insert(2, dict(type='Fold'))
_base_.val_dataloader.dataset.pipeline.insert(3, dict(type='Fold'))
"""


def vendor(python, package):
    """Puts the package in the project, so that its source is read and not the catalogue's."""
    if not os.path.exists(package):
        skipped = shutil.ignore_patterns(".mim", "__pycache__")
        shutil.copytree(stock(python, package).parent, package, ignore=skipped, copy_function=os.symlink)


def fork(python, file, old, new):
    vendor(python, file.partition("/")[0])
    source = Path(file).read_text()
    assert old in source
    Path(file).unlink()
    Path(file).write_text(source.replace(old, new))


def lab(model):
    return {"lab.py": f"{IMPORTS}@MODELS.register_module()\n{model}"}


@pytest.mark.parametrize(
    "use, code, doubt",
    [
        (OWN_DETECTOR, "class Own(CascadeRCNN): pass", None),
        (OWN_DETECTOR, "class Own(CascadeRCNN):\n def predict(self, x): return self.roi_head.predict(x)", None),
        (
            OWN_DETECTOR,
            "class Own(CascadeRCNN):\n def __init__(self, roi_head, **k): super().__init__(roi_head=roi_head, **k)",
            None,
        ),
        ("model = dict(backbone=dict(type='Own'))\n", "class Own(ResNet):\n def forward(self, x): return x", None),
        (OWN_HEAD, "class Own(Shared2FCBBoxHead):\n def forward(self, x): return x[:, : self.num_classes]", None),
        (OWN_DETECTOR, TAKES_ITS_HEAD, "Own.__init__"),
        (OWN_DETECTOR, "class Own(CascadeRCNN):\n def loss(self, x): return self.roi_head.loss(x)", "Own.loss"),
        (OWN_HEAD, "class Own(Shared2FCBBoxHead):\n def loss(self, labels): labels = labels % 2", "Own.loss"),
    ],
)
def test_a_project_s_class_weakens_only_what_it_touches(check, use, code, doubt):
    finding = only(check(DETECTOR + WRONG_COUNT + use, lab(code), select=["num-classes-mismatch"]))
    assert finding.doubt == (doubt and f"{doubt} is the project's own code")
    assert (finding.severity, finding.fix.safe) == (("warning", False) if doubt else ("error", True))


def test_a_dict_s_keys_are_in_doubt_only_if_the_project_looks_into_it(check, mm3):
    vendor(mm3, "mmdet")
    config = f"{DETECTOR}_base_.model.roi_head.stages = 3\n{OWN_DETECTOR}"
    assert only(check(config, lab(TAKES_ITS_HEAD))).doubt is None
    assert only(check(config, lab(TAKES_ITS_HEAD + "from mmseg.registry import MODELS"))).doubt
    doubt = only(check(config, lab(TAKES_ITS_HEAD.replace("build(roi_head)", "build(cleaned(roi_head))"))))
    assert (doubt.rule, doubt.doubt) == ("argument-unknown", "Own.__init__ is the project's own code")
    for crash, left in ("no such file", [doubt.rule, "crash"]), ("unexpected argument 'stages'", [doubt.rule]):
        met = [Finding("crash", "error", crash, key="model.roi_head")]
        assert [finding.rule for finding in settled([doubt], met, Progress((), "building"))] == left


def test_a_type_is_in_doubt_only_where_the_project_s_constructor_gets_it(check, mm3):
    vendor(mm3, "mmdet")
    config = f"{DETECTOR}_base_.model.roi_head.type = 'Other'\n{OWN_DETECTOR}"
    assert rules_of(check(config, lab("class Own(CascadeRCNN): pass"))) == ["error type-unknown"]
    doubt = only(check(config, lab(TAKES_ITS_HEAD)))
    assert (doubt.severity, doubt.doubt) == ("warning", "Own may look it up in another registry")
    assert settled([doubt], [], Progress(("building",))) == []


def test_a_project_s_dataset_keeps_the_checks_of_its_pipeline(check):
    rows = f"{IMPORTS}@DATASETS.register_module()\nclass Rows(BaseDetDataset):\n def load_data_list(self): return []"
    config = DETECTOR + "_base_.train_dataloader.dataset.type = 'Rows'\n"
    steps = "_base_.train_dataloader.dataset.pipeline"
    assert rules_of(check(f"{config}{steps}.pop()", {"lab.py": rows}, data=False)) == ["error pipeline-incomplete"]
    packs = rows + "\n def __getitem__(self, at): return self.pack(super().__getitem__(at))"
    assert only(check(f"{config}{steps}.pop()", {"lab.py": packs}, data=False)).doubt.startswith("Rows.__getitem__")
    assert only(check(f"{config}{steps}[2].keep_ration = True", data=False)).rule == "argument-unknown"


def test_a_doubt_is_reported_and_an_older_baseline_covers_it(check, project):
    config, options = DETECTOR + WRONG_COUNT + OWN_DETECTOR, {"select": ["num-classes-mismatch"]}
    check(config, lab("class Own(CascadeRCNN): pass"), baseline="known.json", write_baseline=True, **options)
    assert json.loads((project / "known.json").read_text())["findings"][0]["severity"] == "error"
    assert check(config, lab(TAKES_ITS_HEAD), baseline="known.json", **options).findings == []
    document = json.loads(json_format.render(check(config, **options), False))
    assert document["findings"][0]["doubt"] == "Own.__init__ is the project's own code"


def test_a_fork_keeps_the_checks_that_its_changes_leave_alone(check, mm3):
    faults = "model = dict(decode_head=dict(num_classes=2))\nval_evaluator = dict(iou_metrics=['imDice'])\n"

    def doubts():
        report = check(SEGMENTER + faults, select=["num-classes-mismatch", "iou-metric-unknown"])
        assert all((finding.severity == "warning") == bool(finding.doubt) for finding in report.findings)
        return {finding.rule: finding.doubt and finding.doubt.split()[0] for finding in report.findings}

    head = "mmseg/models/decode_heads/decode_head.py"
    fork(mm3, head, "self.channels = channels", "self.channels = self.width = channels")
    fork(mm3, head, "loss = dict()", "loss = dict(ours=0)")
    assert doubts() == {"num-classes-mismatch": None, "iou-metric-unknown": None}
    fork(mm3, "mmseg/evaluation/metrics/iou_metric.py", "'mIoU', 'mDice',", "'imDice', 'mIoU', 'mDice',")
    assert doubts() == {"num-classes-mismatch": None, "iou-metric-unknown": "IoUMetric.total_area_to_metrics"}
    fork(mm3, head, "seg_label = seg_label.squeeze(1)", "seg_label = seg_label.squeeze(1) % 2")
    assert doubts()["num-classes-mismatch"] == "BaseDecodeHead.loss_by_feat"


def test_a_change_counts_only_where_it_runs(check, mm2):
    fork(mm2, "mmdet/datasets/custom.py", "['mAP', 'recall']", "['mAP', 'F1']")
    fork(mm2, "mmdet/models/backbones/resnet.py", "outs.append(x)", "outs.append(self.widen(x))")
    config = f"""
_base_ = '{stock(mm2, "mmdet")}/configs/retinanet/retinanet_r18_fpn_1x_coco.py'
evaluation = dict(metric='F1')
model = dict(%s)
"""
    report = check(config % "bbox_head=dict(in_channels=8)", data=False)
    assert sorted(rules_of(report)) == ["error feature-shape-mismatch", "error metric-unavailable"]
    report = check(config % "neck=dict(in_channels=[8, 8, 8, 8])", data=False, select=["feature-shape-mismatch"])
    assert only(report).doubt.startswith("ResNet.forward")


def test_a_fork_s_builder_puts_in_doubt_only_the_keys_that_it_drops(check, mm2):
    fork(mm2, "mmdet/datasets/builder.py", "cp_cfg.pop('type')", "cp_cfg.pop('type'); cp_cfg.pop('img_prefix')")
    config = f"""
_base_ = '{stock(mm2, "mmdet")}/configs/yolox/yolox_s_8x8_300e_coco.py'
data = dict(train=dict(img_prefix='images', %s))
"""
    dropped = only(check(config % "", data=False, select=["argument-unknown"]))
    assert (dropped.severity, dropped.doubt.split()[0]) == ("warning", "build_dataset")
    kept = only(check(config % "oversample_thr=1", data=False, select=["argument-unknown"]))
    assert (kept.severity, kept.key) == ("error", "data.train.oversample_thr")


def test_a_fork_s_dataset_leaves_the_types_of_its_steps_certain(check, mm2):
    fork(mm2, "mmseg/datasets/custom.py", "Compose(pipeline)", "Compose(list(pipeline))")
    base = stock(mm2, "mmseg") / "configs/fcn/fcn_r18-d8_512x1024_80k_cityscapes.py"
    config = f"_base_ = '{base}'\ndata = dict(train=dict(pipeline=[dict(type='Load3Images')]))"
    assert rules_of(check(config, data=False, select=["type-unknown"])) == ["error type-unknown"]


def test_class_names_that_are_edited_into_a_checkout_are_the_user_s(check, mm3):
    config = "_base_ = 'sample_configs/cascade_rcnn.py'\ndel _base_.train_dataloader.dataset['metainfo']"
    rules = {"select": ["classes-left-at-default", "class-not-in-annotations"]}
    assert only(check(config, **rules)).rule == "classes-left-at-default"
    fork(mm3, "mmdet/datasets/coco.py", "'person'", "'disc'")
    assert "error classes-left-at-default" not in rules_of(check(config, **rules))


def test_a_fork_s_parser_is_not_read_as_the_release_s(check, mm3):
    def reads_it():
        return bool(check(SEGMENTER).checked[0].splits[0].images)

    file, line = "mmseg/datasets/basesegdataset.py", "data_list = []"
    fork(mm3, file, line, f"{line}; print('listing')")
    assert reads_it()
    fork(mm3, file, line, "data_list = [self.extra]")
    assert not reads_it()


def test_a_fork_s_builder_may_build_a_class_in_its_own_way(check, mm2):
    branch = "elif cfg['type'] == 'RepeatDataset':"
    fork(mm2, "mmseg/datasets/builder.py", branch, f"elif cfg['type'] == 'ADE20KDataset': return cfg\n    {branch}")
    base = stock(mm2, "mmseg") / "configs/fcn/fcn_r50-d8_512x512_80k_ade20k.py"
    config = f"_base_ = '{base}'\ndata = dict(train=dict(sampling=dict(rare=True)))"
    assert only(check(config, data=False, select=["argument-unknown"])).doubt.split()[0] == "build_dataset"


def test_a_function_that_the_metric_calls_is_followed(check, mm2):
    fork(mm2, "mmseg/core/evaluation/metrics.py", "['mIoU', 'mDice', 'mFscore']", "['mIoU', 'imDice']")
    base = stock(mm2, "mmseg") / "configs/fcn/fcn_r18-d8_512x1024_80k_cityscapes.py"
    report = check(f"_base_ = '{base}'\nevaluation = dict(metric='imDice')", data=False, select=["iou-metric-unknown"])
    assert only(report).doubt == "total_area_to_metrics differs from every release that cfglint knows"


EVERY_STAGE = ("building", "training", "validation")
STAGES = ("roi_head.stage_loss_weights = [1.0]", "stage-count-mismatch")
SILENT = ("roi_head.bbox_head[0].loss_bbox = dict(type='GIoULoss')", "overlap-loss-on-offsets")
COUNT = ("roi_head.bbox_head[0].num_classes = 2", "num-classes-mismatch")


@pytest.mark.parametrize(
    "fault, progress, crashes_at, left",
    [
        (STAGES, Progress(("building", "training")), None, []),
        (STAGES, Progress(("building",)), None, ["warning doubt"]),
        (STAGES, Progress(("building",), "training"), "model.roi_head", ["error doubt"]),
        (STAGES, Progress(("building",), "training"), "model.neck", ["warning doubt", "error crash"]),
        (STAGES, Progress(("building", "training"), "validation"), "model.roi_head", ["error crash"]),
        (STAGES, Progress((), "training"), "model.roi_head.bbox_head.0", ["warning doubt", "error crash"]),
        (SILENT, Progress(EVERY_STAGE), None, ["warning doubt"]),
        (COUNT, Progress(EVERY_STAGE), None, ["warning doubt"]),
        (COUNT, Progress(EVERY_STAGE, highest_label=2), None, ["warning doubt"]),
        (COUNT, Progress(EVERY_STAGE, highest_label=1), None, []),
    ],
)
def test_the_dry_run_settles_what_it_can_see(check, fault, progress, crashes_at, left):
    edit, rule = fault
    doubt = only(check(f"{DETECTOR}_base_.model.{edit}\n{OWN_DETECTOR}", lab(TAKES_ITS_HEAD), select=[rule]))
    met = [Finding("crash", "error", "the job crashes", key=crashes_at)] if crashes_at else []
    findings = settled([doubt], met, progress)
    assert [f"{finding.severity} {finding.rule.replace(rule, 'doubt')}" for finding in findings] == left
    if left == ["error doubt"]:
        assert (findings[0].key, findings[0].help, findings[0].doubt) == (doubt.key, doubt.help, None)
        assert "the job crashes" in findings[0].message


def test_the_dry_run_settles_labels_behind_a_project_s_transform(check, mm3):
    only_in_training = FOLDED.partition("_base_.val_dataloader")[0]
    assert rules_of(check(DETECTOR + only_in_training, {"lab.py": IMPORTS + FOLD})) == ["warning num-classes-mismatch"]
    report = check(DETECTOR + FOLDED, python=mm3, dry_run=True, device="cpu")
    assert (rules_of(report), report.dry_runs[0].status) == ([], "passed")
    report = check(DETECTOR + FOLDED, {"lab.py": IMPORTS + FOLD.replace("% 2", "* 2")}, python=mm3, dry_run=True)
    assert rules_of(report) == ["error num-classes-mismatch"]

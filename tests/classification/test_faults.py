"""Each job is checked statically, and then trained by its real framework, which must crash just where it says."""

import io
import json
from pathlib import Path
from typing import NamedTuple

import pytest
from oracle import FrameworkError
from PIL import Image
from support import rules_of

pytestmark = pytest.mark.usefixtures("mmcls_base")
BASES = {"mmpretrain": "_base_ = 'sample_configs/classifier.py'\n", "mmcls": "_base_ = 'old_classifier.py'\n"}
TRAIN, VAL = "sample_configs/data/lists/train.txt", "sample_configs/data/lists/val.txt"
FOLDERS = """
train_dataloader = dict(dataset=dict(ann_file='', data_root='train', data_prefix=''))
val_dataloader = dict(dataset=dict(ann_file='', data_root='val', data_prefix=''))
"""
UNNAMED = "metainfo = _base_.train_dataloader.dataset.metainfo = _base_.val_dataloader.dataset.metainfo = None\n"
MIXUP = "model = dict(train_cfg=dict(augments=dict(type='Mixup', alpha=0.2)), head=dict({}))\n"
COUNTED = "data_preprocessor = dict(num_classes=3)\n"
ONE_HOT = "data_preprocessor = dict(num_classes=3, to_onehot=True)\n"
OLD_MIXUP = "model = dict(train_cfg=dict(augments=dict(type='BatchMixup', alpha=0.2, {})), head=dict({}))\n"
TAGGED = "train_dataloader = dict(dataset=dict(type='MultiLabelDataset', ann_file='../../tags.json'))\n"
TAGS = {
    "tags.json": json.dumps(
        {
            "metainfo": {},
            "data_list": [{"img_path": f"00{n + 1}.jpg", "gt_label": [n % 3, 2][: n + 1]} for n in range(2)],
        }
    )
}
MULTI_LABEL_HEAD = "model = dict(head=dict(type='MultiLabelLinearClsHead', {}))\n"
SIGMOID_HEAD = MULTI_LABEL_HEAD.format("loss=dict(use_sigmoid=True)")
UNVALIDATED = "val_dataloader = val_evaluator = val_cfg = None\n"
OWN = "custom_imports = dict(imports=['own_parts'])\n"
OWN_PARTS = {"own_parts.py": Path(__file__).with_name("own_parts.py").read_text()}
FOLDS = """
folds = dict(_delete_=True, type='KFoldDataset', num_splits=3, dataset=_base_.train_dataloader.dataset)
train_dataloader = dict(dataset=dict(folds, {}))
val_dataloader = dict(dataset=dict(folds, {}))
"""
OLD_FOLDS = """
folds = dict(_delete_=True, type='KFoldDataset', num_splits=3, dataset={{_base_.data.train}})
data = dict(train=folds, val=dict(folds, dataset=dict(
    type='CustomDataset', data_prefix={{_base_.shared.data_prefix}}, classes={{_base_.shared.classes}},
    ann_file={{_base_.data.train.ann_file}}, pipeline={{_base_.data.val.pipeline}}), fold=FOLD))
"""
NESTED = """
inner = dict({}, dataset=_base_.train_dataloader.dataset)
train_dataloader = dict(dataset=dict({}, _delete_=True, dataset=inner))
"""
BEST = """
val_evaluator = dict(_delete_=True, type='SingleLabelMetric')
default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='{}'))
"""
BALANCED, REPEATED = "type='ClassBalancedDataset', oversample_thr=0.1", "type='RepeatDataset', times=1"
UNCROPPED = "_base_.val_dataloader.dataset.pipeline[1] = dict(type='ResizeEdge', scale=32)\n"


def picture(width=8, height=8):
    encoded = io.BytesIO()
    Image.new("RGB", (width, height)).save(encoded, "PNG")
    return encoded.getvalue()


def folders(train=("disc", "square", "wedge"), val=("disc", "square", "wedge")):
    splits = {"train": train, "val": val}
    return {f"{split}/{name}/{n}.png": picture() for split, names in splits.items() for name in names for n in (1, 2)}


def listed(*labels):
    return "".join(f"{number:03}.jpg {label}\n" for number, label in enumerate(labels, 1))


def by_folder(split, **labels):
    return "".join(f"../../../../{split}/{name}/{n}.png {label}\n" for name, label in labels.items() for n in (1, 2))


def entries(key, *values):
    """The file that TAGGED reads."""
    data_list = [{"img_path": f"{number:03}.jpg", key: value} for number, value in enumerate(values, 1)]
    return {"tags.json": json.dumps({"metainfo": {}, "data_list": data_list})}


def tasks(head="tone", classes=2, metric="tone", topk=1):
    return f"""
metainfo = None
dataset = dict(
    _delete_=True, type='MultiTaskDataset',
    data_root='sample_configs/data/coco/images', ann_file='../../../../tags.json',
    pipeline=[*_base_.pipeline[:2], dict(type='PackMultiTaskInputs', multi_task_fields=['gt_label'])])
train_dataloader = val_dataloader = dict(dataset=dataset)
model = dict(head=dict(_delete_=True, type='MultiTaskHead', in_channels=64, num_classes=3, task_heads=dict(
    shape=dict(type='LinearClsHead'), {head}=dict(type='LinearClsHead', num_classes={classes}))))
val_evaluator = dict(
    _delete_=True, type='MultiTasksMetric', task_metrics=dict({metric}=[dict(type='Accuracy', topk={topk})]))
"""


TASKS = entries("gt_label", {"shape": 2, "tone": 1}, {"shape": 0, "tone": 0})
SCORES = entries("gt_score", [1, 0, 1], [0, 1, 0])


class Case(NamedTuple):
    config: str
    files: dict
    findings: str
    says: str = ""
    raises: str = ""
    framework: str = "mmpretrain"


def old(*arguments, **keywords):
    return Case(*arguments, **keywords, framework="mmcls")


LIST = "error list-malformed"
LOSS = "error loss-target-mismatch"
COUNT = "error num-classes-mismatch"
MULTI = "error multi-label-mismatch"
TASK = "error multi-task-mismatch"
WRAPPER = "error dataset-wrapper-invalid"
CASES = {
    "the sample": Case("", {}, ""),
    "the old sample": old("", {}, ""),
    "windows line ends and padding": Case("", {VAL: " 007.jpg +2 \r\n008.jpg 02"}, ""),
    "a tab": Case("", {VAL: "007.jpg 2\n008.jpg\t2\n"}, LIST, "line 2 ('008.jpg\\t2')", "not enough values"),
    "two spaces": Case("", {VAL: "007.jpg  2\n"}, LIST, "one space", "FileNotFoundError"),
    "a blank line": old("", {VAL: "007.jpg 2\n\n"}, LIST, "line 2", "not enough values"),
    "a float": old("", {VAL: "007.jpg 2.0\n"}, LIST, "float", "invalid literal"),
    "a header": Case("", {VAL: "image label\n007.jpg 2\n"}, LIST, "no integer", "invalid literal"),
    "no label": Case("", {VAL: "007.jpg\n"}, LIST, "no label", "not enough values"),
    "two labels": Case("", {VAL: "007.jpg 1 2\n"}, LIST, "more than one", "FileNotFoundError"),
    "a byte-order mark": Case("", {VAL: "\ufeff007.jpg 2\n"}, LIST, "byte-order", "FileNotFoundError"),
    "utf-16": Case("", {VAL: "007.jpg 2\n".encode("utf-16")}, LIST, "UTF-16", "UnicodeDecodeError"),
    "labels from 1": Case(
        "", {TRAIN: listed(1, 2, 3, 1), VAL: listed(3)}, "error labels-start-at-one", "003.jpg (line 3)", "Target 3"
    ),
    "only val from 1": Case("", {VAL: listed(1, 2, 3)}, "error labels-start-at-one", "val.txt start at 1"),
    "labels from 1 under a wider head": Case(
        "model = dict(head=dict(num_classes=4))", {TRAIN: listed(1, 2, 3, 1)}, "warning labels-start-at-one"
    ),
    "one stray label": Case("", {TRAIN: listed(0, 1, 2, -1)}, "error label-out-of-range", "line 4", "Target -1"),
    "a count one short": Case(
        UNNAMED, {TRAIN: listed(0, 1, 2, 3)}, "error label-count-mismatch", "is one short", "Target 3"
    ),
    "a gap in the labels": Case(UNNAMED, {TRAIN: listed(0, 2)}, "warning label-count-mismatch", "has label 1"),
    "lists that number folders differently": Case(
        UNNAMED,
        {**folders(), TRAIN: by_folder("train", disc=0, square=1, wedge=2), VAL: by_folder("val", square=0, disc=1)},
        "error labels-conflict",
        "'square' is label 0, not 1",
    ),
    "names against a list's folders": Case(
        "",
        {**folders(), TRAIN: by_folder("train", square=0, disc=1, wedge=2)},
        "error class-names-misordered",
        "'square' gets label 0, named 'disc'",
    ),
    "folders that are only shards": Case(
        "", {**folders(), TRAIN: by_folder("train", square=0, disc=1) + listed(2, 0)}, ""
    ),
    "folders": Case(FOLDERS, folders(), ""),
    "an empty val folder": Case(FOLDERS, {**folders(val=["square", "wedge"]), "val/disc/.keep": ""}, ""),
    "a hidden folder": Case(
        FOLDERS + UNNAMED, {**folders(), "train/.ipynb_checkpoints/a": ""}, "error stray-class-folder", "", "Target 3"
    ),
    "val lacks a folder": Case(
        FOLDERS, folders(val=["disc", "wedge"]), "error class-folders-mismatch", "for 'square'", "number of subfolders"
    ),
    "val lacks a folder, unnamed": Case(FOLDERS + UNNAMED, folders(val=["square", "wedge"]), "error splits-disagree"),
    "numbered folders": Case(
        FOLDERS, folders(*[["1", "2", "10"]] * 2), "warning class-names-misordered", "'2' gets label 2"
    ),
    "the parent of the splits": Case(
        UNNAMED + "train_dataloader = dict(dataset=dict(ann_file='', data_root='all', data_prefix=''))",
        {f"all/{name}": content for name, content in folders().items()},
        "error stray-class-folder",
        "'train' (label 0)",
    ),
    "top 5 of 3": Case("val_evaluator = dict(topk=(1, 5))", {}, "error topk-invalid", "top 5", "Top-5"),
    "the old default top 5": old(
        "evaluation = dict(_delete_=True)", {}, "error topk-invalid", "default", "k out of range"
    ),
    "an old topk as a list": old(
        "evaluation = dict(metric_options=dict(topk=[1]))", {}, "error topk-invalid", "tuple", "AssertionError"
    ),
    "an old metric without topk": old("evaluation = dict(_delete_=True, metric='precision')", {}, ""),
    "an unused topk": Case("model = dict(head=dict(topk=(1, 5)))", {}, ""),
    "cal_acc": Case("model = dict(head=dict(topk=(1, 5), cal_acc=True))", {}, "error topk-invalid", "", "Top-5"),
    "mixup": Case(MIXUP.format("") + COUNTED, {}, ""),
    "mixup without a count": Case(MIXUP.format(""), {}, "error batch-augment-invalid", "", "Cannot generate one-hot"),
    "mixup at 1000": Case(
        MIXUP.format("") + "data_preprocessor = dict(num_classes=1000)", {}, COUNT, "", "multi-target"
    ),
    "a count that nothing uses": Case("data_preprocessor = dict(num_classes=1000)", {}, ""),
    "mixup and cal_acc": Case(MIXUP.format("cal_acc=True") + COUNTED, {}, LOSS, "Mixup", "pointless"),
    "mixup and seesaw": Case(
        MIXUP.format("loss=dict(type='SeesawLoss', num_classes=3)") + COUNTED, {}, LOSS, "", "Expected `labels` shape"
    ),
    "seesaw's default count": Case("model = dict(head=dict(loss=dict(type='SeesawLoss')))", {}, COUNT, "", "seesaw"),
    "label smoothing at 1000": Case(
        "model = dict(head=dict(loss=dict(type='LabelSmoothLoss', label_smooth_val=0.1, num_classes=1000)))",
        {},
        COUNT,
        raises="should equal",
    ),
    "probabilities over 1": Case(
        "model = dict(train_cfg=dict(augments=[dict(type='Mixup', alpha=0.2)] * 2, probs=[0.8, 0.8]))\n" + COUNTED,
        {},
        "error batch-augment-invalid",
        raises="exceeds 1",
    ),
    "use_soft on numbers": Case("model = dict(head=dict(loss=dict(use_soft=True)))", {}, LOSS, "", "must match"),
    "use_sigmoid on numbers": old("model = dict(head=dict(loss=dict(use_sigmoid=True)))", {}, LOSS, "", "Assertion"),
    "one-hot integers": Case(ONE_HOT, {}, LOSS, "use_soft", "floating point"),
    "one-hot with use_soft": Case(ONE_HOT + "model = dict(head=dict(loss=dict(use_soft=True)))", {}, ""),
    "old mixup": old(OLD_MIXUP.format("num_classes=3, prob=1.0", ""), {}, ""),
    "old mixup at times": old(OLD_MIXUP.format("num_classes=3, prob=0.1", ""), {}, LOSS, "", "floating point"),
    "old mixup at 1000": old(OLD_MIXUP.format("num_classes=1000, prob=1.0", ""), {}, COUNT, "", "multi-target"),
    "one output": Case(UNNAMED + "model = dict(head=dict(num_classes=1))", {TRAIN: listed(0, 0), VAL: listed(0)}, LOSS),
    "class weights": Case(
        "model = dict(head=dict(loss=dict(class_weight=[1.0, 2.0])))",
        {},
        "error class-weight-length",
        "",
        "weight tensor",
    ),
    "tags for a single-label head": Case(TAGGED, TAGS, "error multi-label-mismatch", "002.jpg has 2", "batch_size"),
    "tags": Case(TAGGED + MULTI_LABEL_HEAD.format("loss=dict(use_sigmoid=True)"), TAGS, ""),
    "tags under a softmax": Case(TAGGED + MULTI_LABEL_HEAD.format(""), TAGS, "warning loss-target-mismatch"),
    "an inherited topk in a multi-label head": Case(
        MULTI_LABEL_HEAD.format("topk=(1, 2), loss=dict(use_sigmoid=True)"), {}, "error topk-invalid", "", "TypeError"
    ),
    "tags as one-hot vectors": Case(
        TAGGED + MULTI_LABEL_HEAD.format("loss=dict(use_sigmoid=True)"),
        {"tags.json": json.dumps({"metainfo": {}, "data_list": [{"img_path": "001.jpg", "gt_label": [0, 0, 1]}]})},
        "error multi-label-mismatch",
        "one-hot",
    ),
    "names against a file's own": Case(
        TAGGED + SIGMOID_HEAD + UNVALIDATED,
        {"tags.json": TAGS["tags.json"].replace("{}", '{"classes": ["square", "disc", "wedge"]}')},
        "error class-names-misordered",
    ),
    "positive weights": Case(
        MULTI_LABEL_HEAD.format("loss=dict(use_sigmoid=True, pos_weight=[1.0, 2.0])"),
        {},
        "error class-weight-length",
        "pos_weight has 2",
        "must match",
    ),
    "an integer alpha": Case(
        MIXUP.format("").replace("0.2", "1") + COUNTED, {}, "error batch-augment-invalid", "1.0", "AssertionError"
    ),
    "an old topk on the wrong level": old(
        "evaluation = dict(_delete_=True, topk=(1, ))", {}, "error cls-metric-unknown", "metric_options", "TypeError"
    ),
    "a count in the backbone": Case(
        "model = dict(_delete_=True, type='ImageClassifier', backbone=dict(type='LeNet5', num_classes=2), "
        "head=dict(type='ClsHead'))\n"
        "_base_.train_dataloader.dataset.pipeline[:2] = [dict(type='LoadImageFromFile', color_type='grayscale'), "
        "dict(type='Resize', scale=(32, 32))]\ndata_preprocessor = dict(mean=[128], std=[64])",
        {},
        COUNT,
        "LeNet5",
        "Target 2",
    ),
    "in_channels of another depth": Case(
        "model = dict(backbone=dict(depth=50))", {}, "error head-input-mismatch", "256", "cannot be multiplied"
    ),
    "old in_channels": old(
        "model = dict(head=dict(in_channels=512))", {}, "error head-input-mismatch", "64", "multiplied"
    ),
    "no pooling": Case("model = dict(neck=None)", {}, "error head-input-mismatch", "feature map", "multiplied"),
    "an edge resized but not cropped": Case(
        UNCROPPED,
        {"sample_configs/data/coco/images/008.jpg": picture(20, 40)},
        "error images-not-one-size",
        "008.jpg",
        "stack expects",
    ),
    "uncropped images of one shape": Case(UNCROPPED, {"sample_configs/data/coco/images/008.jpg": picture(40, 30)}, ""),
    "an old metric by another name": old(
        "evaluation = dict(metric=['accuracy', 'f1-score'])",
        {},
        "error cls-metric-unknown",
        "f1_score",
        "not supported",
    ),
    "a new metric by its old name": Case(
        "val_evaluator = dict(_delete_=True, type='SingleLabelMetric', items=['f1_score'])",
        {},
        "error cls-metric-unknown",
        "f1-score",
        "not supported",
    ),
    "scores": Case(TAGGED + SIGMOID_HEAD, SCORES, ""),
    "soft scores for a single-label head": Case(TAGGED, entries("gt_score", [0.8, 0.1, 0.1], [0, 0.5, 0.5]), ""),
    "scores need no count to be mixed": Case(TAGGED + MIXUP.format("") + UNVALIDATED, SCORES, ""),
    "narrow scores": Case(TAGGED + SIGMOID_HEAD, entries("gt_score", [1, 0], [0, 1]), MULTI, "of 3 numbers", "size"),
    "scores for Accuracy": Case(TAGGED.replace("train", "val"), SCORES, MULTI, "no gt_label for 2", "gt_label"),
    "labels under another key": Case(TAGGED, entries("label", 0, 1), MULTI, "001.jpg and 002.jpg", "gt_label"),
    "the label that torch ignores": Case("", {TRAIN: listed(0, 1, 2, -100)}, ""),
    "that label made one-hot": Case(
        MIXUP.format("") + COUNTED, {TRAIN: listed(0, 1, 2, -100)}, "error label-out-of-range", "-100", "non-negative"
    ),
    "a head that adds an output": Case(
        OWN + "model = dict(head=dict(type='OneMoreHead', num_classes=2))", OWN_PARTS, "warning num-classes-mismatch"
    ),
    "a loss that ignores -1": Case(
        OWN + "model = dict(head=dict(loss=dict(type='LenientLoss')))",
        {**OWN_PARTS, TRAIN: listed(0, 1, 2, -1)},
        "warning label-out-of-range",
        "unless the project's",
    ),
    "a dataset that makes scores": Case(
        OWN + "train_dataloader = dict(dataset=dict(type='Scored'))\nmodel = dict(head=dict(loss=dict(use_soft=True)))",
        OWN_PARTS,
        "",
    ),
    "a preprocessor that makes scores": Case(
        OWN + "data_preprocessor = dict(type='OneHotter')\nmodel = dict(head=dict(loss=dict(use_soft=True)))",
        OWN_PARTS,
        "",
    ),
    "a transform that numbers names": Case(
        OWN + TAGGED + "_base_.train_dataloader.dataset.pipeline.insert(0, dict(type='NumberNames'))",
        {**OWN_PARTS, **entries("gt_label", "disc", "wedge")},
        "",
    ),
    "names that nothing numbers": Case(
        TAGGED, entries("gt_label", "disc", "wedge"), "error file-unreadable", "'disc'", "TypeError"
    ),
    "too few margins": Case(
        "model = dict(head=dict(type='ArcFaceClsHead', margins=[0.1, 0.2]))",
        {},
        "error class-weight-length",
        "margins has 2",
        "length of margins",
    ),
    "tasks": Case(tasks(), TASKS, ""),
    "a task's label past its head": Case(tasks(classes=1), TASKS, TASK, "gets label 1", "Target 1"),
    "a task's label past the shared count": Case(
        tasks(), entries("gt_label", {"shape": 3, "tone": 0}, {"tone": 1}), TASK, "'shape' has 3 classes", "Target 3"
    ),
    "a task by another name": Case(tasks(head="tones", metric="tones"), TASKS, TASK, "did you mean 'tone'?"),
    "a metric for no task": Case(tasks(metric="hue"), TASKS, TASK, "'hue', which has no head", "KeyError"),
    "a task's top 5": Case(tasks(topk=(1, 5)), TASKS, TASK, "'tone' has 2 classes", "Top-5"),
    "folds": Case(FOLDS.format("fold=1, seed=1", "fold=1, seed=1, test_mode=True"), {}, ""),
    "folds without test_mode": Case(FOLDS.format("", ""), {}, WRAPPER, "set test_mode=True"),
    "folds of two shuffles": Case(FOLDS.format("seed=1", "test_mode=True"), {}, WRAPPER, "set seed=1"),
    "a fold past the last": Case(FOLDS.format("fold=3", "fold=3, test_mode=True"), {}, WRAPPER, "0 to 2", "by zero"),
    "old folds": old(OLD_FOLDS.replace("FOLD", "0"), {}, ""),
    "two old folds": old(OLD_FOLDS.replace("FOLD", "1"), {}, WRAPPER, "set fold=0"),
    "balanced, then repeated": Case(NESTED.format(BALANCED, REPEATED), {}, ""),
    "repeated, then balanced": Case(NESTED.format(REPEATED, BALANCED), {}, WRAPPER, "inside Repeat", "get_cat_ids"),
    "an old val pipeline with labels": old(
        "data = dict(val=dict(pipeline={{_base_.data.train.pipeline}}))",
        {},
        "error collect-keys-mismatch",
        "keys=['img']",
        "unexpected keyword argument 'gt_label'",
    ),
    "an old training pipeline without": old(
        "data = dict(train=dict(pipeline={{_base_.data.val.pipeline}}))",
        {},
        "error collect-keys-mismatch",
        "keys=['img', 'gt_label']",
        "missing 1 required",
    ),
    "an old empty ann_file": old(
        "data = dict(train=dict(ann_file='', data_prefix='train'))", folders(), "error file-missing", "None", "No such"
    ),
    "an old multi-label head on a list": old(SIGMOID_HEAD, {}, LOSS, "single-label head", "AssertionError"),
    "mixup under its earliest key": old(
        "model = dict(train_cfg=dict(mixup=dict(alpha=0.2)))", {}, "warning batch-augment-invalid", "not 'mixup'"
    ),
    "mixup without augments": Case(
        "model = dict(train_cfg=dict(type='Mixup', alpha=0.2))", {}, "error batch-augment-invalid", "", "keyword"
    ),
    "the best old accuracy": old("evaluation = dict(save_best='accuracy_top-1')", {}, ""),
    "the best old accuracy of no k": old(
        "evaluation = dict(save_best='accuracy')", {}, "error metric-key-unknown", "accuracy_top-1", "KeyError"
    ),
    "the best precision": Case(BEST.format("single-label/precision"), {}, ""),
    "the best precision without its prefix": Case(
        BEST.format("precision"), {}, "error metric-key-unknown", "'single-label/precision'?", "KeyError"
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


@each_case
def test_findings(case, check):
    report = check(BASES[case.framework] + case.config, case.files)
    assert ", ".join(rules_of(report)) == case.findings, [finding.message for finding in report.findings]
    assert case.says in "".join(f"{finding.message} {finding.help}" for finding in report.findings)


@pytest.mark.stack
@each_case
def test_the_framework_agrees(case, project, real):
    for name, content in {"config.py": BASES[case.framework] + case.config, **case.files}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if not case.raises:
        real[case.framework].ask("train", config="config.py")
        return
    with pytest.raises(FrameworkError, match=case.raises):
        real[case.framework].ask("train", config="config.py")


def test_a_self_supervised_model_has_no_classes_to_check(check):
    model = "model = dict(_delete_=True, type='MAE', backbone=dict(type='MAEViT'))\n"
    assert rules_of(check(BASES["mmpretrain"] + model, {TRAIN: listed(7, 7)})) == []


def test_a_projects_own_parser_is_left_to_the_dry_run(check):
    source = (
        "from mmpretrain.datasets import CustomDataset\nfrom mmpretrain.registry import DATASETS\n"
        "@DATASETS.register_module()\nclass Tabbed(CustomDataset):\n    def load_data_list(self): ...\n"
    )
    config = "custom_imports = dict(imports=['own'])\ntrain_dataloader = dict(dataset=dict(type='Tabbed'))"
    report = check(BASES["mmpretrain"] + config, {"own.py": source, TRAIN: "001.jpg\t9\n"})
    assert rules_of(report) == []
    assert "Tabbed finds its files in its own way" in [skipped.why for skipped in report.skipped]

"""Classifiers of stock parts, on lists, folders and tags."""

import json

from frameworks.classification.classifier_jobs import (
    COUNT,
    COUNTED,
    FOLDERS,
    LIST,
    LOSS,
    MIXUP,
    MULTI_LABEL_HEAD,
    OLD_MIXUP,
    ONE_HOT,
    SIGMOID_HEAD,
    TAGGED,
    TAGS,
    TRAIN,
    UNCROPPED,
    UNNAMED,
    UNVALIDATED,
    VAL,
    Case,
    by_folder,
    folders,
    held_out,
    listed,
    old,
    picture,
)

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
        "", {TRAIN: listed(1, 2, 3, 1), **held_out(3)}, "error labels-start-at-one", "003.jpg (line 3)", "Target 3"
    ),
    "only val from 1": Case("", held_out(1, 2, 3), "error labels-start-at-one", "val.txt start at 1"),
    "labels from 1 under a wider head": Case(
        "model = dict(head=dict(num_classes=4))", {TRAIN: listed(1, 2, 3, 1)}, "warning labels-start-at-one"
    ),
    "one stray label": Case("", {TRAIN: listed(0, 1, 2, -1)}, "error label-out-of-range", "line 4", "Target -1"),
    "a count one short": Case(
        UNNAMED, {TRAIN: listed(0, 1, 2, 3)}, "error label-count-mismatch", "is one short", "Target 3"
    ),
    "a gap in the labels": Case(
        UNNAMED, {TRAIN: listed(0, 2), **held_out(0, 2)}, "warning label-count-mismatch", "has label 1"
    ),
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
    "an empty val folder": Case(
        FOLDERS,
        {**folders(val=["square", "wedge"]), "val/disc/.keep": ""},
        "warning class-not-validated",
        "'disc' (label 0)",
    ),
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
    "one output": Case(UNNAMED + "model = dict(head=dict(num_classes=1))", {TRAIN: listed(0, 0), **held_out(0)}, LOSS),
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
}

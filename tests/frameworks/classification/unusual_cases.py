"""Scores, tasks, wrappers, a project's own parts, and what only one generation does."""

from frameworks.classification.classifier_jobs import (
    BALANCED,
    BEST,
    CHANNELS,
    COLLECTED,
    COUNTED,
    FOLDS,
    GREY,
    JOINED,
    LIST,
    LOSS,
    MIXUP,
    MULTI,
    NESTED,
    OLD_FOLDS,
    OWN,
    OWN_PARTS,
    RANGE,
    RARE,
    RARE_LABEL,
    REPEATED,
    SCORES,
    SIGMOID_HEAD,
    SIMCLR,
    TAGGED,
    TAGS,
    TASK,
    TASKS,
    TRAIN,
    UNVALIDATED,
    VAL_TAGGED,
    WRAPPER,
    Case,
    entries,
    folders,
    listed,
    old,
    old_steps,
    tasks,
)

CASES = {
    "scores": Case(TAGGED + SIGMOID_HEAD, SCORES, ""),
    "soft scores for a single-label head": Case(TAGGED, entries("gt_score", [0.8, 0.1, 0.1], [0, 0.5, 0.5]), ""),
    "scores need no count to be mixed": Case(TAGGED + MIXUP.format("") + UNVALIDATED, SCORES, ""),
    "narrow scores": Case(TAGGED + SIGMOID_HEAD, entries("gt_score", [1, 0], [0, 1]), MULTI, "of 3 numbers", "size"),
    "scores for Accuracy": Case(VAL_TAGGED, SCORES, MULTI, "no gt_label for 2", "gt_label"),
    "labels under another key": Case(TAGGED, entries("label", 0, 1), MULTI, "001.jpg and 002.jpg", "gt_label"),
    "one file without labels in two splits": Case(
        TAGGED + TAGGED.replace("train", "val"),
        entries("label", 0, 1),
        f"{MULTI}, warning split-leak",
        "for 2 of 2",
        "gt_label",
    ),
    "a task that has only scores": Case(
        tasks().replace("['gt_label']", "['gt_label', 'gt_score']") + UNVALIDATED,
        {"tags.json": TASKS["tags.json"].replace(', "tone":', '}, "gt_score": {"tone": [0,').replace("}}", "]}}")},
        "",
    ),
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
        "error collected-input-invalid",
        "keys=['img']",
        "unexpected keyword argument 'gt_label'",
    ),
    "an old training pipeline without": old(
        "data = dict(train=dict(pipeline={{_base_.data.val.pipeline}}))",
        {},
        "error collected-input-invalid",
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
    "an old pipeline without a tensor": old(old_steps("floats"), {}, COLLECTED, "channels first", "48 channels"),
    "an old pipeline of bytes": old(old_steps("raw", "tensor"), {}, COLLECTED, "as bytes", "Byte"),
    "an old resize of a tensor": old(
        old_steps("floats", "tensor", "resize"), {}, COLLECTED, "Resize after ImageToTensor", "error"
    ),
    "old shares that leave a gap": old(
        "model = dict(head=dict(loss=dict(use_soft=True)), train_cfg=dict(augments=[\n"
        "dict(type='BatchMixup', alpha=0.2, num_classes=3, prob=0.5),\n"
        "dict(type='Identity', num_classes=3, prob=0.2)]))",
        {},
        "error batch-augment-invalid",
        "add up to 1",
        "should equal to 1",
    ),
    "an old repeated validation": old(
        "data = dict(val=dict(_delete_=True, type='RepeatDataset', times=1, dataset={{_base_.data.val}}))",
        {},
        WRAPPER,
        raises="NotImplementedError",
    ),
    "an old data_root": old("data = dict(train=dict(data_root='x'))", {}, "warning argument-unknown", "", "data_root"),
    "a rare label in validation": Case(RARE, RARE_LABEL, "warning label-out-of-range", "1 of 102"),
    "a rare label made one-hot": Case(RARE + MIXUP.format("") + COUNTED, RARE_LABEL, RANGE, "", "must be smaller"),
    "a rare label for precision": Case(RARE + BEST.format("auto"), RARE_LABEL, RANGE, "", "must be smaller"),
    "a rare label for the old precision": old(
        "evaluation = dict(metric=['precision'])\ndata = dict(val_dataloader=dict(samples_per_gpu=128))",
        RARE_LABEL,
        RANGE,
        raises="must be smaller",
    ),
    "a JSON file as a list": Case(
        "train_dataloader = dict(dataset=dict(ann_file='../../tags.json'))",
        TAGS,
        LIST,
        "BaseDataset",
        "invalid literal",
    ),
    "training without labels": Case(
        "train_dataloader = dict(dataset=dict(ann_file='', with_label=False))",
        {},
        "error split-empty, warning split-leak",
        "remove with_label=False",
        "gt_label",
    ),
    "self-supervised": Case(SIMCLR + UNVALIDATED, {}, ""),
    "self-supervised with validation": Case(SIMCLR, {}, "error cls-metric-unknown", "SimCLR", "Invalid mode"),
    "grey images that the mean widens": Case(GREY, {}, ""),
    "grey images for three channels": Case(
        GREY + "data_preprocessor = dict(mean=[128], std=[64])", {}, CHANNELS, "with 1 channel", "have 3 channels"
    ),
    "colour for one old channel": old(
        "model = dict(backbone=dict(in_channels=1))", {}, CHANNELS, "with 3 channels", "have 1 channels"
    ),
    "names by either argument": Case(JOINED.format("metainfo=None, classes=['disc', 'square', 'wedge']"), {}, ""),
    "names as a list and as a tuple": Case(
        JOINED.format("metainfo=dict(classes=['disc', 'square', 'wedge'])"),
        {},
        "error concat-metainfo-differs",
        "in classes",
        "tuple",
    ),
    "names for one of two": Case(
        JOINED.format("metainfo=None"),
        {},
        "error concat-metainfo-differs, warning classes-not-applied",
        "",
        "does not in",
    ),
    "the best precision": Case(BEST.format("single-label/precision"), {}, ""),
    "the best precision without its prefix": Case(
        BEST.format("precision"), {}, "error metric-key-unknown", "'single-label/precision'?", "KeyError"
    ),
}

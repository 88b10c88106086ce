"""Values of the wrong type or case. Each is one error, and training on the real stack stops on it."""

from pathlib import Path

import pytest
from oracle import FrameworkError, Oracle
from support import only

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
DATASET = "_base_.train_dataloader.dataset"
STEPS = f"{DATASET}.pipeline"
SOFTMAX_FOCAL = "_base_.model.decode_head.loss_decode = dict(type='FocalLoss', use_sigmoid=False)"
TWO_CHECKPOINTS = "model = dict(pretrained='torchvision://resnet18', backbone=dict(init_cfg=dict(type='Kaiming')))"

# The config, then the finding's rule and help, and words of the real crash.
FAULTS = [
    (f"{CASCADE}{STEPS}[2].scale = [64, 64]", "value-mistyped", "write (64, 64)", "Scale must be"),
    (f"{SEGMENTER}{STEPS}[2].crop_size = [48, 48]", "value-mistyped", "write (48, 48)", "AssertionError"),
    (f"{CASCADE}{STEPS}[3].prob = 0", "value-mistyped", "write 0.0", "must be float"),
    (f"{CASCADE}{STEPS}[3] = dict(type='RandomCrop', crop_size=32)", "value-mistyped", "write (32, 32)", "subscript"),
    (f"{CASCADE}{STEPS} = [{STEPS}[:2], *{STEPS}[2:]]", "value-mistyped", "put a *", "callable object or dict"),
    (f"{CASCADE}{DATASET}.data_prefix = 'images/'", "value-mistyped", "write {'img': 'images/'}", "'items'"),
    (f"{CASCADE}train_dataloader = dict(batch_size=(2,))", "value-mistyped", "write 2", "batch_size"),
    (f"{CASCADE}train_cfg = dict(max_epochs='1')", "value-mistyped", "write 1", "max_epochs"),
    (f"{CASCADE}optim_wrapper = dict(optimizer=dict(type='Adamw'))", "type-unknown", "'AdamW'", "not a callable"),
    (f"{CASCADE}_base_.model.roi_head.bbox_head[0].num_classes = None", "value-mistyped", "a whole number", "NoneType"),
    (f"{SEGMENTER}_base_.model.decode_head.num_classes = None", "value-mistyped", "write a whole", "NoneType"),
    (f"{CASCADE}_base_.model.neck.norm_cfg = dict(type='SyncBn')", "type-unknown", "'SyncBN'", "Cannot find"),
    (f"{CASCADE}_base_.model.neck.norm_cfg = dict(type='GN')", "argument-missing", "num_groups", "AssertionError"),
    (f"{CASCADE}visualizer = dict(type='Visualizer', vis_backends=[dict(type='Wandb')])", "type-unknown", "", "Wandb"),
    (f"{CASCADE}train_dataloader = dict(_delete_=True, batch_size=2)", "argument-missing", "add dataset", "no len"),
    (f"{CASCADE}train_cfg = dict(val_interval=0)", "loop-invalid", "without validation", "ZeroDivisionError"),
    (f"{CASCADE}model = dict(backbone=dict(depth=20))", "argument-invalid", "change depth", "invalid depth"),
    (f"{SEGMENTER}_base_.model.decode_head.in_index = [0]", "argument-invalid", "change in_index", "AssertionError"),
    (f"{SEGMENTER}{SOFTMAX_FOCAL}", "argument-invalid", "change use_sigmoid", "Only sigmoid"),
    (f"{SEGMENTER}{TWO_CHECKPOINTS}", "argument-invalid", "change init_cfg or pretrained", "at the same time"),
    (f"{CASCADE}{STEPS}[3] = dict(type='RandomFlip')", "argument-invalid", "change prob", "must be float"),
]


@pytest.fixture(scope="module")
def real(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_runs.py")) as oracle:
        yield oracle


@pytest.mark.parametrize(("config", "rule", "advice", "crash"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_an_error_is_a_real_crash(check, mm3, real, config, rule, advice, crash):
    finding = only(check(config, python=mm3))
    assert (finding.severity, finding.rule) == ("error", rule)
    assert advice in finding.help
    with pytest.raises(FrameworkError, match=crash):
        real.ask("train")


def test_a_comma_after_the_classes_is_one_finding(check):
    finding = only(check(f"{CASCADE}{DATASET}.metainfo = dict(classes=(('disc', 'square', 'wedge'),))"))
    assert (finding.rule, finding.help) == ("value-mistyped", "write ('disc', 'square', 'wedge')")


@pytest.mark.parametrize("scope", [None, "mmseg"])
def test_a_wrong_default_scope_is_one_finding(check, scope):
    finding = only(check(f"{CASCADE}default_scope = {scope!r}"))
    assert (finding.severity, finding.key, finding.help) == ("error", "default_scope", "set default_scope = 'mmdet'")

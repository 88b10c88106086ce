"""One key left out or misspelt. The real framework shows that each error is a crash, and each look-alike trains."""

from pathlib import Path

import pytest
from oracle import FrameworkError, Oracle
from support import REPOSITORY, only

pytestmark = pytest.mark.stack

DETECTOR, SEGMENTER, CLASSIFIER = (
    (REPOSITORY / f"sample_configs/{name}.py").read_text() for name in ("voc_retinanet", "segmenter", "classifier")
)
MMDET_2 = (REPOSITORY / "tests/frameworks/detection/configs/mmdet2.py").read_text()
NO_TYPE = 'the key .*"type.*"'
OPTIMIZER, NMS = "optim_wrapper['optimizer']", "model['test_cfg']['nms']"
ERFNET = (
    "model['backbone'] = dict(type='ERFNet', enc_stage_non_bottlenecks=(1, 4), {})\nmodel['auxiliary_head'] = None\n"
)
OWN_HEAD = """
from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS

@MODELS.register_module()
class TwoLosses(LinearClsHead):
    def __init__(self, extra, options, **others):
        super().__init__(**others)
        options.setdefault('type', 'CrossEntropyLoss')
        self.optional = MODELS.build(options)
        self.extra = MODELS.build(extra)
"""
WITH_OWN_HEAD = (
    "custom_imports = dict(imports=['two_losses'])\n"
    "model['head'].update(type='TwoLosses', options=dict(loss_weight=1.0), extra=dict({}))"
)


def renamed(holder, key, slip):
    return f"{holder}[{slip!r}] = {holder}.pop({key!r})"


# The config, the line that breaks it, the key of the one error, words of that error, and words of the real crash.
SLIPS = [
    (CLASSIFIER, renamed("model['head']['loss']", "type", "tpe"), "model.head.loss.tpe", "mean 'type'", NO_TYPE),
    (CLASSIFIER, WITH_OWN_HEAD.format("loss_weight=1.0"), "model.head.extra", "has no type", NO_TYPE),
    (CLASSIFIER, "del model['type']", "model", "has no type", NO_TYPE),
    (CLASSIFIER, "modl = model\ndel model", "modl", "mean 'model'", "'model'"),
    (CLASSIFIER, "train_cfg = dict(by_epoch=True, val_interval=1)", "train_cfg", "'max_epochs'", "max_epochs"),
    (CLASSIFIER, "train_cfg = dict(max_epochs=1)", "train_cfg", "`type` or `by_epoch`", "max_epochs"),
    (CLASSIFIER, "default_hooks = dict(timer=dict())", "default_hooks.timer", "has no type", NO_TYPE),
    (CLASSIFIER, "param_scheduler = [dict(gamma=0.1)]", "param_scheduler.0", "has no type", "'type'"),
    (CLASSIFIER, renamed("optim_wrapper", "type", "typ"), "optim_wrapper.typ", "mean 'type'", "argument 'typ'"),
    (CLASSIFIER, f"{OPTIMIZER}['type'] = 'AdmW'", "optim_wrapper.optimizer.type", "mean 'AdamW'", "not a callable"),
    (CLASSIFIER, f"{OPTIMIZER} = dict(type='SGD')", "optim_wrapper.optimizer", "needs 'lr'", "required"),
    (CLASSIFIER, f"{OPTIMIZER}['weight_deay'] = 0", "optim_wrapper.optimizer.weight_deay", "'weight_decay'", "deay"),
    (
        *(CLASSIFIER, "model['backbone']['norm_cfg'] = dict(type='BN', require_grad=True)"),
        *("model.backbone.norm_cfg.require_grad", "mean 'requires_grad'", "require_grad"),
    ),
    (
        *(CLASSIFIER, "model['backbone'] = dict(type='MobileNetV2', widen_factor=0.3, out_indices=(5,))"),
        *("model.head.in_channels", "in_channels=48, or change widen_factor", "2x48"),
    ),
    (SEGMENTER, "model['decode_head']['norm_cfg'] = dict(eps=1)", "model.decode_head.norm_cfg", "no type", NO_TYPE),
    (
        *(SEGMENTER, "model['decode_head']['act_cfg'] = dict(type='Relu')"),
        *("model.decode_head.act_cfg.type", "mean 'ReLU'", "Relu is not in"),
    ),
    (
        *(SEGMENTER, ERFNET.format("") + "model['decode_head']['in_index'] = 0"),
        *("model.decode_head.in_channels", "gives 16 channels", "got 16 channels"),
    ),
    (
        *(SEGMENTER, "model.update(backbone=dict(type='UNet', base_channels=4), auxiliary_head=None)"),
        *("model.decode_head.in_channels", "gives 8 channels", "got 8 channels"),
    ),
    (
        *(SEGMENTER, renamed("train_dataloader['dataset']['data_prefix']", "img_path", "img_pth")),
        *("train_dataloader.dataset.data_prefix", "img_path='images/train'", "should not be None"),
    ),
    (
        SEGMENTER,
        "model['decode_head']['dropout_ratio'] = 2",
        "model.decode_head.dropout_ratio",
        "0 and 1",
        "0 and 1",
    ),
    (SEGMENTER, "model['data_preprocessor']['size'] = (48,)", "model.data_preprocessor.size", "(48, 48)", "IndexError"),
    (CLASSIFIER, "del model['head']", "model", "without a head", "no attribute 'loss'"),
    (DETECTOR, "del train_dataloader['dataset']['ann_file']", "train_dataloader.dataset", "'ann_file'", "directory"),
    (DETECTOR, "model['data_preprocessor']['mean'].pop()", "model.data_preprocessor.mean", "len(mean)", "1 or 3"),
    (DETECTOR, "del model['train_cfg']['assigner']['type']", "model.train_cfg.assigner", "has no type", NO_TYPE),
    (DETECTOR, f"del {NMS}['iou_threshold']", "model.test_cfg.nms", "needs 'iou_threshold'", "iou_threshold"),
    (MMDET_2, "lr_config = dict(policy='fxed')", "lr_config.policy", "mean 'Fixed'", "FxedLrUpdaterHook is not"),
    (MMDET_2, "lr_config = dict(polic='fixed')", "lr_config.polic", "mean 'policy'", "AssertionError"),
    (MMDET_2, "lr_config['warmup'] = 'linar'", "lr_config.warmup", "'linear'", "not a supported type"),
    (MMDET_2, "del runner['max_epochs']", "runner", "no max_epochs", "max_epochs must be specified"),
    (MMDET_2, "optimiser = optimizer\ndel optimizer", "optimiser", "mean 'optimizer'", "attribute 'optimizer'"),
    (MMDET_2, "evaluation['iterval'] = 1", "evaluation.iterval", "mean 'interval'", "argument 'iterval'"),
    (
        *(MMDET_2, "data['train']['pipeline'][4] = dict(normalize, mean=[128, 128])"),
        *("data.train.pipeline.4.mean", "has 2 entries", "cv2.error"),
    ),
]
LOOK_ALIKES = {
    "no sampler": (CLASSIFIER, "del val_dataloader['sampler']"),
    "a loop of iterations with no type": (CLASSIFIER, "train_cfg = dict(max_iters=1)"),
    "a type that the class sets": (CLASSIFIER, WITH_OWN_HEAD.format("type='CrossEntropyLoss'")),
    "a norm that is never built": (
        SEGMENTER,
        ERFNET.format("norm_cfg=dict(eps=1)")
        + "model['decode_head'].update(in_index=0, in_channels=16)\ntrain_cfg['max_iters'] = 1",
    ),
}


@pytest.fixture(scope="module")
def train(mm3, mm2):
    """`train(config)` trains config.py on the stack that this config is for."""
    script = Path(__file__).with_name("real_runs.py")
    with Oracle(mm3, script) as newer, Oracle(mm2, script) as older:
        yield lambda config: older.ask("train_with_mmdet_2") if config is MMDET_2 else newer.ask("train")


@pytest.mark.parametrize(("config", "line", "key", "words", "crash"), SLIPS, ids=[slip[2] for slip in SLIPS])
def test_a_slip_is_named_and_is_a_real_crash(check, mm3, mm2, train, config, line, key, words, crash):
    finding = only(check(config + line, {"two_losses.py": OWN_HEAD}, python=mm2 if config is MMDET_2 else mm3))
    assert (finding.severity, finding.key) == ("error", key)
    assert words in f"{finding.message} {finding.help}"
    with pytest.raises(FrameworkError, match=crash):
        train(config)


@pytest.mark.parametrize(("config", "line"), LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_a_look_alike_has_no_error_and_trains(check, mm3, train, config, line):
    report = check(config + line, {"two_losses.py": OWN_HEAD}, python=mm3)
    assert [finding.message for finding in report.findings if finding.severity == "error"] == []
    train(config)
